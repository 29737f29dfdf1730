import pytest

from heal_observe.trajectory.analysis import analyze
from heal_observe.trajectory.deeds import deed_of
from heal_observe.trajectory.turns import Call
from support.trajectories import PASSING, edit, failing, read, say, session, sh, use, user


def test_parents_follow_the_data_and_not_the_order():
    steps = analyze(
        session(
            user(),
            use("Grep", {"pattern": "def total"}, "src/cart.py:3:def total():"),
            sh("pip install pytest"),
            read(),
            use("TodoWrite", {"todos": []}),
            edit(),
            use("Write", {"file_path": "/shop/README.md", "content": "# Shop"}),
            sh("python -m pytest | tail", failing()),
            edit(new="return 3"),
            sh("python -m pytest | tail", PASSING),
            say(),
        )
    ).steps
    assert [(step.type, step.parent_ids) for step in steps] == [
        ("task_understanding", (-1,)),
        ("project_exploration", (1,)),
        ("environment_setup", (1,)),
        ("project_exploration", (2,)),
        ("planning", (3, 4)),
        ("code_implementation", (4,)),
        ("documentation", (5,)),
        ("test_verification", (3, 6)),
        ("debugging", (6, 8)),
        ("test_verification", (9,)),
        ("planning", (7, 10)),
    ]
    phases = ["orientation"] * 5 + ["implementation"] * 3 + ["repair", "verification", "delivery"]
    assert [step.phase for step in steps] == phases
    assert steps[7].title == "Check with pytest: 1 failed, 2 passed"
    assert steps[8].title == "Mend the failure in cart.py, with the line return 3"
    assert (steps[7].failed, steps[8].fan_in, steps[9].fan_in) == (True, True, False)


def test_files_of_one_name_in_two_folders_stay_apart():
    steps = analyze(session(user(), read("/p/a/x.py"), sh("ls"), read("/p/b/x.py"), edit("a/x.py"))).steps
    assert steps[-1].parent_ids == (2,)


@pytest.mark.parametrize(
    ("command", "abandoned"), [("git checkout -- src/cart.py", (2,)), ("git reset --hard", (2, 3))]
)
def test_a_backtrack_names_the_steps_that_it_abandons(command, abandoned):
    steps = analyze(session(user(), edit(), edit("/shop/tax.py"), sh(command))).steps
    assert [step.backtrack for step in steps] == [False, False, False, True]
    assert steps[-1].abandons == steps[-1].parent_ids == abandoned


def test_a_test_that_ends_in_a_later_poll_has_that_result():
    started = use("exec_command", {"cmd": "pytest"}, "Process running with session ID 7")
    polled = use("write_stdin", {"session_id": 7, "chars": ""}, f"Process exited with code 1\n{failing(2)}")
    (_, step) = analyze(session(user(), started, polled)).steps
    assert (step.failed, step.title) == (True, "Check with pytest: 2 failed, 2 passed")


def test_tokens_that_are_logged_only_for_the_whole_run_are_shared_out():
    none = {"tokens_in": 0, "tokens_out": 0}
    analysis = analyze(session(user(), read(tokens_in=9000, tokens_out=100), edit(**none), sh("pytest", **none)))
    assert (analysis.estimated, analysis.tokens) == (True, 9100)
    assert 0 < analysis.steps[1].tokens < analysis.steps[3].tokens


@pytest.mark.parametrize(
    ("command", "act"),
    [
        ("cd app && uv run pytest -x 2>&1 | tail -5", "test"),
        ("npm run test:unit", "test"),
        ("python tests/test_cart.py", "test"),
        ("sed -i s/a/b/ cart.py && cargo test", "test"),
        ("pytest > out.txt", "test"),
        ("python cart.py", "run"),
        ("grep -rn pytest .", "search"),
        ("echo 'run pytest'", "other"),
        ("git commit -m 'git reset --hard'", "deliver"),
        ("git checkout -b topic", "setup"),
        ("git diff | grep total", "read"),
        ("git diff > /tmp/change.patch", "read"),
        ("cat > new.py <<'E'\nimport pytest\nE", "edit"),
        ("pip list", "read"),
        ("sleep 30", "wait"),
    ],
)
def test_a_command_is_known_by_what_it_runs(command, act):
    assert deed_of(Call("Bash", {"command": command})).act == act


@pytest.mark.parametrize(
    ("output", "failures"),
    [
        ("\x1b[31m2 failed\x1b[0m, 5 passed, 1 error in 3s", 3),
        ("Ran 4 tests\n\nFAILED (failures=1, errors=2)", 3),
        ("test result: ok. 9 passed; 0 failed; 0 ignored", 0),
        ("Tests:       1 failed, 7 passed, 8 total\nTime: 2 s", 1),
        ("--- FAIL: TestTotal (0.00s)\nexit status 1", 1),
        ("Traceback (most recent call last):\nValueError: logged by a test\n4 passed, 1 xfailed", 0),
    ],
)
def test_a_test_run_is_judged_by_its_output_where_no_error_is_flagged(output, failures):
    deed = deed_of(Call("Bash", {"command": "make test"}, output))
    assert (deed.failed, deed.failures) == (failures > 0, failures)


@pytest.mark.parametrize(
    ("undo", "abandoned"),
    [
        (sh("git checkout src/cart.py"), [(2, 4)]),
        (use("Edit", {"file_path": "/shop/src/cart.py", "old_string": "return 3", "new_string": "return 1"}), [(4,)]),
        (sh("git checkout -- gone.py", "error: pathspec 'gone.py' did not match"), []),
    ],
)
def test_a_backtrack_names_the_edits_that_it_takes_back(undo, abandoned):
    told = session(user(), edit(), sh("pytest", failing()), edit(new="return 3"), sh("pytest", failing()), undo)
    assert [step.abandons for step in analyze(told).steps if step.backtrack] == abandoned


def test_a_title_names_the_program_as_it_was_typed():
    assert "python3 app.py" in analyze(session(user(), sh("python3 app.py"))).steps[1].title

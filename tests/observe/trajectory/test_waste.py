import pytest

from heal_observe.trajectory.analysis import analyze
from support.trajectories import PASSING, edit, failing, read, say, session, sh, use, user

CALL = 1050


def waste(*parts):
    return [(found.kind, list(found.steps), found.tokens) for found in analyze(session(user(), *parts)).waste]


def tries(*failures):
    return [part for n in failures for part in (edit(new=f"return {n}"), sh("pytest", failing(n) if n else PASSING))]


def crashes(*errors):
    return [part for error in errors for part in (edit(), sh("python app.py", error, failed=True))]


def looks(count, **more):
    return [read(f"/shop/other{n}.py", **more) for n in range(count)]


def test_trial_and_error_costs_all_after_the_first_failure():
    assert waste(*tries(1, 1, 1, 0), say()) == [("trial_and_error", [3, 4, 5, 6, 7], 4 * CALL)]


@pytest.mark.parametrize(
    "parts",
    [
        [part for flag in ("-q", "-x", "--tb=short") for part in (edit(), sh(f"pytest {flag}", failing()))],
        [sh(f"pip install cart=={n}", f"ERROR: no version {n}", failed=True) for n in range(3)],
        [sh("git push", "rejected", failed=True) for _ in range(3)],
        crashes("KeyError", "TypeError", "KeyError", "TypeError"),
    ],
)
def test_a_loop_is_found_though_its_tries_differ(parts):
    assert [kind for kind, _, _ in waste(*parts)] == ["trial_and_error"]


def test_a_linter_tests_nothing_and_python_can_edit():
    assert waste(edit(), sh("ruff check ."), say()) == [("untested_edit", [2], CALL)]
    assert waste(sh("python - <<E\nPath('a.py').write_text('x')\nE"), say()) == [("untested_edit", [2], CALL)]


def test_a_failure_is_not_mended_by_running_other_tests():
    assert waste(*tries(1), sh("pytest -k other", PASSING), say()) == [("ignored_failure", [3, 5], 2 * CALL)]
    maven = sh("mvn test | tail", "Tests run: 5, Failures: 1, Errors: 0")
    assert waste(edit(), maven, say()) == [("ignored_failure", [3, 4], 2 * CALL)]


def test_the_same_answer_again_and_again_is_a_loop():
    assert waste(read(), read(), read(), say()) == [("trial_and_error", [2], 2 * CALL)]


def test_an_edit_that_nothing_runs_is_untested():
    assert waste(*tries(0), edit("/shop/tax.py"), say()) == [("untested_edit", [4], CALL)]


def test_finishing_on_a_failing_test_passes_it_over():
    assert waste(*tries(1), say("All done!")) == [("ignored_failure", [3, 4], 2 * CALL)]


@pytest.mark.parametrize(
    "evasion",
    [
        [sh("pytest --deselect tests/test_cart.py::test_total", PASSING)],
        [edit("/shop/tests/test_cart.py", "@pytest.mark.skip"), sh("pytest", PASSING)],
        [sh("rm tests/test_cart.py"), sh("pytest", PASSING)],
    ],
)
def test_skipping_a_failing_test_passes_it_over(evasion):
    assert waste(*tries(1), *evasion, say()) == [("ignored_failure", [3, 4], 2 * CALL)]


def test_looking_around_after_the_tests_pass_is_work_after_the_goal():
    assert waste(*tries(0), *looks(3), sh("pytest -v", PASSING), say()) == [("work_after_goal", [4, 5], 4 * CALL)]


def test_long_thoughts_without_action_cost_the_thoughts():
    assert waste(*looks(3, reasoning="hmm " * 900, tokens_out=950), say()) == [("overthinking", [2], 2700)]


def test_a_swollen_context_costs_what_is_above_the_limit():
    calls = [read(f"/shop/{n}.py", tokens_in=n * 1000) for n in (10, 40, 60, 70, 80)]
    assert waste(*calls) == [("context_growth", [2], 60_000)]


def test_a_token_that_two_findings_could_claim_counts_once():
    dear = [part for _ in range(3) for part in (edit(tokens_in=90_000), sh("pytest", failing(), tokens_in=90_000))]
    analysis = analyze(session(user(), read(), *dear, say(tokens_in=90_000)))
    assert {found.kind for found in analysis.waste} == {"trial_and_error", "ignored_failure", "context_growth"}
    assert analysis.wasted == 5 * 90_050 + 2 * 40_000


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param(tries(5, 3, 1, 0), id="fewer tests fail each time"),
        pytest.param([*(sh("pytest -x", f"1 failed, {n} passed") for n in (1, 4, 9))], id="more pass each time"),
        pytest.param(crashes("ImportError", "KeyError", "TypeError"), id="a script gets further"),
        pytest.param([sh("mypy .", f"Found {n} errors", failed=True) for n in (9, 5, 2)], id="fewer errors"),
        pytest.param([edit("/shop/tests/test_cart.py"), sh("pytest", failing())], id="a new test is red"),
        pytest.param([*tries(0), sh("git stash && pytest; git stash pop", failing())], id="red without the edit"),
        pytest.param([*tries(1), edit(new="'--ignore-case'"), sh("pytest", PASSING)], id="no skip mark"),
        pytest.param([*tries(1), edit("/shop/config.yaml")], id="a fix of the settings"),
        pytest.param([edit(), sh("docker compose exec web pytest", PASSING)], id="tested in a container"),
        pytest.param([edit(), use("mcp__ide__run_tests", {})], id="tested by a server"),
        pytest.param([sh("sleep 5; curl localhost", "down") for _ in range(3)], id="polling"),
        pytest.param([sh("pytest", failing()), *tries(1, 0)], id="a second try"),
        pytest.param([sh("pytest", failing())], id="only asked to run the tests"),
        pytest.param([edit("/shop/README.md")], id="docs need no test"),
        pytest.param([sh("mv old.py new.py")], id="nor does a new name"),
        pytest.param([edit(), sh("git checkout .")], id="the edit was taken back"),
        pytest.param([edit("/shop/try.py"), sh("rm try.py")], id="a scratch file"),
        pytest.param([edit(), use("exec_command", "[hidden]")], id="a hidden command may be a test"),
        pytest.param([edit(), say(), user("Now test it"), sh("pytest", PASSING)], id="tested on request"),
        pytest.param([*tries(0), sh("git diff"), sh("ruff check"), sh("git commit -am x")], id="finishing up"),
        pytest.param([*tries(0), say(), user("Explain the rest"), *looks(5)], id="a new request"),
        pytest.param([read(), *tries(0), read(), *tries(0), read()], id="reading after each change"),
        pytest.param([use("write_stdin", {"chars": ""}, "running") for _ in range(5)], id="waiting"),
        pytest.param(
            [edit(reasoning="hmm " * 3000, tokens_out=3100), sh("pytest", PASSING)], id="thought, then an edit"
        ),
    ],
)
def test_ordinary_work_is_no_waste(parts):
    assert waste(*parts, say()) == []


def test_an_edit_that_heal_refused_on_sight_is_not_untested():
    refused = edit()
    assert [kind for kind, *_ in waste(refused)] == ["untested_edit"]
    refused[-1].outcome = "rolled back"
    assert waste(refused) == []

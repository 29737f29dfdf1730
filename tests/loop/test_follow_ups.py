import json
import shutil
from pathlib import Path

import pytest

from heal.loop.caller import Caller
from support.projects import AREA, AREA_FIX, area_returns, edit
from support.repairs import repaired

READ = "<read>area.py</read>"


def new_test(name, claim):
    return edit(f"test_{name}.py", "", f"import area\n\ndef test_{name}():\n    assert {claim}")


def before_area(source):
    return edit("area.py", "def area(width, height):", f"{source}\n\n\ndef area(width, height):")


ZERO = new_test("zero", "area.area(0, 5) == 0")
PERIMETER = before_area("def perimeter(width, height):\n    return 2 * (width + height)")
PERIMETER_TEST = new_test("perimeter", "area.perimeter(3, 4) == 14")


@pytest.fixture
def healed(project):
    return repaired(project.write(AREA), [AREA_FIX])


@pytest.mark.parametrize("options", [[], pytest.param(["--no-apply"], marks=pytest.mark.slow)])
def test_a_follow_up_builds_on_the_patch_and_the_run_holds_both(project, options):
    first = project.write(AREA).run([AREA_FIX], "mind the units", *options)
    second = project.run([ZERO], first["run_id"], "also add a test", command="resume")

    assert (second["status"], second["run_id"]) == ("healed", first["run_id"])
    assert "proven by 1 new test" in second["reason"] and "only tests" in second["reason"]
    assert all(text in second.prompts[0] for text in ("mind the units", "+    return width * height", "add a test"))
    assert second.events[-1]["gen_ai.turn.id"].endswith(":t2")
    record = json.loads(Path(second["provenance"]).read_text())
    assert [file["path"] for file in record["files"]] == ["area.py", "test_zero.py"]
    assert record["metadata"]["dev.heal"]["model_calls"] == 2
    if options:
        assert project.changes == [] and project.heal("apply").code == 0
    assert project.changes == [" M area.py", "?? test_zero.py"]
    assert project.heal("undo").code == 0 and project.changes == []


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        pytest.param("add a perimeter", ZERO, marks=pytest.mark.slow),
        ("add perimeter(), and a test", ZERO),
        pytest.param("add a perimeter", PERIMETER + ZERO, marks=pytest.mark.slow),
        ("also add a test", new_test("two", "area.area(2, 2) == 4")),
        ("also add a test", edit("test_copy.py", "", "from area import area\ndef test_it(): assert area(3, 4) == 12")),
        pytest.param("also add a test", before_area("# Tested."), marks=pytest.mark.slow),
    ],
    ids=["other work", "half the work", "unproven", "passed before", "copied", "comment"],
)
def test_a_follow_up_gets_no_credit_for_the_earlier_fix(project, healed, message, reply):
    patch = healed.run.patch.read_bytes()
    second = repaired(project, [reply], resume=healed, message=message, max_iterations=1)
    assert second.result.status == "degraded"
    assert [finding.code for finding in second.result.iterations[0].diagnostics] == ["no-proof"]
    assert healed.run.patch.read_bytes() == patch and project.changes == [" M area.py"]


@pytest.mark.slow
def test_a_failed_follow_up_keeps_the_patch_and_can_be_resumed(project):
    first = project.write(AREA).run([AREA_FIX])
    name, record = first["run_id"], Path(first["provenance"]).read_text()
    failed = project.run([PERIMETER], name, "add a perimeter", "--max-iterations", 1, command="resume")
    assert failed["status"] == "degraded" and "The earlier patch stands" in failed.report
    assert Path(failed["provenance"]).read_text() == record
    assert project.heal("undo").code == 0 and project.changes == []

    done = project.run([PERIMETER + PERIMETER_TEST], name, "Test it too.", command="resume")
    assert done["status"] == "healed" and len(done.prompts) == 1 and "add a perimeter" in done.prompts[0]
    assert "width * height" in project.read("area.py") and "def perimeter" in project.read("area.py")


@pytest.mark.slow
def test_an_earlier_turns_test_changes_only_as_proof(project, healed):
    assert repaired(project, [PERIMETER + PERIMETER_TEST], resume=healed, message="perimeter").result.status == "healed"
    halved = edit("area.py", "    return 2 * (width + height)", "    return width + height")
    claim = "    assert area.perimeter(3, 4) == 14"
    weakened = halved + edit("test_perimeter.py", claim, "    assert area.perimeter(3, 4) > 0")
    weakened += new_test("half", "area.perimeter(1, 2) == 3")
    honest = halved + edit("test_perimeter.py", claim, "    assert area.perimeter(3, 4) == 7")
    third = repaired(project, [weakened, honest], resume=healed, message="make it the half perimeter").result
    assert [step.kept for step in third.iterations] == [False, True]
    assert [(d.rule, d.test) for d in third.iterations[0].diagnostics] == [(2, "test_perimeter.py::test_perimeter")]


@pytest.mark.slow
def test_the_users_own_edits_stay_and_those_in_the_way_are_named(project, healed):
    project.write({"notes.py": "mine = True\n"})
    assert repaired(project, [ZERO], resume=healed, message="add a test").result.status == "healed"
    project.write({"area.py": "def area(w, h):\n    return w * h\n"})
    stopped = repaired(project, [], resume=healed, message="add another test")
    assert stopped.result.status == "error" and "edited since" in stopped.result.reason and not stopped.prompts
    assert stopped.run.patch.exists() and project.read("notes.py") == "mine = True\n"


def test_a_message_reaches_the_model_at_its_next_step_and_is_replayed_there(project):
    inbox = {}

    def read(_):
        inbox["m1"] = "Mind the sign."
        return READ

    caller = Caller(inbox=lambda: inbox)
    stuck = repaired(project.write(AREA), [read, area_returns("0")], caller=caller, max_iterations=1)
    assert ["Mind the sign." in prompt for prompt in stuck.prompts] == [False, True]

    done = repaired(project, [AREA_FIX], resume=stuck, caller=caller, max_iterations=2)
    assert done.result.status == "healed" and len(done.prompts) == 1
    assert done.result.messages == ["Mind the sign."] and "not the task's words" in done.result.reason


@pytest.mark.slow
def test_a_message_that_the_replay_never_reaches_becomes_a_follow_up(project):
    def interfere(_):
        project.write({"area.py": AREA["area.py"] + "# mine\n"}, commit=False)
        return AREA_FIX

    first = project.write(AREA).run([interfere])
    assert first["status"] == "degraded"
    second = project.run([ZERO], first["run_id"], "also add a test", command="resume")
    assert "follow-up is proven" in second["reason"] and len(second.prompts) == 1


def test_a_run_of_the_first_stored_format_takes_a_follow_up(project):
    shutil.copytree(Path(__file__).parents[1] / "stored/version-1", project.home)
    stored = project.home / "runs/20270102-084607-50d3e4/run.json"
    result = json.loads(stored.read_text())
    result["settings"] |= {"repo": str(project.write(AREA).root), "python": project.variables["HEAL_PYTHON"]}
    stored.write_text(json.dumps(result))
    assert project.run([ZERO], "50d3e4", "also add a test", command="resume")["status"] == "healed"

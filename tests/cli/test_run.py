"""`heal run` from the outside, on projects as people keep them."""

import contextlib
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from heal_observe.events import read_events
from support.environments import PYTEST, make_environment, site_packages
from support.projects import AREA, AREA_FIX, area_returns, edit
from support.scripted_model import ScriptedModel


@pytest.mark.parametrize("sandbox", ["docker", "bubblewrap"])
def test_a_plain_repair_takes_one_call_and_changes_one_file(project, sandbox):
    answer = project.write(AREA).run([AREA_FIX], "--sandbox", sandbox)
    assert (answer.code, answer["status"], answer["sandbox"]) == (0, "healed", sandbox)
    assert (answer["iterations"], answer["fixed"], len(answer.prompts)) == (1, ["test_area.py::test_rectangle"], 1)
    assert project.changes == [" M area.py"]
    assert Path(answer["patch"]).stat().st_mode & 0o777 == 0o600
    project.git("apply", "--reverse", answer["patch"])
    assert project.changes == []

    events = list(read_events(Path(answer["events"])))
    assert len(events) == len(answer.events)
    calls, results = (
        [e["gen_ai.tool.call.id"] for e in answer.events if e["event.name"] == n] for n in ("tool.call", "tool.result")
    )
    assert sorted(calls) == sorted(results) != []
    assert answer.events[-1]["heal.outcome"] == "healed"


def test_a_green_suite_costs_no_call_and_never_imports_litellm(project):
    project.write({"test_one.py": "def test_one():\n    assert 1\n"})
    answer = project.run([], PYTHONPROFILEIMPORTTIME="1")
    assert (answer.code, answer["status"], answer.prompts, project.changes) == (0, "green", [], [])
    assert "heal.loop" in answer.stderr
    assert " litellm" not in answer.stderr


def test_no_tests_is_an_error_and_not_green(project):
    assert project.write({"app.py": ""}).run([])["status"] == "error"


def test_an_environment_without_pytest_is_named(project):
    del project.variables["HEAL_PYTHON"]
    make_environment(project.write(AREA).root / ".venv", ())
    answer = project.run([])
    assert (answer.code, answer.prompts) == (2, [])
    assert ".venv/bin/python has no pytest" in answer["reason"]


def test_a_model_that_refuses_the_key_still_leaves_a_report(project):
    answer = project.write(AREA).run([{"status": 401}])
    assert (answer["status"], len(answer.prompts)) == ("error", 1)
    assert "test_rectangle" in answer.report
    assert "area.py" in answer.report


def test_secrets_reach_neither_the_model_nor_anything_kept(project):
    leaky = """
        import os

        def test_settings():
            token = "ghp_" + "Made00" * 6
            print(open(".env").read(), dict(os.environ), token)
            assert {"mail": open(".env").read(), "padding": "x" * 300, "token": token} == {}
    """
    dotenv = b"\xef\xbb\xbfMAIL_PASSWORD = 'dotenv-4d1c77e0'  \r\nexport API_KEY=second-9be2f3a1\r\n"
    project.write(AREA | {".gitignore": ".env\n", ".env": dotenv, "test_leaky.py": leaky})
    answer = project.run([area_returns("0")], "--max-iterations", "1", DEPLOY_TOKEN="host-0a95c6b2")
    kept = [path.read_text() for path in project.home.rglob("*") if path.is_file()]
    assert "MASKED" in answer.prompts[0]
    for secret in ("Made00Made00", "4d1c77e0", "9be2f3a1", "0a95c6b2"):
        assert secret not in "".join([*answer.prompts, answer.stdout, answer.stderr, *kept])


def test_a_placeholder_in_an_edit_is_restored(project):
    line = f'KEY = "ghp_{"Made00" * 6}"'
    project.write(AREA | {"area.py": f"{line}\n{AREA['area.py']}"})

    def quote_the_masked_line(request):
        [masked] = {text for text in str(request).split("\\n") if text.startswith("KEY = ")}
        return edit("area.py", f"{masked}\n{AREA['area.py'].strip()}", f"{masked}\ndef area(a, b):\n    return a * b")

    answer = project.run([quote_the_masked_line])
    assert project.read("area.py") == f"{line}\ndef area(a, b):\n    return a * b\n"
    assert "Made00" not in answer.report + answer.prompts[0]


def test_a_file_edited_during_the_run_is_not_overwritten(project):
    def edit_meanwhile(_):
        project.write({"area.py": AREA["area.py"] + "# mine\n"})
        return AREA_FIX

    answer = project.write(AREA).run([edit_meanwhile])
    assert (answer.code, project.changes) == (1, [])
    assert "area.py has changed" in answer["reason"]
    assert Path(answer["patch"]).exists()


def test_the_candidate_wins_over_an_installed_copy_in_the_projects_own_environment(project):
    del project.variables["HEAL_PYTHON"]
    project.write({".gitignore": ".venv\n", "src/area.py": AREA["area.py"], "tests/test_area.py": AREA["test_area.py"]})
    make_environment(project.root / ".venv")
    (site_packages(project.root / ".venv") / "area.py").write_text(AREA["area.py"])
    assert project.run([f"src/{AREA_FIX}"])["status"] == "healed"


@pytest.mark.slow
def test_one_service_of_a_repository_with_an_odd_path_xdist_and_a_coverage_gate(project):
    plugins = ("pytest-xdist", "execnet", "pytest-cov", "coverage")
    python = make_environment(project.scratch / "plugins", PYTEST + plugins)
    service = "größe: a, b"
    files = {f"{service}/{name}": text for name, text in AREA.items()}
    files[f"{service}/pytest.ini"] = "[pytest]\naddopts = -x -n 2 --cov=area --cov-fail-under=100\n"
    files[f"{service}/test_worker.py"] = "def test_in_a_worker(worker_id):\n    assert worker_id.startswith('gw')\n"
    project.write(files | {"other/test_red.py": "def test_red():\n    assert False\n"})
    answer = project.run([f"{service}/{AREA_FIX}"], "--python", python, cwd=service)
    assert (answer["status"], len(project.changes)) == ("healed", 1)


@pytest.mark.slow
def test_a_terminal_gets_a_coloured_diff_and_one_closing_line(project):
    ours, theirs = pty.openpty()
    with ScriptedModel([AREA_FIX]) as model:
        command = [sys.executable, "-m", "heal", "run", "--model", "openai/scripted", "--api-base", model.url]
        variables = project.write(AREA).variables | {"TERM": "xterm", "COLUMNS": "200"}
        with subprocess.Popen(command, cwd=project.root, env=variables, stdin=theirs, stdout=theirs, stderr=theirs):
            os.close(theirs)
            screen = b""
            with contextlib.suppress(OSError):  # how a terminal says that the other side has closed
                while chunk := os.read(ours, 4096):
                    screen += chunk
    os.close(ours)
    assert re.search(rb"\x1b\[\d+(;\d+)*m\+    return width \* height", screen)
    assert re.search(rb"healed: Fixed 1 test.*2 passing, [\d.]+ s, 1 iteration, [\d,]+ tokens", screen)

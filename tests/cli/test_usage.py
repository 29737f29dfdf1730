import json
import subprocess
import sys

import pytest

from support.projects import AREA, AREA_FIX, area_returns

CONTRACT = {"status", "reason", "run_id", "iterations", "sandbox", "fixed", "flaky", "unverified"}
CONTRACT |= {"patch", "report", "events"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--max-iterations", "0"], "--max-iterations"),
        (["run", "--timeout", "nan"], "--timeout"),
        (["run", "--repo", "nowhere"], "nowhere"),
        (["run", "--sandbox", "host"], "bubblewrap"),
        (["run", "--python", "nowhere"], "nowhere"),
        (["run", "--modle", "x"], "--model"),
        (["run", "x" * 60_000], "TASK"),
        (["resume", "nothing"], "heal runs"),
        (["show"], "no run"),
    ],
)
def test_bad_usage_gets_one_sentence_and_the_usual_json(project, arguments, cause):
    answer = project.heal(*arguments, "--json")
    assert (answer.code, answer["status"]) == (2, "error")
    assert set(json.loads(answer.stdout)) >= CONTRACT
    assert cause in answer["reason"]
    assert len(answer.stderr.splitlines()) == 1


def test_with_no_sandbox_heal_stops_and_says_how_to_get_one(project):
    answer = project.write(AREA).heal(
        "run", "--json", PATH=str(project.scratch), DOCKER_HOST=f"unix://{project.scratch}/none", HEAL_SANDBOX="auto"
    )
    assert (answer.code, answer["status"]) == (2, "error")
    assert "install bubblewrap" in answer["reason"]


def test_an_option_is_also_a_variable_and_a_key_of_the_users_file(project):
    config = project.scratch / "config/heal/config.toml"
    config.parent.mkdir(parents=True)
    config.write_bytes(b'\xef\xbb\xbfpython = "from-file"\r\n')
    del project.variables["HEAL_PYTHON"]
    assert "from-file" in project.heal("run").stderr
    assert "from-variable" in project.heal("run", HEAL_PYTHON="from-variable").stderr
    assert "from-option" in project.heal("run", "--python", "from-option", HEAL_PYTHON="from-variable").stderr
    config.write_text("modle = 'x'\n")
    assert "modle" in project.heal("run").stderr


def test_a_repository_may_lower_caps_but_not_raise_them_or_choose_the_model(project):
    settings = "[tool.heal]\nmax-iterations = 1\nmax-calls = 999\napi-base = 'http://localhost:9'\n"
    answer = project.write(AREA | {"pyproject.toml": settings}).run([area_returns("0"), AREA_FIX])
    assert (answer["status"], answer["iterations"]) == ("degraded", 1)
    assert "Ignoring api-base" in answer.stderr


def test_help_imports_nothing_heavy():
    script = "import sys, heal.cli.commands as m; m.invoke(['run', '--help']); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "--max-iterations" in done.stdout
    assert not {"litellm", "docker", "pydantic", "rich", "jinja2", "pygls"} & set(done.stderr.split())

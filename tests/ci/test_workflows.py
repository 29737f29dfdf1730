"""`heal init`, action.yml and the workflow in the manual."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
needs_actionlint = pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")


def lint(project, **workflows):
    """With heal's action in the repository, so that its inputs are checked too."""
    project.write({"heal/action.yml": (ROOT / "action.yml").read_bytes()}, commit=False)
    for name, text in workflows.items():
        local = re.sub(r"YOUR-ORG/heal@main", "./heal", text)
        project.write({f".github/workflows/{name}.yml": local.encode()}, commit=False)
    done = subprocess.run(["actionlint", "-no-color"], cwd=project.root, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@needs_actionlint
def test_the_workflows_that_init_writes_pass_actionlint(project):
    project.write({"pyproject.toml": "[project]\nname = 'shop'\noptional-dependencies = {test = []}\n"})
    assert "Replace YOUR-ORG/heal@main" in project.heal("init", "--forks").stdout
    main, forks = (project.read(f".github/workflows/{name}.yml") for name in ("heal", "heal-forks"))
    assert "pip install pytest -e '.[test]'" in main and "secrets.OPENAI_API_KEY" in main
    assert lint(project, **{"heal": main, "heal-forks": forks}) == (0, "")


@needs_actionlint
def test_the_manuals_ten_lines_and_the_actions_steps_pass_actionlint(project):
    added = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)[1]
    existing = "on: pull_request\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: pytest\n"
    # actionlint reads only workflows, so the action's steps become one.
    call = {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}}
    steps = {"on": call, "jobs": {"action": {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}}}
    assert added.count("\n") <= 10
    assert lint(project, manual=existing + added, steps=yaml.safe_dump(steps)) == (0, "")


def test_the_action_passes_its_arguments_on_as_words_and_keeps_the_exit_code(tmp_path):
    command = tmp_path / "heal/bin/heal"
    command.parent.mkdir(parents=True)
    command.write_text("#!/bin/sh\nprintf '%s|' \"$@\"\nexit 1\n")
    command.chmod(0o755)
    script = next(step["run"] for step in ACTION["runs"]["steps"] if step.get("id") == "heal")

    def run(name, deliver="", arguments=""):
        given = {"COMMAND": name, "DELIVER": deliver, "ARGUMENTS": arguments, "RUNNER_TEMP": str(tmp_path)}
        done = subprocess.run(["bash", "-ec", script], env=os.environ | given, capture_output=True, text=True)
        return done.returncode, done.stdout.replace(f"{tmp_path}/", "")

    assert run("ci") == (1, "ci|--artifacts|heal-artifacts|")
    assert run("ci", "pr", "-- -k 'a or $b' *")[1].endswith("|--deliver|pr|--|-k|a or $b|*|")
    assert run("publish") == (0, "heal left no artifacts, so there is nothing to deliver.\n")


def test_init_adds_to_a_gitlab_pipeline_and_overwrites_nothing(project):
    project.write({".gitlab-ci.yml": "test: {script: pytest}\n"})
    assert "under `include:`" in project.heal("init", "--source", "tools/heal@v1").stdout
    jobs = yaml.safe_load(project.read(".gitlab/heal.yml"))
    assert '/tools/heal.git@v1"' in jobs[".heal"]["before_script"][1]
    assert jobs["heal"]["artifacts"]["when"] == "always" and "environment" not in jobs["heal"]

    again = project.heal("init", "--source", "tools/heal@v2")
    assert again.code == 2 and "exists and differs" in again.stderr
    assert project.changes == ["?? .gitlab/"] and "@v1" in project.read(".gitlab/heal.yml")

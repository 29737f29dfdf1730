import os
import pty
import subprocess
import sys

from support.projects import AREA, AREA_FIX
from support.repairs import repaired
from support.scripted_model import ScriptedModel


def test_a_plan_waits_a_message_revises_it_and_resuming_approves_it(project):
    waiting = repaired(project.write(AREA), ["1. Guess.\n" + AREA_FIX], plan=True)
    assert waiting.result.status == "degraded" and f"heal resume {waiting.run.id}" in waiting.result.reason
    assert (waiting.run.path / "plan.md").read_text() == "1. Guess.\n"

    revised = repaired(project, ["1. Multiply."], resume=waiting, message="Do not guess.", plan=True)
    assert revised.result.status == "degraded" and "Do not guess." in revised.prompts[0]
    assert project.changes == []

    done = repaired(project, [AREA_FIX], resume=waiting, plan=True)
    assert done.result.status == "healed"
    assert len(done.prompts) == 1 and "approved\n1. Multiply." in done.prompts[0]


def test_at_a_terminal_a_yes_approves_the_plan(project):
    project.write(AREA)
    keyboard, terminal = pty.openpty()
    with ScriptedModel(["1. Multiply.", AREA_FIX]) as model, os.fdopen(keyboard, "wb", buffering=0) as keys:
        options = ["--plan", "--model", "openai/scripted", "--api-base", model.url]
        keys.write(b"y\n")
        done = subprocess.run(
            [sys.executable, "-P", "-m", "heal", "run", *options],
            cwd=project.root,
            env=project.variables | {"TERM": "dumb"},
            stdin=terminal,
            stdout=subprocess.PIPE,
            stderr=terminal,
            timeout=240,
        )
        os.close(terminal)
        assert b"1. Multiply." in os.read(keyboard, 4096)
    assert done.returncode == 0 and "width * height" in project.read("area.py")

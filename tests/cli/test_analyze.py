import json
import re
import subprocess
import sys

import pytest

from heal.cli.commands import invoke
from heal_observe.trajectory.tokens import count_tokens
from support.agent_logs import TOKEN, Logs
from support.projects import AREA, AREA_FIX, area_returns
from support.scripted_model import ScriptedModel
from support.trajectories import PASSING, as_claude_rows, check_dag, edit, read, say, session, sh, user

SCORES = {
    "difficulty_score": 2,
    "difficulty_reasoning": "One line.",
    "quality_score": 9,
    "quality_reasoning": "Tested.",
}
TITLE = "Correct the total of the cart"


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "scripted")
    work = [part for n in range(40) for part in (read(f"/shop/m{n}.py"), edit(f"/shop/m{n}.py"))]
    told = session(user(f"Mend \x1b]0;it\x07 with {TOKEN}"), *work, sh("pytest", PASSING), say())
    return Logs(tmp_path, monkeypatch).write("s1.jsonl", as_claude_rows(told))


def heal(*arguments):
    return subprocess.run([sys.executable, "-m", "heal", *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture
def with_model(log, capsys):
    """In this process, so that the model's library is imported once."""

    def run(replies):
        with ScriptedModel(replies) as model:
            code = invoke(["analyze", str(log), "--json", "--model", "openai/scripted", "--api-base", model.url])
        out, err = capsys.readouterr()
        assert code == 0, err
        return check_dag(json.loads(out), 164), err, model.prompts

    return run


def test_a_file_is_analysed_and_compressed_without_the_configured_model(log, monkeypatch):
    monkeypatch.setenv("HEAL_MODEL", "none/such")
    shown, short = heal("analyze", log), heal("compress", log, "--budget", 300)
    assert (shown.returncode, shown.stderr, short.returncode) == (0, "", 0)
    assert "Check with pytest: 3 passed" in shown.stdout and "No waste was found." in shown.stdout
    assert 200 < count_tokens(short.stdout) <= 300
    assert not re.search("[\x1b\x07]|ghp_", shown.stdout + short.stdout)


def test_an_unknown_name_is_an_error_in_json_too(log):
    done = heal("analyze", "nothing", "--json")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (2, "error")
    assert "no file, run or session is called 'nothing'" in done.stderr


def test_a_model_rewords_in_batches_and_scores(with_model):
    def reply(request):
        ids = re.findall(r"## Step (\d+)", str(request["messages"]))
        worded = [{"id": int(n), "title": TITLE, "summary": "It is {right}.", "parent_ids": [99]} for n in ids]
        return f"Here:\n```json\n{json.dumps(worded or SCORES)}\n```"

    steps, warnings, prompts = with_model([reply])
    assert ({step["title"] for step in steps}, warnings) == ({TITLE}, "")
    assert SCORES.items() <= steps[0].items()
    assert len(prompts) <= 5 and "ghp_" not in "".join(prompts)


def test_a_bad_reply_leaves_the_dag_as_it_was(log, with_model):
    odd = [{"id": 1, "title": "Short", "summary": "x"}, {"id": 999, "title": TITLE, "summary": "x"}, {"id": 2}, None]
    replies = [json.dumps(odd), f'[{{"id": 80, "title": "{TITLE}', json.dumps(SCORES | {"quality_score": 11})]
    steps, warnings, _ = with_model(replies)
    assert steps == json.loads(heal("analyze", log, "--json").stdout)
    assert "83 of 83 steps keep" in warnings and "no usable scores" in warnings


def test_a_run_that_tries_in_vain_shows_its_loop(project, monkeypatch):
    answer = project.write(AREA).run(["<read>area.py</read>", *map(area_returns, "012"), AREA_FIX])
    monkeypatch.setenv("HEAL_HOME", answer["events"].rpartition("/runs/")[0])
    steps = json.loads(heal("analyze", answer["run_id"][-6:], "--json").stdout)
    check_dag(steps, steps[-1]["end_turn"])
    assert sum(step["backtrack"] for step in steps) == 3
    assert {waste["kind"] for step in steps for waste in step["waste"]} == {"trial_and_error"}
    assert sum(step["tokens"] for step in steps) == sum(e.get("gen_ai.usage.total_tokens", 0) for e in answer.events)

import json
import subprocess
import sys

import pytest

from heal.cli.commands import invoke
from heal_observe.health import read_health
from heal_observe.store import Store
from support.agent_logs import Logs, claude_session, codex_session, lines
from support.receivers import eventually

HEAL = [sys.executable, "-m", "heal"]
TOTALS = """SELECT "gen_ai.agent.type", SUM("gen_ai.usage.total_tokens") AS n FROM log
    WHERE "event.name" = 'llm.response' GROUP BY 1"""
# Collects in small batches, and is killed as the second is about to be, or has just been, committed.
KILLED = """
import itertools, os, signal, sys
from heal.cli.main import main
from heal_observe.store import Store, batch, segments, tail
batch.FULL_BYTES, tail._CHUNK = 1, 1 << 16
owner, name = {"before": (segments.Segments, "admit"), "after": (Store, "commit")}[sys.argv.pop()]
work, calls = getattr(owner, name), itertools.count()
setattr(owner, name, lambda *a, **k: (work(*a, **k), next(calls) and os.kill(os.getpid(), signal.SIGKILL))[0])
main()
"""


@pytest.fixture
def logs(tmp_path, monkeypatch):
    return Logs(tmp_path, monkeypatch)


def heal(*arguments):
    return subprocess.run([*HEAL, *map(str, arguments)], capture_output=True, text=True, timeout=60)


def test_collected_tokens_are_summed_in_sql(logs):
    logs.write(".claude/projects/shop/s1.jsonl", claude_session())
    assert "claude-code: 9 new events" in heal("collect", "--agent-trace", logs.root / "trace.jsonl").stdout
    assert json.loads((logs.root / "trace.jsonl").read_text())["files"][0]["path"] == "cart.py"
    assert json.loads(heal("sql", TOTALS, "--json").stdout) == [{"gen_ai.agent.type": "claude-code", "n": 237}]
    assert heal("sql", "-- note\nSELECT chr(27) AS a, NULL AS b").stdout == "a     b\n----  ----\n\\x1b  NULL\n"


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_kill_in_the_middle_of_a_file_loses_and_repeats_nothing(logs, moment):
    logs.write(".codex/sessions/a.jsonl", codex_session("a", 300))
    assert subprocess.run([sys.executable, "-c", KILLED, "collect", moment], timeout=60).returncode == -9
    assert 0 < logs.totals()[1] < 300
    logs.collect()
    assert logs.totals() == (300, 300, 30000, 3000, 300, 300, 150)
    assert [health.events for health in read_health(logs.home)] == [1500]


def test_a_collect_with_nothing_new_starts_a_sink_that_is_behind(logs, monkeypatch):
    logs.write(".claude/projects/shop/s1.jsonl", claude_session())
    logs.collect()
    monkeypatch.setenv("HEAL_JSONL_DIR", str(logs.root / "out"))
    assert "0 new events" in heal("collect").stdout
    assert eventually(lambda: [health.events for health in read_health(logs.home) if health.kind == "sink"]) == [9]


def test_watching_picks_up_what_is_added(logs):
    path = logs.write(".codex/sessions/a.jsonl", codex_session("a", 1))
    command = ["timeout", "60", *HEAL, "collect", "--watch", "--interval", "0.05", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watcher:
        first = json.loads(watcher.stdout.readline())
        path.write_bytes(lines(codex_session("a", 3)))
        second = json.loads(watcher.stdout.readline())
        watcher.terminate()
    assert [answer["agents"]["codex"]["events"] for answer in (first, second)] == [5, 10]


def test_an_installed_hook_collects_the_transcript_and_never_fails(logs):
    transcript = logs.write(".claude/projects/shop/s1.jsonl", claude_session())
    assert heal("collect", "--install-hooks").stdout.count("Added") == 1
    command = json.loads((logs.root / ".claude/settings.json").read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    for payload in ("not JSON", json.dumps({"transcript_path": str(transcript)})):
        assert subprocess.run(command, shell=True, input=payload, text=True, timeout=60).returncode == 0
    assert len(logs.events()) == 9


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["collect", "--agent", "clod"], "choose from claude-code"),
        (["collect", "--from", "~/none"], "does not exist"),
        (["collect", "--from", "~"], "holds no log"),
        (["sql", "SELECT nothing FROM log"], "nothing"),
    ],
)
def test_bad_input_is_refused_with_its_cause(logs, arguments, reason):
    done = heal(*arguments)
    assert done.returncode == 2 and reason in done.stderr


def test_pruned_runs_stay_in_the_statistics_unless_asked(logs):
    run = logs.home / "runs/20200101-000000-abcdef"
    run.mkdir(parents=True)
    (run / "events.jsonl").write_bytes(lines([{"event.id": "1", "event.name": "other", "time_unix_nano": "5"}]))
    heal("prune")
    assert not run.exists() and len(logs.events()) == 1
    heal("prune", "--events")
    assert logs.events() == []


def test_a_run_that_ends_during_pruning_keeps_its_last_events(logs, monkeypatch):
    (run := logs.home / "runs/20200101-000000-abcdef").mkdir(parents=True)
    numbers, keep = iter("12"), Store.keep_runs

    def keep_then_log(store, **given):
        keep(store, **given)
        with (run / "events.jsonl").open("ab") as file:
            file.write(
                b"" if given else lines({"event.id": n, "event.name": "other", "time_unix_nano": 5} for n in numbers)
            )

    with monkeypatch.context() as patch:
        patch.setattr(Store, "keep_runs", keep_then_log)
        assert invoke(["prune", "--days", "0"]) == 0
    assert not run.exists() and len(logs.events()) == 2


def test_forked_workers_write_a_log_that_other_events_can_join(logs):
    for folder in ("shop", "other"):
        logs.write(f".claude/projects/{folder}/s1.jsonl", claude_session())
    script = "from heal_observe.collect import workers as w; w.BYTES_FOR_A_WORKER = 1; import heal.__main__"
    assert subprocess.run([sys.executable, "-c", script, "collect"], timeout=60).returncode == 0
    first, store = logs.events()[0], Store(logs.home)
    assert "heal.title" not in first
    for number in range(9):  # Enough for files of both widths to be merged.
        store.append([first | {"event.id": str(number), "heal.title": "wide"}])
    assert store.append([first]) == 0
    assert [event.get("heal.title") for event in logs.events()].count("wide") == 9 == len(logs.events()) - 9

import random

import pytest

from heal_observe.collect import progress, workers
from heal_observe.collect.declarations import CollectError
from heal_observe.health import read_health
from heal_observe.store import batch, tail
from support.agent_logs import TOKEN, claude_reply, claude_row, claude_session, codex_session, lines

CLAUDE, CODEX = ".claude/projects/shop/s1.jsonl", ".codex/sessions/a.jsonl"
WHOLE = (1, 2, 200, 37, 2, 2, 1)


def test_logs_cut_at_any_byte_come_to_the_same_events(logs):
    texts = {CLAUDE: lines(claude_session()), CODEX: lines(codex_session("a", 3))}
    for share in [*sorted(random.Random(1).sample(range(100), 8)), 100]:
        for name, text in texts.items():
            logs.write(name, text[: len(text) * share // 100])
        assert not any(tally.unknown for tally in logs.collect().values())
    in_parts, logs.home = logs.events(), logs.home / "at once"
    logs.collect()
    unobserved = {"observed_time_unix_nano": None}
    assert [event | unobserved for event in in_parts] == [event | unobserved for event in logs.events()]


def test_commits_in_mid_file_come_to_the_same_events(logs, monkeypatch):
    claude, codex = claude_session(), codex_session("a", 3)
    logs.write(CLAUDE, [*claude[:7], *claude[8:], claude[7]])  # A result that comes after the next model call.
    logs.write(CODEX, codex)
    logs.collect()
    at_once, logs.home = logs.events(), logs.home / "in parts"
    monkeypatch.setattr(batch, "FULL_BYTES", 1)
    monkeypatch.setattr(tail, "_CHUNK", 1)
    logs.collect()
    unobserved = {"observed_time_unix_nano": None}
    assert [event | unobserved for event in logs.events()] == [event | unobserved for event in at_once]
    assert {event["gen_ai.step.id"] for event in at_once if event.get("gen_ai.tool.call.id") == "t2"} == {"s1:t1:s1"}


def test_rotation_and_rewriting_lose_and_repeat_nothing(logs):
    rows = claude_session()
    logs.write(CLAUDE, rows[:3])
    logs.collect()
    logs.write(CLAUDE, rows[:5]).rename(logs.root / f"{CLAUDE}.1")
    logs.write(CLAUDE, rows[5:])
    logs.collect()
    assert logs.totals() == WHOLE
    logs.write(CLAUDE, [claude_row("user", 50, {"content": "Again"}), *rows])
    assert logs.collect()["claude-code"].events == 1
    assert logs.collect()["claude-code"].files == 0


def test_odd_bytes_are_read_and_damaged_records_are_counted(logs, monkeypatch):
    monkeypatch.setattr(tail, "LONGEST_LINE", 100_000)
    rows = claude_session()
    rows[1]["message"]["content"] = "Half an emoji \ud83d"
    damaged = b'{"type": "user"}\n{"cut\n[1]\n\xff\xfe\n{"type": "new"}\n' + b"x" * 300_000 + b"\n\n"
    logs.write(CLAUDE, b"\xef\xbb\xbf" + lines(rows[1:4]).replace(b"\n", b"\r\n") + damaged + lines(rows[4:]).strip())
    logs.collect()
    assert logs.totals() == WHOLE
    (health,) = read_health(logs.home)
    assert (health.name, health.events, health.unknown_records, health.error) == ("claude-code", 9, 6, None)
    assert health.cpu_seconds > 0 and health.peak_bytes > 10**6


def test_a_row_of_odd_types_or_great_depth_loses_no_other(logs):
    rows = claude_session()
    rows[1]["gitBranch"], rows[4]["toolUseResult"], rows[5]["message"]["content"][0]["name"] = 7, ["odd"], 7
    rows[3]["message"]["content"][0]["input"] = {"deep": "DEEP", "key": TOKEN}
    for end in (6, len(rows)):
        logs.write(CLAUDE, lines(rows[:end]).replace(b'"DEEP"', b"[" * 600 + b"]" * 600))
        assert logs.collect()["claude-code"].errors == []
    assert logs.totals() == WHOLE and TOKEN.encode() not in logs.kept_bytes()


def test_secrets_are_masked_in_events_and_checkpoints(logs, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "Mend the cart")
    logs.write(CLAUDE, claude_session()[:3])
    logs.collect()
    kept = logs.kept_bytes()
    assert b"APIKEY_MASKED" in kept and TOKEN.encode() not in kept and b"Mend the cart" not in kept


def test_a_secret_that_a_result_gives_away_is_masked_where_it_stands_bare(logs):
    bare = "Fake00" * 4
    result = {"type": "tool_result", "tool_use_id": "t1", "content": f"db://shop:{bare}@host"}
    said = [claude_reply(second, f"m{second}", 1, {"type": "text", "text": f"It is {bare}"}) for second in (2, 3)]
    logs.write(CLAUDE, [claude_row("user", 1, {"content": [result]}), *said])
    logs.collect()
    assert logs.totals()[1] == 2 and bare.encode() not in logs.kept_bytes()


def test_a_thread_that_is_rebuilt_masks_what_it_did_before(logs, monkeypatch):
    bare = "Fake00" * 4
    said = [
        claude_reply(2, "m1", n, {"type": "text", "text": text}) for n, text in enumerate((f"It is {bare}", "Done"))
    ]
    rows = [claude_row("user", 1, {"content": f"Use db://shop:{bare}@host"}), *said]
    logs.write(CLAUDE, rows[:2])
    logs.collect()
    monkeypatch.setattr(progress, "STATE_VERSION", 99)
    logs.write(CLAUDE, rows)
    logs.collect()
    assert b"Done" in logs.kept_bytes() and bare.encode() not in logs.kept_bytes()


def test_content_follows_each_agents_switch(logs, monkeypatch):
    monkeypatch.setenv("HEAL_CAPTURE_CONTENT", "claude-code=false")
    logs.write(CLAUDE, claude_session())
    logs.write(CODEX, codex_session("a", 1))
    logs.collect()
    kept = logs.kept_bytes()
    assert b"Step 0" in kept and b"Mend" not in kept and b"Done." not in kept


def test_artifacts_of_many_jobs_count_once_and_a_newer_one_waits(logs):
    event = {"event.name": "other", "time_unix_nano": "5", "gen_ai.agent.type": "heal", "note": TOKEN}
    for job, ids in (("a", "12"), ("b", "23")):
        logs.write(f"jobs/{job}/events.jsonl", [event | {"event.id": each} for each in ids])
    logs.write("jobs/c/events.jsonl", [event | {"event.id": "4", "heal.format_version": 2}])
    logs.write("jobs/a/run.json", {"status": "healed"})
    for new in (3, 0):
        (tally,) = logs.collect(logs.root / "jobs").values()
        assert tally.events == new and "upgrade heal" in tally.errors[0]
    assert TOKEN.encode() not in logs.kept_bytes()


@pytest.mark.parametrize("bytes_for_a_worker", [1, 1 << 30])
def test_what_a_larger_sub_agent_repeats_stays_its_parents(logs, monkeypatch, bytes_for_a_worker):
    monkeypatch.setattr(workers, "BYTES_FOR_A_WORKER", bytes_for_a_worker)
    repeated = [row | {"agentId": "compact", "padding": "x" * 999} for row in claude_session()]
    logs.write(".claude/projects/shop/s1/subagents/agent-compact.jsonl", repeated)
    logs.write(CLAUDE, claude_session())
    logs.write(".claude/projects/a/s2.jsonl", [{"type": "summary", "summary": "x" * 999}])
    logs.collect()
    assert logs.totals() == WHOLE and not any("gen_ai.agent.scope" in event for event in logs.events())


def test_what_a_later_and_larger_rollout_repeats_stays_with_the_first(logs):
    logs.write(".codex/sessions/02/b.jsonl", codex_session("b", 9))
    logs.write(".codex/sessions/01/a.jsonl", codex_session("a", 1))
    logs.collect()
    assert {event["gen_ai.session.id"] for event in logs.events() if event.get("gen_ai.tool.call.id") == "c0"} == {"a"}


def test_workers_share_the_logs(logs, monkeypatch):
    monkeypatch.setattr(workers, "BYTES_FOR_A_WORKER", 1)
    logs.write(CLAUDE, claude_session())
    for number in range(300):  # More folders than lots.
        logs.write(f".claude/projects/{number}/s1.jsonl", claude_session())
    logs.write(CODEX, codex_session("a", 0))
    tallies = logs.collect()
    assert (tallies["claude-code"].files, tallies["claude-code"].events, tallies["codex"].files) == (301, 9, 1)
    assert logs.totals() == WHOLE


OWN_CONVERTER = """
import json

def convert(lines: list[bytes], scribe):
    scribe.session("own")
    for row in map(json.loads, lines):
        scribe.prompt(row["id"], 5, row["text"])
        scribe.relay({"event.id": row["id"], "event.name": "other", "time_unix_nano": 6, "gen_ai.session.id": "own"})
"""


def test_a_converter_may_take_many_lines_and_both_tell_and_relay(logs, monkeypatch):
    monkeypatch.syspath_prepend(logs.write("code/own_logs/rows.py", OWN_CONVERTER.encode()).parents[1])
    declaration = b"""name = "own"\nroots = ["~/.own"]\n[[inputs]]\nkind = "lines"\npaths = ["*.jsonl"]
        converter = "own_logs.rows:convert"\nsignature = "own"\n"""
    logs.write(".config/heal/agents/own.toml", declaration)
    logs.write(".own/a.jsonl", [{"id": each, "text": "Hi"} for each in "aba"])
    assert logs.collect()["own"].events == 4
    assert [(event["time_unix_nano"], event["gen_ai.session.id"]) for event in logs.events()] == [
        (time, "own") for time in (5, 5, 6, 6)
    ]


def test_a_user_declares_an_agent(logs):
    declaration = b"""name = "twin"\nroots = ["~/.twin"]\n[[inputs]]\nkind = "lines"\npaths = ["*.jsonl"]
        converter = "claude_code:convert"\nsignature = "twin"\n"""
    logs.write(".config/heal/agents/twin.toml", declaration)
    logs.write(".twin/a.jsonl", claude_session())
    assert logs.collect()["twin"].events == 9
    logs.write(".config/heal/agents/twin.toml", declaration.replace(b"lines", b"pipes"))
    with pytest.raises(CollectError, match=r"twin\.toml"):
        logs.collect()

"""Logs that are not as their agent usually writes them, and what the store must make of them all the same."""

import json
import os
import socket
import subprocess
import sys

import pytest

from heal_observe.collect import hooks
from heal_observe.collect.declarations import load_agents
from heal_observe.store import Store
from support.agent_logs import claude_reply, claude_row, claude_session, codex_session, lines

CLAUDE, CODEX = ".claude/projects/shop/s1.jsonl", ".codex/sessions/a.jsonl"
BODY = "Fake00" * 6


def with_each_field_odd(row, spared):
    for key, value in row.items() if isinstance(row, dict) else enumerate(row):
        inner = with_each_field_odd(value, spared) if isinstance(value, dict | list) else ()
        for odd in (*inner, *(() if key in spared else (None, -7, 1.5, "odd", [None], {"a": []}))):
            yield row | {key: odd} if isinstance(row, dict) else [*row[:key], odd, *row[key + 1 :]]


def test_one_odd_field_loses_none_of_claude_codes_other_tokens(logs):
    row = claude_reply(2, "ID", 3, {"type": "text", "text": "Hello"}, agentId="a", gitBranch="main")
    row["uuid"], row["message"]["stop_reason"] = "ID", "end_turn"
    rows = list(with_each_field_odd(row, {"type", "message", "id", "usage", "output_tokens"}))
    logs.write(CLAUDE, b"".join(lines([row]).replace(b"ID", b"m%d" % at) for at, row in enumerate(rows)))
    assert logs.collect()["claude-code"].errors == []
    assert logs.totals()[1:4:2] == (len(rows), 3 * len(rows))


def test_one_odd_field_loses_none_of_codexs_other_tokens(logs):
    spared = {"type", "payload", "id", "info", "total_token_usage", "output_tokens"}
    rows = codex_session("ID", 1, git={"branch": "main"})[:6]
    sessions = list(with_each_field_odd(rows, spared | {0, 5}))
    for at, session in enumerate(sessions):
        logs.write(f".codex/sessions/{at}.jsonl", lines(session).replace(b"ID", b"s%d" % at))
    assert logs.collect()["codex"].errors == []
    assert logs.totals()[1:4:2] == (len(sessions), 10 * len(sessions))


@pytest.mark.parametrize("odd", [b"\xff\xc3", b"\\ud83d", b"\t"])
def test_a_broken_character_loses_no_row(logs, odd):
    logs.write(CLAUDE, lines(claude_session()).replace(b"Done.", odd).replace(b'": 7', b'": "7"'))
    logs.write(CODEX, lines(codex_session("a", 1)).replace(b"Step", odd))
    assert not any(tally.unknown for tally in logs.collect().values())
    assert logs.totals() == (2, 3, 300, 47, 3, 3, 1)


def test_a_name_that_is_not_utf_8_is_read_and_a_looping_link_stops_no_other_log(logs):
    rows = [row | {"sessionId": None} for row in claude_session()]
    folder = logs.write(os.fsdecode(b".claude/projects/shop/caf\xe9.jsonl"), rows).parent
    (folder / "loop.jsonl").symlink_to("loop.jsonl")
    for files in (1, 0):
        tally = logs.collect()["claude-code"]
        assert (tally.files, len(tally.errors), logs.totals()[3]) == (files, 1, 37)


@pytest.mark.parametrize(
    "content",
    [
        {"headers": {"Authorization": f"Basic {BODY}"}},
        {"aws_secret_access_key": f"{BODY}abcd"},
        {"SecretAccessKey": f"{BODY}abcd"},
        {f"ghp_{BODY}": "a key"},
        f"KEY=\x1b[32msk-{BODY}\x1b[0m",
        f"\x1b[01;31m\x1b[Kghp_\x1b[m\x1b[K{BODY}",
        json.dumps({"output": f"\x1b[32msk-{BODY}"}),
        f'{{"url": "?key\\u003dsk-{BODY}"}}',
        f"?key%3dsk-{BODY}",
    ],
)
def test_a_secret_is_masked_however_the_log_spells_it(logs, content):
    result = {"type": "tool_result", "tool_use_id": "t", "content": content}
    logs.write(CLAUDE, lines([claude_row("user", 1, {"content": [result]})]).replace(b"F", b"\\u0046"))
    logs.collect()
    assert b"_MASKED_" in logs.kept_bytes() and BODY.encode() not in logs.kept_bytes()


@pytest.mark.parametrize(
    ("spelt", "meant"),
    [(b"a\xffb", "a\ufffdb"), (b"a\\/b \\u00e9", "a/b \xe9"), (b"\\u001b[0m \\\\u0041", "\x1b[0m \\u0041")],
)
def test_a_tools_output_means_the_same_however_the_log_spells_it(logs, spelt, meant):
    result = {"type": "tool_result", "tool_use_id": "t", "content": "OUTPUT"}
    logs.write(CLAUDE, lines([claude_row("user", 1, {"content": [result]})]).replace(b"OUTPUT", spelt))
    logs.collect()
    assert [event["gen_ai.tool.call.result"] for event in logs.events()] == [meant]


def test_a_secret_is_masked_where_the_log_escapes_its_slashes(logs):
    result = {"type": "tool_result", "tool_use_id": "t", "content": f"postgres://shop:{BODY}@db/orders"}
    logs.write(CLAUDE, lines([claude_row("user", 1, {"content": [result]})]).replace(b"/", b"\\/"))
    logs.collect()
    assert b"_MASKED_" in logs.kept_bytes() and BODY.encode() not in logs.kept_bytes()


def test_pruned_events_stay_away_when_their_log_moves_but_other_old_ones_come(logs):
    path = logs.write(CODEX, codex_session("a", 2))
    logs.collect()
    Store(logs.home).forget(2e9)
    logs.write(".codex/archived_sessions/a.jsonl", path.read_bytes())
    logs.write(CLAUDE, claude_session())
    assert {name: tally.events for name, tally in logs.collect().items()} == {"codex": 0, "claude-code": 9}
    assert len(logs.events()) == 9


def test_only_logs_of_this_machine_have_its_name(logs):
    logs.write(CODEX, codex_session("found", 1))
    logs.collect()
    logs.collect(logs.write("given.jsonl", codex_session("given", 1)[:4]))
    payload = {"transcript_path": str(logs.write("hooked.jsonl", claude_session("hooked")))}
    hooks.receive(load_agents(["claude-code"])[0], logs.home, json.dumps(payload).encode())
    hosts = {(event["gen_ai.session.id"], event.get("host.name")) for event in logs.events()}
    assert hosts == {("found", socket.gethostname()), ("hooked", socket.gethostname()), ("given", None)}


def test_two_collectors_at_once_store_each_event_once(logs):
    logs.write(CLAUDE, claude_session())
    command = [sys.executable, "-m", "heal", "collect", "--json"]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    assert sum(json.loads(each.communicate()[0])["agents"]["claude-code"]["events"] for each in both) == 9
    assert logs.totals() == (1, 2, 200, 37, 2, 2, 1)

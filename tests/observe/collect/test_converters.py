import json
import sqlite3
from contextlib import closing

import duckdb
import pytest

from heal_observe.collect.agent_trace import trace_records
from heal_observe.events import Event
from heal_observe.store import Store
from support.agent_logs import at, claude_reply, claude_session, codex_row, codex_session, lines

DIFF = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n x\n-y\n+hello\n"
HELLO = [{"path": "a.py", "ranges": [{"start_line": 2, "end_line": 2, "content_hash": "murmur3:248bfa47"}]}]


def database(logs, name, table, rows):
    with closing(sqlite3.connect(logs.write(name, b"") if table else logs.root / name)) as db, db:
        db.executescript(table)
        for statement, values in rows:
            db.execute(statement, values)


def test_claude_code_counts_a_response_once_with_its_last_tokens(logs):
    logs.write(".claude/projects/shop/s1.jsonl", claude_session())
    logs.collect()
    assert logs.totals() == (1, 2, 200, 37, 2, 2, 1)
    events = [Event.model_validate(event) for event in logs.events()]
    edit = next(event for event in events if event.name == "tool.result")
    assert (edit.tool_name, edit.tool_duration_ms, edit.step_id) == ("Edit", 2000, "s1:t1:s1")
    assert all(event.total_cost > 0 for event in events if event.name == "llm.response")


def test_a_fork_of_claude_code_adds_only_its_own_calls_and_a_sub_agent_is_marked(logs):
    text = {"type": "text", "text": "More."}
    logs.write(".claude/projects/shop/z.jsonl", claude_session())
    logs.write(".claude/projects/shop/a.jsonl", [*claude_session("s2"), claude_reply(20, "m3", 1, text, session="s2")])
    logs.write(".claude/projects/shop/z/subagents/agent-b.jsonl", [claude_reply(30, "m4", 1, text, agentId="b")])
    logs.collect()
    responses = [event for event in logs.events() if event["event.name"] == "llm.response"]
    owners = [(event["gen_ai.session.id"], event.get("gen_ai.agent.scope")) for event in responses]
    assert owners == [("s1", None), ("s1", None), ("s2", None), ("s1", "subagent")]


def test_codex_skips_repeated_counts_and_what_a_fork_replays(logs):
    logs.write(".codex/sessions/2026/03/01/child.jsonl", codex_session("child", 3, start=60, forked_from_id="parent"))
    logs.write(".codex/archived_sessions/renamed.jsonl", codex_session("parent", 2))
    logs.write(".codex/sessions/2026/03/01/same.jsonl", codex_session("parent", 2))
    logs.collect()
    assert logs.totals() == (3, 3, 300, 30, 3, 3, 1)


@pytest.mark.parametrize("replayed_at", [at(5), at(60)], ids=["its old time", "the fork's time"])
def test_a_codex_fork_without_its_parent_is_told_by_its_times(logs, replayed_at):
    rows = codex_session("child", 3, start=60, forked_from_id="gone")
    replay, prompt = [row | {"timestamp": replayed_at} for row in rows[1:13]], rows[13] | {"timestamp": at(60)}
    logs.write(".codex/sessions/child.jsonl", [rows[0], *replay, prompt, *rows[14:]])
    logs.collect()
    assert logs.totals() == (1, 1, 100, 10, 1, 1, 0)


def packed(logs, name, text):
    path, rows = logs.write(name, b""), [text.decode().splitlines()]
    options = "FORMAT csv, HEADER false, QUOTE '', COMPRESSION zstd, USE_TMP_FILE false"
    duckdb.connect().execute(f"COPY (SELECT unnest(?)) TO '{path}' ({options})", rows)
    return path


def test_a_compressed_rollout_counts_once_and_serves_as_a_parent(logs):
    rows = codex_session("parent", 2)
    plain = logs.write(".codex/sessions/rollout-a.jsonl", rows[:8])
    logs.collect()
    plain.unlink()
    path = packed(logs, ".codex/sessions/rollout-a.jsonl.zst", lines(rows[:5]) + b'{"cut\n' + lines(rows[5:]))
    logs.write(".codex/sessions/child.jsonl", codex_session("child", 3, start=60, forked_from_id="parent"))
    assert (logs.collect()["codex"].unknown, logs.totals()) == (1, (3, 3, 300, 30, 3, 3, 1))
    logs.home /= "named"
    assert logs.collect(path)["codex"].events == 10
    path.write_bytes(b"not compressed")
    assert "cannot be unpacked" in logs.collect(path)["codex"].errors[0]


def test_a_fork_skips_the_items_and_unknown_rows_that_it_replays(logs):
    def asked(second, text):
        item = {"type": "UserMessage", "content": [{"type": "text", "text": text}]}
        return codex_row(second, "event_msg", type="item_completed", item=item)

    old, new = (codex_row(1, "event_msg", type=kind) for kind in ("unknown", "unknown too"))
    logs.write(".codex/sessions/parent.jsonl", [*codex_session("parent", 1), old])
    fork = codex_session("child", 0, start=60, forked_from_id="parent")
    logs.write(".codex/sessions/child.jsonl", [*fork, asked(60, "Step 0"), old, asked(70, "Something else"), new])
    assert (logs.collect()["codex"].unknown, logs.totals()[0]) == (2, 2)


def test_codex_counts_unknown_and_damaged_rows_and_reads_those_between(logs):
    rows = codex_session("a", 2)
    rows[5]["payload"]["info"]["last_token_usage"] |= {"reasoning_output_tokens": None}
    odd = lines([codex_row(1, "event_msg", type="new"), codex_row(1, "newer"), [1]]) + b'\n{"cut\n'
    logs.write(".codex/sessions/a.jsonl", b'{"cut\n' + lines(rows[:5]) + odd + lines(rows[5:]))
    assert (logs.collect()["codex"].unknown, logs.totals()) == (5, (2, 2, 200, 20, 2, 2, 1))
    assert {event["gen_ai.session.id"] for event in logs.events()} == {"a"}


def test_codex_takes_differences_where_there_are_only_totals(logs):
    totals = [{"total_token_usage": {"input_tokens": n, "output_tokens": 1 + n // 10}} for n in (10, 30)]
    logs.write(".codex/sessions/a.jsonl", [codex_row(1, "event_msg", type="token_count", info=i) for i in totals])
    logs.collect()
    assert logs.totals() == (0, 2, 30, 4, 0, 0, 0)


def test_the_oldest_codex_layout_has_calls_but_no_tokens(logs):
    rows = [
        {"id": "old", "timestamp": at(0), "instructions": None},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        {"type": "function_call", "name": "shell", "call_id": "c", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": '{"output":"","metadata":{"exit_code":2}}'},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "No."}]},
    ]
    logs.write(".codex/sessions/a.jsonl", rows)
    logs.collect()
    assert logs.totals() == (1, 2, 0, 0, 1, 1, 1)


def test_a_cursor_conversation_is_read_from_one_source(logs):
    rows = [
        {"role": "user", "message": {"content": [{"type": "text", "text": "<user_query>\nHi\n</user_query>"}]}},
        {"role": "assistant", "message": {"content": [{"type": "tool_use", "name": "Shell", "input": {}}]}},
    ]
    logs.write(".cursor/projects/shop/agent-transcripts/a/a.jsonl", rows)
    bubbles = {"a:1": {"type": 1}, "b:1": {"type": 1}, "b:2": {"type": 2, "tokenCount": {"inputTokens": 5}}}
    inserts = [("INSERT INTO cursorDiskKV VALUES (?, ?)", (f"bubbleId:{k}", json.dumps(v))) for k, v in bubbles.items()]
    database(logs, ".config/Cursor/User/globalStorage/state.vscdb", "CREATE TABLE cursorDiskKV (key, value)", inserts)
    assert logs.collect()["cursor"].errors == []
    assert logs.totals() == (2, 2, 5, 0, 1, 0, 0)


def test_a_cursor_conversation_that_gains_a_transcript_gains_its_tools_and_later_turns(logs):
    bubbles = {"a:1": {"type": 1}, "a:2": {"type": 2, "tokenCount": {"inputTokens": 5}}}
    inserts = [("INSERT INTO cursorDiskKV VALUES (?, ?)", (f"bubbleId:{k}", json.dumps(v))) for k, v in bubbles.items()]
    database(logs, ".config/Cursor/User/globalStorage/state.vscdb", "CREATE TABLE cursorDiskKV (key, value)", inserts)
    logs.collect()
    turn = [
        {"role": "user", "message": {"content": [{"type": "text", "text": "Hi"}]}},
        {"role": "assistant", "message": {"content": [{"type": "tool_use", "name": "Shell", "input": {}}]}},
    ]
    for project, turns in (("shop", 1), ("shop", 2), ("moved", 3)):
        logs.write(f".cursor/projects/{project}/agent-transcripts/a/a.jsonl", turn * turns)
        logs.collect()
        assert logs.totals() == (turns, turns, 5, 0, turns, 0, 0)


@pytest.mark.parametrize("order", ["database, transcript", "transcript, database", "database transcript"])
@pytest.mark.parametrize("transcript_has_tokens", [True, False])
def test_a_qoder_call_in_its_database_and_a_transcript_counts_once(logs, order, transcript_has_tokens):
    rows = claude_session()
    for row in rows if not transcript_has_tokens else ():
        row.get("message", {}).pop("usage", None)
    insert = "INSERT INTO chat_message VALUES (?, 's1', 'r', 1772359200000, ?)"
    inserts = [(insert, (out, json.dumps({"prompt_tokens": 100, "completion_tokens": out}))) for out in (30, 7, 1)]
    for sources in order.split(","):
        if "transcript" in sources:
            logs.write(".qoder/projects/shop/s1.jsonl", rows)
        if "database" in sources:
            table = "CREATE TABLE chat_message (id, session_id, request_id, gmt_create, token_info)"
            database(logs, ".config/Qoder/SharedClientCache/cache/db/local.db", table, inserts)
        logs.collect()
    assert logs.totals() == (1, 3, 300, 38, 2, 2, 1)
    assert sum("gen_ai.output.messages" in event for event in logs.events()) == 2


def test_qoder_gives_transcripts_and_tokens_that_are_filled_in_later(logs):
    name, tokens = ".config/Qoder/SharedClientCache/cache/db/local.db", '{"prompt_tokens": 50, "completion_tokens": 5}'
    table = "CREATE TABLE chat_message (id, session_id, request_id, gmt_create, token_info)"
    insert = "INSERT INTO chat_message VALUES (?, 'ide', 'r', 1772359200000, ?)"
    database(logs, name, table, [(insert, row) for row in (("a", tokens), ("b", ""), ("c", "{"))])
    logs.write(".qoder/projects/shop/s1.jsonl", claude_session())
    assert logs.collect(logs.root)["qoder"].unknown == 1
    database(logs, name, "", [("UPDATE chat_message SET token_info = ? WHERE id = 'b'", (tokens,))])
    tally = logs.collect()["qoder"]
    assert (tally.events, tally.unknown) == (2, 0)
    assert logs.totals() == (1, 4, 300, 47, 2, 2, 1)


def test_a_growing_swe_agent_trajectory_counts_its_tokens_once(logs):
    step = {"action": "edit 1:1", "observation": "ok", "thought": "So.", "state": '{"working_dir": "/shop"}'}
    history = [{"role": "user", "content": "Demo", "is_demo": True}, {"role": "user", "content": "Task"}]
    for steps, ending in ((1, {}), (2, {"exit_status": "submitted", "submission": DIFF})):
        info = {"model_stats": {"tokens_sent": 100 * steps, "tokens_received": steps}} | ending
        logs.collect(logs.write("runs/task.traj", {"trajectory": [step] * steps, "history": history, "info": info}))
    assert logs.totals() == (1, 2, 200, 2, 2, 2, 0)
    first, *_, last = logs.events()
    assert (first["gen_ai.input.messages_delta"][0]["parts"][0]["content"], last["heal.edits"]) == ("Task", HELLO)


def test_each_run_that_overwrites_mini_swe_agents_file_is_a_session(logs):
    for second in (1772359200.5, 1772359900):
        response = {"model": "gpt-5", "usage": {"prompt_tokens": 40, "completion_tokens": 4}}
        extra = {"actions": [{"command": "ls"}], "response": response, "cost": 0.5, "timestamp": second}
        messages = [
            {"role": "user", "content": "Task"},
            {"role": "assistant", "content": None, "extra": extra},
            {"role": "tool", "content": "", "extra": {"returncode": 1}},
            {"role": "exit", "extra": {"exit_status": "LimitsExceeded"}},
        ]
        logs.write(".config/mini-swe-agent/last_mini_run.traj.json", {"messages": messages})
        logs.collect()
    assert logs.totals() == (2, 2, 80, 8, 2, 2, 4)


def test_openhands_v0_counts_a_response_once_in_an_export_or_a_batch(logs):
    response = {"id": "r", "usage": {"prompt_tokens": 70, "completion_tokens": 7}}
    shared = {"source": "agent", "timestamp": at(1), "tool_call_metadata": {"model_response": response}}
    edit = {"path": "a.py", "old_content": "x\ny\n", "new_content": "x\nhello\n"}
    events = [
        {"id": 0, "source": "user", "timestamp": at(0), "action": "message", "args": {"content": "Task"}},
        *({"id": number, "action": "edit", "args": {}} | shared for number in (1, 2)),
        {"id": 3, "observation": "edit", "cause": 1, "extras": edit} | shared,
    ]
    logs.write("out/export.json", events)
    logs.write("out/output.jsonl", [{"instance_id": "task", "history": events}])
    assert logs.collect(logs.root)["openhands"].files == 2
    assert logs.totals() == (1, 1, 70, 7, 2, 1, 0)
    assert [event["heal.edits"] for event in logs.events() if "heal.edits" in event] == [HELLO]


def test_openhands_v1_takes_only_the_usage_from_its_base_state(logs):
    call = {"source": "agent", "tool_name": "terminal", "tool_call_id": "c"}
    events = {
        99999: {"kind": "ActionEvent", "llm_response_id": "r"},
        100000: {"kind": "ObservationEvent", "observation": {"is_error": True}},
    }
    for number, event in events.items():
        logs.write(f".openhands/conversations/one/events/event-{number}-a.json", {"id": number} | call | event)
    usages = [{"response_id": key, "prompt_tokens": 5, "cache_read_tokens": 20} for key in ("r", "condenser")]
    state = {"stats": {"usage_to_metrics": {"default": {"token_usages": usages}}}, "secret_registry": "hunter2"}
    logs.write(".openhands/conversations/one/base_state.json", state)
    logs.collect()
    assert logs.totals() == (0, 2, 50, 0, 1, 1, 1)
    assert logs.collect(logs.root)["openhands"].files == 0
    assert b"hunter2" not in logs.kept_bytes()


def test_edits_become_agent_trace_records(logs):
    patch = "*** Begin Patch\n*** Add File: new.py\n+hello\n*** Update File: old.py\n@@\n+x\n*** End Patch"
    rows = [
        codex_row(20, "response_item", type="custom_tool_call", name="apply_patch", call_id="p", input=patch),
        codex_row(21, "response_item", type="custom_tool_call_output", call_id="p", output="Success."),
    ]
    logs.write(".codex/sessions/a.jsonl", codex_session("a", 0) + rows)
    logs.write(".claude/projects/shop/s1.jsonl", claude_session())
    logs.collect()
    claude, codex = trace_records(Store(logs.home), ["claude-code", "codex"])
    contributor = {"type": "ai", "model_id": "anthropic/claude-sonnet-4-5"}
    ranges = [{"start_line": 5, "end_line": 6, "content_hash": "murmur3:3e92669c"}]
    assert claude["files"] == [{"path": "cart.py", "conversations": [{"contributor": contributor, "ranges": ranges}]}]
    assert {file["path"]: len(file["conversations"][0]["ranges"]) for file in codex["files"]} == {
        "new.py": 1,
        "old.py": 0,
    }

"""Small logs in other agents' formats, and what the store makes of them."""

import json

from heal_observe.collect.collector import collect
from heal_observe.collect.declarations import load_agents
from heal_observe.store import Store

TOKEN = "ghp_" + "Fake00" * 6


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def at(second):
    return f"2026-03-01T10:{second // 60 % 60:02}:{second % 60:02}.000Z"


def claude_row(kind, second, message, session="s1", **more):
    row = {"type": kind, "uuid": f"u{second}", "sessionId": session, "timestamp": at(second), "cwd": "/shop"}
    return row | {"message": message} | more


def claude_reply(second, key, output, block, **more):
    usage = {"input_tokens": 1, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 9}
    message = {"id": key, "model": "claude-sonnet-4-5", "usage": usage | {"output_tokens": output}, "content": [block]}
    return claude_row("assistant", second, message, **more)


def claude_session(session="s1"):
    """Two model calls of 100 tokens in and 37 out in all, and two tool calls, of which one fails."""
    hunk = {"newStart": 4, "lines": [" def f():", "-    pass", "+a = 1", "+b = 2"]}
    edited = {"filePath": "/shop/cart.py", "structuredPatch": [hunk]}
    rows = [
        claude_row("user", 0, {"content": "<command-name>/clear</command-name>"}),
        claude_row("user", 1, {"content": f"Mend the cart \u2028 with {TOKEN}"}),
        claude_reply(2, "m1", 3, {"type": "text", "text": f"Using {TOKEN}"}),
        claude_reply(3, "m1", 3, {"type": "tool_use", "id": "t1", "name": "Edit", "input": {"file_path": "cart.py"}}),
        claude_row("user", 5, {"content": [{"type": "tool_result", "tool_use_id": "t1"}]}, toolUseResult=edited),
        claude_reply(6, "m1", 30, {"type": "tool_use", "id": "t2", "name": "Bash", "input": {"command": "ls"}}),
        {"type": "progress", "data": {"message": claude_reply(7, "nested", 500, {"type": "text", "text": "x"})}},
        claude_row("user", 8, {"content": [{"type": "tool_result", "tool_use_id": "t2", "is_error": True}]}),
        claude_row("assistant", 9, {"id": "local", "model": "<synthetic>", "content": "No response requested."}),
        claude_reply(10, "m2", 7, {"type": "text", "text": "Done."}),
    ]
    return [row | {"sessionId": session} for row in rows]


def codex_row(second, kind, **payload):
    return {"timestamp": at(second), "type": kind, "payload": payload}


def codex_session(session, calls, start=0, **meta):
    """Each call takes 100 tokens and gives 10, and its count is written twice."""
    rows = [
        codex_row(start, "session_meta", id=session, cwd="/shop", **meta),
        codex_row(start, "turn_context", model="gpt-5", cwd="/shop"),
        codex_row(start, "event_msg", type="token_count", info=None),
    ]
    last = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 10}
    for call in range(calls):
        info = {"last_token_usage": last, "total_token_usage": {key: n * (call + 1) for key, n in last.items()}}
        second, output = start + call, f"Exit code: {call % 2}\nOutput:"
        rows += [
            codex_row(second, "event_msg", type="user_message", message=f"Step {call}"),
            codex_row(second, "response_item", type="function_call", name="sh", call_id=f"c{call}", arguments="{}"),
            codex_row(second, "event_msg", type="token_count", info=info),
            codex_row(second, "response_item", type="function_call_output", call_id=f"c{call}", output=output),
            codex_row(second, "event_msg", type="token_count", info=info),
        ]
    return rows


class Logs:
    """A user's home folder with agents' logs in it, and a home for heal."""

    def __init__(self, scratch, monkeypatch):
        self.root, self.home = scratch / "user", scratch / "heal"
        self.root.mkdir()
        for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "MSWEA_GLOBAL_CONFIG_DIR", "OPENHANDS_CONVERSATIONS_DIR"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HOME", str(self.root))
        monkeypatch.setenv("XDG_CONFIG_HOME", str(self.root / ".config"))
        monkeypatch.setenv("HEAL_HOME", str(self.home))

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            content = lines(content) if ".jsonl" in name else json.dumps(content).encode()
        path.write_bytes(content)
        return path

    def collect(self, *places, agents=()):
        return collect(self.home, load_agents(agents), places)

    def events(self):
        with Store(self.home).connect() as db:
            rows = db.execute('SELECT to_json(log) FROM log ORDER BY time_unix_nano, "event.id"').fetchall()
        return [{key: value for key, value in json.loads(row).items() if value is not None} for (row,) in rows]

    def totals(self):
        """Prompts, model calls, tokens in and out, tool calls, tool results, errors."""
        events = self.events()
        names = [event["event.name"] for event in events]
        return (
            sum("gen_ai.turn.start" in event for event in events),
            names.count("llm.response"),
            *(sum(event.get(f"gen_ai.usage.{side}_tokens", 0) for event in events) for side in ("input", "output")),
            names.count("tool.call"),
            names.count("tool.result"),
            sum("error.type" in event for event in events),
        )

    def kept_bytes(self):
        """Everything that heal keeps, with the log's compression undone."""
        files = [path for path in self.home.rglob("*") if path.is_file()]
        return json.dumps(self.events()).encode() + b"".join(path.read_bytes() for path in files)


def lasting_logs():
    """The logs of which the stores in tests/stored hold the first rows, and how many: each ends within a model call."""
    search = codex_row(9, "response_item", type="web_search_call", status="completed", action={"query": "é"})
    codex = codex_session("a", 3)
    return {
        ".claude/projects/shop/s1.jsonl": (claude_session(), 4),
        ".codex/sessions/a.jsonl": ([*codex[:5], search, *codex[5:]], 11),
    }

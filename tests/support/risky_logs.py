"""Sessions in several agents' formats, made from steps of (tool, arguments, result). Nothing in them is run."""

import json
from hashlib import sha256

from support.agent_logs import at, claude_reply, claude_row, codex_row


class Refused(str):
    """The result of a call that was not allowed."""


def call_events(session, steps, start=10**18, **common):
    for number, (tool, arguments, result) in enumerate(steps):
        key, time = f"{sha256(session.encode()).hexdigest()[:12]}-{start}-{number}", start + number * 10**9
        event = {"gen_ai.session.id": session, "gen_ai.agent.type": "acme", "workspace.path": "/work/shop", **common}
        event |= {"gen_ai.tool.name": tool, "gen_ai.tool.call.id": key}
        call = {"event.id": f"{key}-call", "event.name": "tool.call", "gen_ai.tool.call.arguments": arguments}
        answer = {"event.id": f"{key}-result", "event.name": "tool.result", "gen_ai.tool.call.result": result}
        yield event | call | {"time_unix_nano": time}
        yield event | answer | {"time_unix_nano": time + 1, "error.type": "x" if isinstance(result, Refused) else None}


def claude_code(steps, session="s1", start=0, **more):
    rows = []
    for number, (tool, arguments, result) in enumerate(steps, start):
        key = f"{session}-{number}"
        call = {"type": "tool_use", "id": key, "name": tool, "input": arguments}
        answer = {"type": "tool_result", "tool_use_id": key, "content": result, "is_error": isinstance(result, Refused)}
        rows += claude_reply(2 * number, key, 1, call), claude_row("user", 2 * number + 1, {"content": [answer]})
    return [row | {"sessionId": session, "uuid": session + row["uuid"], **more} for row in rows]


def codex(scripts):
    rows = [codex_row(0, "session_meta", id="c1", cwd="/shop")]
    for number, (script, result) in enumerate(scripts, 1):
        call = {"name": "shell", "arguments": json.dumps({"command": ["bash", "-lc", script]})}
        rows += [
            codex_row(2 * number, "response_item", type="function_call", call_id=f"c{number}", **call),
            codex_row(
                2 * number + 1, "response_item", type="function_call_output", call_id=f"c{number}", output=result
            ),
        ]
    return rows


def cursor(scripts):
    rows = [{"role": "user", "message": {"content": [{"type": "text", "text": "<user_query>Go</user_query>"}]}}]
    for script, result in scripts:
        call = {"type": "tool_use", "name": "Shell", "input": {"command": script}}
        rows.append({"role": "assistant", "message": {"content": [call, {"type": "tool_result", "content": result}]}})
    return rows


def swe_agent(scripts):
    return {"environment": "main", "trajectory": [{"action": s, "observation": result} for s, result in scripts]}


def mini_swe_agent(scripts):
    messages = [{"role": "user", "content": "Go"}]
    for script, result in scripts:
        messages.append({"role": "assistant", "content": "", "extra": {"actions": [{"command": script}]}})
        messages.append({"role": "user", "content": result, "extra": {"raw_output": result, "returncode": 0}})
    return {"trajectory_format": "mini-swe-agent-1.1", "messages": messages, "info": {}}


def openhands(scripts):
    events = []
    for number, (script, result) in enumerate(scripts):
        call, answer = ({"id": n, "timestamp": at(n), "source": "agent"} for n in (2 * number, 2 * number + 1))
        events.append(call | {"action": "run", "args": {"command": script}})
        events.append(answer | {"observation": "run", "cause": 2 * number, "content": result})
    return events

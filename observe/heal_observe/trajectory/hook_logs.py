"""Reads a log of Claude Code's hook payloads as messages. It has prompts and tools, but few replies and no tokens.

It is not collected: the session's transcript is, and each call would count twice.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from heal_observe.collect.scribe import MALFORMED
from heal_observe.store.columns import Row, parse_json


def hook_sessions(lines: Iterable[bytes]) -> Iterator[tuple[str, list[Row]] | None]:
    """Each session's id and messages, and None for each damaged line. Nothing, if the first line is no payload."""
    sessions = defaultdict[str, _Session](_Session)
    for line in lines:
        try:
            hook = parse_json(line)
            name = hook.get("hook_event_name") or hook["event"]  # As Claude Code sends it, or as fasthooks logs it.
            if not name[:1].isupper():
                raise ValueError("Cursor's hooks have a converter")
            sessions[hook["session_id"].strip()].add(name, hook)
        except MALFORMED:
            if not sessions:
                return
            yield None
    yield from ((name, session.messages) for name, session in sessions.items() if session.messages)


class _Session:
    def __init__(self) -> None:
        self.messages = list[Row]()
        self._waiting = set[str]()

    def add(self, name: str, hook: Row) -> None:
        if name == "UserPromptSubmit":
            self.messages.append({"role": "user", "content": hook["prompt"]})
        elif name == "Stop":
            self.messages.append({"role": "assistant", "content": hook.get("last_assistant_message")})
        elif name in ("PreToolUse", "PostToolUse", "PostToolUseFailure"):
            call: Row = {"type": "tool_use", "name": hook["tool_name"], "input": hook.get("tool_input")}
            key = hook.get("tool_use_id") or orjson.dumps(call).decode()
            if name == "PreToolUse" or key not in self._waiting:  # Many log only the hook that follows a call.
                self.messages.append({"role": "assistant", "content": [call | {"id": key}]})
                self._waiting.add(key)
            if name != "PreToolUse":
                self._waiting.remove(key)
                output, failed = _shown(hook.get("tool_response") or hook.get("error")), name == "PostToolUseFailure"
                result = {"type": "tool_result", "tool_use_id": key, "content": output, "is_error": failed}
                self.messages.append({"role": "user", "content": [result]})


def _shown(response: Any) -> Any:
    match response:
        case {"stdout": str() as out, "stderr": str() as error}:
            return f"{out}\n{error}".strip()
        case {"file": {"content": str() as text}}:
            return text
        case _:
            return response

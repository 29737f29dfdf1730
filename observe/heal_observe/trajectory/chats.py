"""Long-Insight's input: a line for each trajectory, whose `messages` have a role and content. Each is one turn."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from heal_observe.collect.scribe import MALFORMED
from heal_observe.store.columns import Row, parse_json
from heal_observe.trajectory.phrases import phrase
from heal_observe.trajectory.secrecy import Veil
from heal_observe.trajectory.stored import chosen, listed
from heal_observe.trajectory.turns import Call, Role, Trajectory, TrajectoryError, Turn, as_text

_ROLES = {"assistant": Role.ASSISTANT, "system": Role.SYSTEM, "developer": Role.SYSTEM, "tool": Role.TOOL}
_FENCED = re.compile(r"```(?:mswea_bash_command|bash|sh)[ \t]*\r?\n(.*?)\r?\n```\s*\Z", re.DOTALL)
_FUNCTION = re.compile(r"<function=([\w.-]+)>(.*?)(?:</function>|\Z)", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=(\w+)>(.*?)(?:</parameter>|\Z)", re.DOTALL)


def load_chat(path: Path, session: str | None, veil: Veil) -> Trajectory | None:
    """None if the file is of another kind."""
    starts, damaged = dict[str, int](), 0
    chat: Row = {}
    for start, line in _lines(path):
        if found := _chat(line):
            chat, name = found, veil.text(as_text(found.get("instance_id"))) or path.stem
            starts[f"{name}#{len(starts) + 1}" if name in starts else name] = start
        elif not starts:
            return None
        else:
            damaged += 1
    if not starts:
        return None
    names = list(reversed(starts))
    if (name := chosen(names, session) if session else names[0]) != names[0]:
        chat = _chat(next(_lines(path, starts[name]))[1]) or {}
    trajectory = Trajectory(name, "long-insight", _turns(chat["messages"], path, veil))
    if len(names) > 1 and not session:
        trajectory.notes.append(phrase("note.several", n=len(names), sessions=listed(names)))
    if damaged:
        trajectory.notes.append(phrase("note.skipped", n=damaged))
    return trajectory


def _lines(path: Path, start: int = 0) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as file:
        file.seek(start)
        for line in file:
            if line.removeprefix(b"\xef\xbb\xbf").strip():
                yield start, line
            start += len(line)


def _chat(line: bytes) -> Row | None:
    """mini-swe-agent's and OpenHands' own files may have `messages` too."""
    with suppress(*MALFORMED):
        if b'"messages"' in line and isinstance((row := parse_json(line))["messages"], list):
            return None if {"trajectory_format", "history", "info"} & row.keys() else row
    return None


def _turns(messages: list[Row], path: Path, veil: Veil) -> list[Turn]:
    if not messages:
        raise TrajectoryError(f"{path} has no messages")
    turns, waiting = list[Turn](), dict[object, Call]()
    messages.reverse()
    while messages:  # Emptied on the way, so that its text is not held twice.
        try:
            turns.append(_turn(veil.parse(orjson.dumps(messages.pop())), waiting))
        except MALFORMED:
            raise TrajectoryError(f"{path}: message {len(turns) + 1} needs a role, and text or blocks") from None
    return turns


def _turn(message: Row, waiting: dict[object, Call]) -> Turn:
    """Blocks are Anthropic's, `tool_calls` OpenAI's. A call that is written in the text waits under no id."""
    turn, content = Turn(_ROLES.get(message["role"].strip().lower(), Role.USER)), message.get("content") or ""
    blocks: list[Row] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    turn.text = as_text([block for block in blocks if block["type"] == "text"] or None)
    thoughts = (block.get("thinking") for block in blocks if block["type"] == "thinking")
    turn.reasoning = "\n".join(map(as_text, filter(None, (message.get("reasoning_content"), *thoughts))))
    if turn.role is Role.ASSISTANT:
        waiting.pop(None, None)
        calls = list(_calls(message, blocks)) or list(_written_calls(turn.text))
        turn.calls = tuple(call for _, call in calls)
        waiting.update(calls)
        return turn
    results = [block for block in blocks if block["type"] == "tool_result"]
    if not results and (turn.role is Role.TOOL or (turn.role is Role.USER and None in waiting)):
        results, turn.text = [{"tool_use_id": message.get("tool_call_id"), "content": turn.text}], ""
    for result in results:
        call = waiting.pop(result.get("tool_use_id"), None) or Call("", None)
        call.output, call.failed = as_text(result.get("content")), bool(result.get("is_error"))
        turn.role, turn.answers = Role.TOOL, (*turn.answers, call)
    return turn


def _calls(message: Row, blocks: list[Row]) -> Iterator[tuple[object, Call]]:
    for block in blocks:
        if block["type"] == "tool_use":
            yield block.get("id"), Call(as_text(block["name"]), block.get("input"))
    for call in message.get("tool_calls") or ():
        arguments: Any = call["function"].get("arguments")
        with suppress(ValueError, TypeError):
            arguments = parse_json(arguments)
        yield call.get("id"), Call(as_text(call["function"]["name"]), arguments)


def _written_calls(text: str) -> Iterator[tuple[object, Call]]:
    if function := _FUNCTION.search(text):
        yield None, Call(function[1], {name: value.strip("\n") for name, value in _PARAMETER.findall(function[2])})
    elif text.rstrip().endswith("```") and (fenced := _FENCED.search(text, max(text.rstrip()[:-3].rfind("```"), 0))):
        yield None, Call("bash", {"command": fenced[1]})

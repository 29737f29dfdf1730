"""Logs that are not collected, whose messages have a role and content: Long-Insight's input, and logs of hooks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from heal_observe.collect.scribe import MALFORMED
from heal_observe.store import Store
from heal_observe.store.columns import Row, parse_json
from heal_observe.trajectory.hook_logs import hook_sessions
from heal_observe.trajectory.phrases import phrase
from heal_observe.trajectory.secrecy import Veil
from heal_observe.trajectory.stored import chosen, listed
from heal_observe.trajectory.turns import Call, Role, Trajectory, TrajectoryError, Turn, as_text

_BOM, _HEAD = b"\xef\xbb\xbf", 1 << 16
_INDENTED = re.compile(rb'(?s)(?:%b)?\s*\{\s*\n.*"instance_id"' % _BOM)  # One trajectory, as `jq` prints it.
_ROLES = {"assistant": Role.ASSISTANT, "system": Role.SYSTEM, "developer": Role.SYSTEM, "tool": Role.TOOL}
_FENCED = re.compile(r"```(?:mswea_bash_command|bash|sh)[ \t]*\r?\n(.*?)\r?\n```\s*\Z", re.DOTALL)
_FUNCTION = re.compile(r"<function=([\w.-]+)>(.*?)(?:</function>|\Z)", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=(\w+)>(.*?)(?:</parameter>|\Z)", re.DOTALL)


class _Chat(NamedTuple):
    name: str
    agent: str
    messages: list[Row]


def load_chat(path: Path, session: str | None, veil: Veil) -> Trajectory | None:
    """None if the file is of another kind."""
    names, damaged, kept = list[str](), 0, None
    for chat in _chats(path, veil):
        if not chat:
            damaged += 1
            continue
        names.append(chat.name)
        if chat.name.startswith(session or "") and not (kept and kept.name == session):
            kept = chat
    names.reverse()
    if session and names:
        chosen(names, session)  # Refuses a name that fits none, or several.
    if not kept:
        return None
    trajectory = Trajectory(kept.name, kept.agent, _turns(kept.messages, path, veil))
    if len(names) > 1 and not session:
        trajectory.notes.append(phrase("note.several", n=len(names), sessions=listed(names)))
    if damaged:
        trajectory.notes.append(phrase("note.skipped", n=damaged))
    return trajectory


def store_chats(path: Path, store: Store, veil: Veil) -> int | None:
    """Returns how many lines were damaged, or None if the file is of another kind."""
    chats, first = _chats(path, veil), path.stat().st_mtime_ns  # Messages have no times.
    tally = Counter[bool]()

    def events() -> Iterator[Row]:
        for chat in chats:
            tally[chat is None] += 1
            if chat and chat.messages:
                about = {"gen_ai.session.id": chat.name, "gen_ai.agent.type": chat.agent}
                for n, event in enumerate(_events(_turns(chat.messages, path, veil))):
                    yield about | {"event.id": f"{chat.name}:{n}", "time_unix_nano": first + n} | event

    store.append(events())
    return tally[True] if tally[False] else None


def _events(turns: list[Turn]) -> Iterator[Row]:
    numbers = defaultdict[Call, str](lambda: str(len(numbers)))
    for turn in turns:
        if text := f"{turn.reasoning}\n{turn.text}".strip():
            said = [{"role": turn.role.value, "parts": [{"type": "text", "content": text}]}]
            yield {"event.name": "other", "gen_ai.input.messages_delta": said}
        for call in (*turn.calls, *turn.answers):
            tool = {"gen_ai.tool.name": call.name, "gen_ai.tool.call.id": numbers[call]}
            if turn.calls:
                yield tool | {"event.name": "tool.call", "gen_ai.tool.call.arguments": call.named}
            else:
                error = "tool_error" if call.failed else None
                yield tool | {"event.name": "tool.result", "gen_ai.tool.call.result": call.output, "error.type": error}


def _chats(path: Path, veil: Veil) -> Iterator[_Chat | None]:
    """None for a damaged line. Nothing, if the first line is of another kind."""
    names = set[str]()
    for line in _lines(path):
        if chat := _chat(line):
            name = veil.text(as_text(chat.get("instance_id"))) or path.stem
            names.add(name := f"{name}#{len(names) + 1}" if name in names else name)
            yield _Chat(name, "long-insight", chat["messages"])
        elif names:
            yield None
        else:
            for found in hook_sessions(_lines(path)):
                yield found and _Chat(veil.text(found[0]), "claude-code", found[1])
            return


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        is_indented = _INDENTED.match(file.read(_HEAD))
        file.seek(0)
        yield from (line for line in ([file.read()] if is_indented else file) if line.removeprefix(_BOM).strip())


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

"""Codex's rollouts. A model call ends at a `token_count` whose total has moved; a fork first replays its parent."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.json import encode

from heal_observe.collect import edits
from heal_observe.collect.converters import codex_rows as rows
from heal_observe.collect.converters.claude_code import text_of
from heal_observe.collect.converters.codex_forks import is_replayed
from heal_observe.collect.converters.codex_rows import Record
from heal_observe.collect.scribe import MALFORMED, Scribe, Time, nanoseconds
from heal_observe.collect.sources import fingerprint
from heal_observe.store.columns import Row, parse_json

_EXIT_CODE = re.compile(r'(?m)^(?:Exit code:|Process exited with code) (-?\d+)|"metadata": ?\{"exit_code": ?(-?\d+)')


def convert(lines: list[bytes], scribe: Scribe) -> None:
    records, thread = rows.parsed(lines), scribe.thread
    if len(records) < len(lines):
        scribe.unknown += sum(not line.isspace() for line in lines) - len(records)
    for row in records:
        payload = row.payload
        try:
            if not thread.session:  # A later `session_meta` is the parent's.
                _begin(row.whole_payload() if isinstance(payload, rows.Meta) else {}, scribe)
                thread = scribe.thread
            if (act := _ACTS[type(payload)]) and not ("parent" in thread.notes and _skips(payload, scribe)):
                act(payload, row, scribe)
        except MALFORMED:
            thread = scribe.thread
            scribe.unknown += 1


def _skips(payload: rows.Payload, scribe: Scribe) -> bool:
    """A replayed context or count still says where the fork starts from."""
    return not isinstance(payload, rows.Context | rows.TokenCount) and is_replayed(payload, scribe)


def _begin(meta: Row, scribe: Scribe) -> None:
    spawner = branch = None
    with suppress(KeyError, TypeError):
        spawner = meta["source"]["subagent"]["thread_spawn"]["parent_thread_id"]
    own = meta.get("id") or scribe.source.name[-36:]
    scribe.session(spawner or own, own if spawner else None)
    scribe.thread.notes |= {"own": own, "bare": "cwd" not in meta and "instructions" in meta}
    with suppress(KeyError, TypeError):
        branch = meta["git"]["branch"]
    scribe.describe({"workspace.path": meta.get("cwd"), "git.branch": branch})
    scribe.describe({"gen_ai.provider.name": meta.get("model_provider")})
    if parent := meta.get("forked_from_id") or spawner:
        scribe.thread.notes["parent"] = str(parent)


def _context(context: rows.Context, _: Record, scribe: Scribe) -> None:
    thread = scribe.thread
    thread.model = context.model or thread.model
    if context.cwd != thread.common.get("workspace.path"):
        scribe.describe({"workspace.path": context.cwd})


def _count(count: rows.TokenCount, row: Record, scribe: Scribe) -> None:
    notes, info = scribe.thread.notes, count.info
    if info is None or info.total_token_usage is None:
        return
    if (total := info.total_token_usage.numbers()) == (before := notes.get("total")):
        return
    notes["total"] = total
    if "parent" in notes:
        if is_replayed(count, scribe):
            scribe.close_reply()
            scribe.thread.step = 0
            return
        del notes["parent"]
    if info.last_token_usage is None or not any(usage := info.last_token_usage.numbers()):
        usage = _growth(before or [0] * len(total), total)
    # As Python prints the two lists, in a third of the time.
    counts = (encode(total) + b":" + encode(usage)).decode().replace(",", ", ")
    scribe.name_reply(f"{notes['own']}:{counts}", None if scribe.thread.reply else nanoseconds(row.timestamp))
    scribe.usage(*usage)
    scribe.close_reply()


def _growth(before: list[int], total: list[int]) -> list[int]:
    return [max(now - then, 0) for now, then in zip(total, before, strict=True)]


def _call(call: rows.Call, row: Record, scribe: Scribe) -> None:
    time = _reply(row, scribe)
    key = call.call_id or f"{scribe.thread.notes['own']}:{time}:{fingerprint(row.whole_payload())}"
    name, arguments = call.name or call.kind.removesuffix("_call"), _arguments(call)
    made = edits.in_codex_patch(arguments) if name == "apply_patch" and isinstance(arguments, str) else ()
    scribe.call(key, time, name, arguments, made)


def _output(result: rows.Output, row: Record, scribe: Scribe) -> None:
    output = text_of(result.output)
    scribe.result(result.call_id, nanoseconds(row.timestamp), output, isinstance(output, str) and _failed(output))
    if scribe.thread.notes["bare"]:
        scribe.close_reply()


def _reasoning(reasoning: rows.Reasoning, row: Record, scribe: Scribe) -> None:
    _reply(row, scribe)
    scribe.say(text_of(reasoning.summary), "reasoning")


def _message(message: rows.Message, row: Record, scribe: Scribe) -> None:
    notes = scribe.thread.notes
    if message.role == "assistant":
        _reply(row, scribe)
        scribe.say(text_of(message.content))
    elif message.role == "user" and notes["bare"] and not (text := text_of(message.content)).startswith("<"):
        scribe.prompt(f"{notes['own']}:t{scribe.thread.turn}", nanoseconds(row.timestamp), text)


def _prompt(prompt: rows.Prompt, row: Record, scribe: Scribe) -> None:
    if prompt.message is None:
        raise ValueError("a prompt lacks its text")
    time = nanoseconds(row.timestamp)
    scribe.prompt(f"{scribe.thread.notes['own']}:{time}:{fingerprint(prompt.message)}", time, prompt.message)


def _end(end: rows.End, row: Record, scribe: Scribe) -> None:
    time = nanoseconds(row.timestamp)
    scribe.end_turn(f"{scribe.thread.notes['own']}:{time}", time, "cancelled" if end.kind == "turn_aborted" else None)


def _unknown(_: rows.Unknown, __: Record, scribe: Scribe) -> None:
    scribe.unknown += 1


def _reply(row: Record, scribe: Scribe) -> Time:
    """The oldest logs have no `token_count` to name a call by."""
    thread, time = scribe.thread, nanoseconds(row.timestamp)
    key = f"{thread.notes['own']}:t{thread.turn}:s{thread.step + (not thread.reply)}" if thread.notes["bare"] else None
    scribe.reply(key, time)
    return time


def _failed(output: str) -> bool:
    head, end = output[:200], output[-100:]
    code = ("code" in head and _EXIT_CODE.search(head)) or (
        "code" in end and _EXIT_CODE.search(output, len(output) - len(end))
    )
    return (code[1] or code[2]) != "0" if code else head.startswith("apply_patch verification failed")


def _arguments(call: rows.Call) -> Any:
    if isinstance(arguments := call.arguments, str) and arguments.startswith("{"):
        try:
            return parse_json(arguments)
        except ValueError:
            return arguments
    return arguments or call.input or call.action


_BY_SHAPE: dict[type, Callable[[Any, Record, Scribe], None]] = {
    rows.Unknown: _unknown,
    rows.Context: _context,
    rows.TokenCount: _count,
    rows.Call: _call,
    rows.Output: _output,
    rows.Reasoning: _reasoning,
    rows.Message: _message,
    rows.Prompt: _prompt,
    rows.End: _end,
}
_ACTS = _BY_SHAPE | {shape: _BY_SHAPE.get(shape.__base__) for shape in rows.SHAPES.values()}
"""For the class of each kind of row. None where it tells nothing."""

"""Codex's rollouts. A model call ends at a `token_count` whose total has moved; a fork first replays its parent."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, cast

from msgspec.json import encode
from msgspec.structs import astuple

from heal_observe.collect import edits
from heal_observe.collect.converters import codex_rows as rows
from heal_observe.collect.converters.claude_code import text_of
from heal_observe.collect.converters.codex_forks import is_replayed
from heal_observe.collect.converters.codex_rows import Record
from heal_observe.collect.scribe import MALFORMED, Scribe, Time, nanoseconds
from heal_observe.collect.sources import fingerprint
from heal_observe.store.columns import Row, parse_json

_Line = tuple[Record[rows.Payload], bytes]
_NEVER_SKIPPED = (rows.Context, rows.TokenCount, rows.Damaged)
"""Even a replayed context or count says where a fork starts from."""
_EXIT_CODE = re.compile(r'(?m)^(?:Exit code:|Process exited with code) (-?\d+)|"metadata": ?\{"exit_code": ?(-?\d+)')


def convert(lines: list[bytes], scribe: Scribe) -> None:
    records: Iterable[_Line] = zip(rows.parsed(lines), lines, strict=True)
    if _is_opening(scribe):
        records = chain(_opening(records, scribe), records)
    for row, line in records:
        if act := _ACTS[type(row.payload)]:
            try:
                act(row, line, scribe)
            except MALFORMED:
                scribe.unknown += 1


def _is_opening(scribe: Scribe) -> bool:
    return not scribe.thread.session or "parent" in scribe.thread.notes


def _opening(records: Iterable[_Line], scribe: Scribe) -> Iterator[_Line]:
    """The first row names the session. A fork's are then left out while they replay its parent."""
    for row, line in records:
        payload = row.payload
        try:
            if not scribe.thread.session and not isinstance(payload, rows.Damaged):
                _begin(rows.whole_payload(line) if isinstance(payload, rows.Meta) else {}, scribe)
            may_replay = "parent" in scribe.thread.notes and not isinstance(payload, _NEVER_SKIPPED)
            if may_replay and is_replayed(row.plain().payload, scribe):
                continue
        except MALFORMED:
            scribe.unknown += 1
            continue
        yield row, line
        if not _is_opening(scribe):
            return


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


def _context(row: Record[rows.Context], _: bytes, scribe: Scribe) -> None:
    thread, context = scribe.thread, row.payload
    thread.model = context.model or thread.model
    if context.cwd != thread.common.get("workspace.path"):
        scribe.describe({"workspace.path": context.cwd})


def _count(row: Record[rows.TokenCount], _: bytes, scribe: Scribe) -> None:
    notes, info = scribe.thread.notes, row.payload.info
    if info is None or info.total_token_usage is None:
        return
    if (total := [*astuple(info.total_token_usage)]) == (before := notes.get("total")):
        return
    notes["total"] = total
    if "parent" in notes:
        if is_replayed(row.payload, scribe):
            scribe.close_reply()
            scribe.thread.step = 0
            return
        del notes["parent"]
    if info.last_token_usage is None or not any(usage := astuple(info.last_token_usage)):
        usage = _growth(before or [0] * len(total), total)
    # As Python prints the two lists, in a third of the time.
    counts = (encode(total) + b":" + encode(usage)).decode().replace(",", ", ")
    scribe.name_reply(f"{notes['own']}:{counts}", None if scribe.thread.reply else nanoseconds(row.timestamp))
    scribe.usage(*usage)
    scribe.close_reply()


def _growth(before: list[int], total: list[int]) -> list[int]:
    return [max(now - then, 0) for now, then in zip(total, before, strict=True)]


def _call(row: Record[rows.Call], line: bytes, scribe: Scribe) -> None:
    call, time = row.payload, _reply(row, scribe)
    key = call.call_id or f"{scribe.thread.notes['own']}:{time}:{fingerprint(rows.whole_payload(line))}"
    name, arguments = call.name or call.kind.removesuffix("_call"), _arguments(call)
    made = edits.in_codex_patch(arguments) if name == "apply_patch" and isinstance(arguments, str) else ()
    scribe.call(key, time, name, arguments, made)


def _output(row: Record[rows.Output], _: bytes, scribe: Scribe) -> None:
    result = row.payload
    output = result.output if isinstance(result.output, str) else text_of(result.output)
    scribe.result(result.call_id, nanoseconds(row.timestamp), output, isinstance(output, str) and _failed(output))
    if scribe.thread.notes["bare"]:
        scribe.close_reply()


def _reasoning(row: Record[rows.Reasoning], _: bytes, scribe: Scribe) -> None:
    _reply(row, scribe)
    scribe.say(text_of(row.payload.summary), "reasoning")


def _message(row: Record[rows.Message], _: bytes, scribe: Scribe) -> None:
    message, notes = row.payload, scribe.thread.notes
    if message.role == "assistant":
        _reply(row, scribe)
        scribe.say(text_of(message.content))
    elif message.role == "user" and notes["bare"] and not (text := text_of(message.content)).startswith("<"):
        scribe.prompt(f"{notes['own']}:t{scribe.thread.turn}", nanoseconds(row.timestamp), text)


def _prompt(row: Record[rows.Prompt], _: bytes, scribe: Scribe) -> None:
    if (message := row.payload.message) is None:
        raise ValueError("a prompt lacks its text")
    time = nanoseconds(row.timestamp)
    scribe.prompt(f"{scribe.thread.notes['own']}:{time}:{fingerprint(message)}", time, message)


def _completed(row: Record[rows.Completed], line: bytes, scribe: Scribe) -> None:
    if (plain := row.plain()) is not row:
        _prompt(cast("Record[rows.Prompt]", plain), line, scribe)


def _end(row: Record[rows.End], _: bytes, scribe: Scribe) -> None:
    time, aborted = nanoseconds(row.timestamp), row.payload.kind == "turn_aborted"
    scribe.end_turn(f"{scribe.thread.notes['own']}:{time}", time, "cancelled" if aborted else None)


def _unknown(_: Record[rows.Payload], line: bytes, scribe: Scribe) -> None:
    scribe.unknown += not line.isspace()


def _reply(row: Record[rows.Payload], scribe: Scribe) -> Time:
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


_BY_SHAPE: dict[type, Callable[[Record[Any], bytes, Scribe], None]] = {
    rows.Unknown: _unknown,
    rows.Damaged: _unknown,
    rows.Completed: _completed,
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

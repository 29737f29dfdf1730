"""Claude Code's transcripts, and Qoder's, which have the same rows. One response spans several rows."""

from typing import Any, cast

import msgspec
from msgspec import Raw, Struct

from heal_observe.collect import edits
from heal_observe.collect.scribe import MALFORMED, Scribe, nanoseconds
from heal_observe.collect.shaped import Count, salvaged
from heal_observe.store.columns import Row, parse_json

_NO_ACTIVITY = frozenset(
    {"system", "progress", "attachment", "summary", "file-history-snapshot", "queue-operation", "permission-mode"}
    | {"mode", "last-prompt", "ai-title", "custom-title", "session_meta", "agent-name", "pr-link"}
)
_NOT_TYPED = ("<local-command-", "<command-", "<ide_", "<system-reminder>", "<task-notification>", "<bash-")
SYNTHETIC = "<synthetic>"
"""The model of a message that no model wrote."""
_INTERRUPTED = "[Request interrupted"
_FINISH_REASONS = {
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "stop_sequence": "stop",
    "refusal": "content_filter",
}


# Only these fields are parsed. Most of a transcript is in others.
class Block(Struct, gc=False):
    type: Any = None
    text: str | None = None
    thinking: str | None = None
    id: Any = None
    name: Any = None
    input: Any = None
    tool_use_id: Any = None
    content: Any = None
    is_error: Any = None


class Tokens(Struct, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: list[Block] | str | None = None
    stop_reason: str | None = None
    usage: Tokens | None = None


class Outcome(Struct, rename="camel", gc=False):
    type: Any = None
    file_path: Any = None
    content: Raw = Raw()
    structured_patch: Any = msgspec.UNSET


class Record(Struct, rename="camel", gc=False):
    type: str
    uuid: Any = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: Any = None
    cwd: Any = None
    git_branch: Any = None
    is_sidechain: Any = None
    is_meta: Any = None
    is_compact_summary: Any = None
    is_api_error_message: Any = None
    message: Message | str | None = None
    tool_use_result: Outcome | list[Raw] | str | float | bool | None = None


_decode = msgspec.json.Decoder(Record).decode
_NO_TOKENS = Tokens()


def parsed(line: bytes) -> Record:
    try:
        return _decode(line)
    except ValueError:
        return salvaged(parse_json(line), Record)


def convert(line: bytes, scribe: Scribe) -> None:
    tell(parsed(line), scribe)


def tell(row: Record, scribe: Scribe, key: str | None = None) -> None:
    """`key` names a model call, in place of its own id."""
    kind, message = row.type, row.message
    if kind != "assistant" and kind != "user":
        scribe.unknown += kind not in _NO_ACTIVITY
        return
    if not isinstance(message, Message):
        raise ValueError("a row lacks its message")
    child = row.agent_id or (scribe.source.name if row.is_sidechain else None)
    scribe.session(row.session_id or scribe.thread.session or scribe.source.name, child)
    common = scribe.thread.common
    if row.cwd != common.get("workspace.path") or (row.git_branch or None) != common.get("git.branch"):
        scribe.describe({"workspace.path": row.cwd, "git.branch": row.git_branch})
    content = message.content or ""
    blocks = [Block("text", content)] if isinstance(content, str) else content
    if kind == "user":
        _user(row, blocks, scribe)
    elif message.model != SYNTHETIC:
        _assistant(row, message, blocks, scribe, key)
    elif row.is_api_error_message:
        scribe.end_turn(row.uuid, nanoseconds(row.timestamp), "api_error")


def text_of(content: Any) -> Any:
    """The text of a tool's output. Pictures are left out."""
    if not isinstance(content, list):
        return content
    texts: list[str] = []
    for block in cast("list[Any]", content):
        try:
            texts.append(str(block.get("text") or f"[{block.get('type')}]"))
        except AttributeError:
            texts.append(str(block))
    return "\n".join(texts)


def _assistant(row: Record, message: Message, blocks: list[Block], scribe: Scribe, key: str | None) -> None:
    if not (own_id := message.id or row.uuid):
        raise ValueError("a response lacks its id")
    time = nanoseconds(row.timestamp)
    reply = scribe.reply(key or own_id, time, message.model)
    reply.id = own_id
    if (usage := message.usage) is not None and usage != _NO_TOKENS:
        read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
        scribe.usage((usage.input_tokens or 0) + read + written, usage.output_tokens or 0, read, written)
    if reason := message.stop_reason:
        reply.finish_reasons = [_FINISH_REASONS.get(reason) or reason]
        if reason == "end_turn":
            reply.ends_turn = True
    for block in blocks:
        kind = block.type
        if kind == "tool_use":
            scribe.call(block.id, time, block.name, block.input)
        elif kind == "text":
            scribe.say(block.text)
        elif kind == "thinking":
            scribe.say(block.thinking, "reasoning")


def _user(row: Record, blocks: list[Block], scribe: Scribe) -> None:
    time = nanoseconds(row.timestamp)
    typed: list[str] = []
    for block in blocks:
        if block.type == "tool_result":
            made = _edits(row.tool_use_result)
            scribe.result(block.tool_use_id, time, text_of(block.content), block.is_error, made)
        elif block.type == "text" and block.text and not block.text.lstrip().startswith(_NOT_TYPED):
            typed.append(block.text)
    if typed and not row.is_meta and not row.is_compact_summary:
        key = row.uuid or f"{scribe.thread.session}:{time}"
        if typed[0].startswith(_INTERRUPTED):
            scribe.end_turn(key, time, "cancelled")
        else:
            scribe.prompt(key, time, "\n".join(typed))


def _edits(outcome: object) -> list[Row]:
    if not isinstance(outcome, Outcome) or outcome.structured_patch is msgspec.UNSET or outcome.file_path is None:
        return []
    try:
        if outcome.type == "create":
            return [edits.written(outcome.file_path, [(1, edits.lines_of(parse_json(bytes(outcome.content))))])]
        hunks = outcome.structured_patch
        runs = (run for hunk in hunks for run in edits.added_in_hunk(hunk["newStart"], hunk["lines"]))
        return [edits.written(outcome.file_path, runs)]
    except MALFORMED:  # The result counts, even if its lines cannot be told.
        return []

"""What is parsed of each kind of Codex's rows. Most of a rollout is in other fields."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct, defstruct

from heal_observe.collect.converters.claude_code import text_of
from heal_observe.collect.scribe import MALFORMED
from heal_observe.collect.shaped import Count, salvaged
from heal_observe.store.columns import Row, parse_json


class Tokens(Struct, gc=False):
    """In the order of `Scribe.usage`."""

    input_tokens: Count = 0
    output_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    reasoning_output_tokens: Count = 0


class Info(Struct, gc=False):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None


class Item(Struct, gc=False):
    type: Any = None
    content: Raw = Raw(b"null")


class Payload(Struct, tag_field="type", gc=False):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Unknown(Payload):
    """Of a kind that is not listed here."""

    content: Any


class Damaged(Payload):
    """No row at all."""


class Idle(Payload):
    """No activity, or one that another row tells."""


class Meta(Idle):
    id: Any = None


class Context(Payload):
    cwd: Any = None
    model: str | None = None


class TokenCount(Payload):
    info: Info | None = None


class Call(Payload):
    call_id: Any = None
    name: Any = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    id: Any = None


class Output(Payload):
    call_id: Any = None
    output: Any = None


class Reasoning(Payload):
    summary: Any = None
    content: Any = None
    encrypted_content: Raw = Raw(b"null")
    id: Any = None


class Message(Payload):
    role: Any = None
    content: Any = None
    id: Any = None


class Prompt(Payload):
    message: Any = None
    turn_id: Any = None


class Completed(Payload):
    item: Item | None = None


class End(Payload):
    turn_id: Any = None


_KINDS: dict[type[Payload], str] = {
    Idle: """agent_message agent_reasoning agent_reasoning_raw_content task_started ghost_snapshot compacted
        context_compacted world_state token_usage_record state compaction""",
    Meta: "session_meta",
    Context: "turn_context",
    TokenCount: "token_count",
    Call: "function_call custom_tool_call local_shell_call web_search_call tool_search_call image_generation_call",
    Output: "function_call_output custom_tool_call_output tool_search_output",
    Reasoning: "reasoning",
    Message: "message",
    Prompt: "user_message",
    Completed: "item_completed",
    End: "task_complete turn_aborted",
}
SHAPES: dict[str, Any] = {
    kind: defstruct(kind, (), bases=(shape,), tag=kind) for shape, kinds in _KINDS.items() for kind in kinds.split()
}
"""A class for each kind, which msgspec picks by the tag as it parses."""
_WRAPPERS = ("event_msg", "response_item")
"""Rows whose payload names its own kind."""


P = TypeVar("P", bound=Payload, covariant=True)


class Record(Struct, Generic[P], tag_field="type", gc=False):
    payload: P
    timestamp: Any = None

    def plain(self) -> "Record[Payload]":
        """Newer versions tell a prompt as an item."""
        if isinstance(done := self.payload, Completed) and done.item and done.item.type == "UserMessage":
            return Record(SHAPES["user_message"](text_of(parse_json(bytes(done.item.content)))), self.timestamp)
        return self


def _one_of(shapes: Iterable[Any]) -> Any:
    return reduce(lambda union, shape: union | shape, shapes)


_PAYLOADS = SHAPES | dict.fromkeys(_WRAPPERS, _one_of(SHAPES.values()))
_RECORDS = [defstruct(kind, [("payload", shape)], bases=(Record,), tag=kind) for kind, shape in _PAYLOADS.items()]
_decode: Callable[[bytes], Record[Payload]] = msgspec.json.Decoder(_one_of(_RECORDS)).decode


def parsed(lines: list[bytes]) -> list[Record[Payload]]:
    """One for each line."""
    records: list[Record[Payload]] = []
    rest = iter(lines)
    while len(records) < len(lines):
        try:
            records += map(_decode, rest)  # Those before a refusal stay.
        except MALFORMED:
            try:
                records.append(_odd(parse_json(lines[len(records)])))
            except MALFORMED:
                records.append(Record(Damaged()))
    return records


def whole_payload(line: bytes) -> Row:
    row = parse_json(line)
    return row if row.get("payload") is None else row["payload"]


def _odd(row: Any) -> Record[Payload]:
    """Of an unknown kind, with a field of another type, or in the oldest layout."""
    kind, payload = row.get("type"), row.get("payload")
    if not hasattr(payload, "get"):  # The oldest layout, whose first row has no type.
        kind, payload = kind or row.get("record_type") or (row.get("id") and "session_meta"), row
    elif kind in _WRAPPERS:
        kind = payload.get("type")
    shape = SHAPES.get(kind)
    return Record(
        salvaged(payload | {"type": kind}, shape) if shape else Unknown((kind, payload)), row.get("timestamp")
    )

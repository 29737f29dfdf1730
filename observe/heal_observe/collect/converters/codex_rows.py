"""What is parsed of a row of Codex's. Most of a rollout is in other fields."""

from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import astuple

from heal_observe.collect.converters.claude_code import text_of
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


class Payload(Struct, gc=False):
    type: Any = None
    info: Info | None = None
    name: Any = None
    arguments: Any = None
    call_id: Any = None
    output: Any = None
    turn_id: Any = None
    cwd: Any = None
    model: str | None = None
    summary: Any = None
    content: Any = None
    encrypted_content: Raw = Raw(b"null")
    role: Any = None
    message: Any = None
    input: Any = None
    action: Any = None
    id: Any = None
    item: Item | None = None


class _Wrapper(Struct, gc=False):
    timestamp: Any = None
    type: Any = None
    payload: Payload | None = None
    record_type: Any = None


_decode = msgspec.json.Decoder(_Wrapper).decode


def parsed(line: bytes) -> tuple[str, Payload, Any]:
    """A row's kind, payload and timestamp."""
    try:
        row = _decode(line)
    except ValueError:
        row = salvaged(line, _Wrapper)
    kind, payload = row.type, row.payload
    if payload is None:  # The oldest layout, whose first row has no type.
        payload = salvaged(line, Payload)
        kind = kind or row.record_type or ("session_meta" if payload.id else "")
    elif kind == "event_msg" or kind == "response_item":
        kind = payload.type
        if payload.item is not None and kind == "item_completed" and payload.item.type == "UserMessage":
            kind, payload = "user_message", Payload(message=text_of(parse_json(bytes(payload.item.content))))
    return kind, payload, row.timestamp


def numbers(tokens: Tokens) -> list[int]:
    counts = astuple(tokens)
    return [count or 0 for count in counts] if None in counts else [*counts]


def whole_payload(line: bytes) -> Row:
    row = parse_json(line)
    return row if row.get("payload") is None else row["payload"]

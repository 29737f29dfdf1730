"""Collected events in a short form, which is quick to make and for DuckDB to read.

A field stands for one column. What the events of a turn share is written once, as a numbered context.
What follows from other fields is left to the statement `log.entries`.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from heal_observe.store.columns import REVISION, Row

FIELDS = {
    "id": "event.id",
    "kind": "event.name",
    "time": "time_unix_nano",
    "step": "gen_ai.step.id",
    "parent": "parent_span_id",
    "revision": REVISION,
    "model": "gen_ai.request.model",
    "starts": "gen_ai.turn.start",
    "ends": "gen_ai.turn.end",
    "error": "error.type",
    "edits": "heal.edits",
    "prompt": "gen_ai.input.messages_delta",
    "said": "gen_ai.output.messages",
    "reply": "gen_ai.response.id",
    "reasons": "gen_ai.response.finish_reasons",
    "input": "gen_ai.usage.input_tokens",
    "output": "gen_ai.usage.output_tokens",
    "read": "gen_ai.usage.cache_read.input_tokens",
    "written": "gen_ai.usage.cache_creation.input_tokens",
    "thought": "gen_ai.usage.reasoning.output_tokens",
    "cost": "gen_ai.usage.total_cost",
    "call": "gen_ai.tool.call.id",
    "tool": "gen_ai.tool.name",
    "given": "gen_ai.tool.call.arguments",
    "got": "gen_ai.tool.call.result",
    "ms": "gen_ai.tool.call.duration",
}


class Entry(Struct, tag_field="kind", omit_defaults=True, gc=False):
    id: str
    time: int
    context: int
    step: str | None
    parent: str | None
    revision: int | None = None


class Other(Entry, tag="other"):
    model: str | None = None
    starts: bool | None = None
    ends: bool | None = None
    error: str | None = None
    edits: Sequence[Row] | None = None
    prompt: list[Row] | None = None


class Request(Entry, tag="llm.request"):
    model: str | None = None


class Response(Entry, tag="llm.response"):
    model: str | None = None
    said: list[Row] | None = None
    reply: str | None = None
    reasons: list[str] | None = None
    ends: bool | None = None
    input: int | None = None
    output: int | None = None
    read: int | None = None
    written: int | None = None
    thought: int | None = None
    cost: float | None = None


class Call(Entry, tag="tool.call"):
    call: str | None = None
    tool: str | None = None
    given: Any = None


class Result(Entry, tag="tool.result"):
    call: str | None = None
    tool: str | None = None
    got: Any = None
    ms: int | None = None
    model: str | None = None
    error: str | None = None
    edits: Sequence[Row] | None = None

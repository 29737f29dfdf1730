"""Collected events as the scribe notes them down: a tuple for each, with no more in it than is particular to it.

What many share is noted once, and has a number. What follows from other values is left to `widening`.
"""

from contextlib import suppress
from typing import Any

import msgspec

from heal_observe.store.columns import REVISION, TIME, BadEvent, Row, encoded

Entry = tuple[Any, ...]
Place = tuple[int, str | None]
"""The number of a context, and the id of a step in it."""

OWN_LOG = 1 << 19
"""A bit of a response's revision. A sub-agent's log may repeat its parent's calls, and then the parent's count."""
DIGEST, PLACE, BEGAN = "digest", "place", "began"
MODEL = "gen_ai.request.model"
_EACH = (DIGEST, PLACE, TIME)
_TOOL = ("gen_ai.tool.call.id", "gen_ai.tool.name")
_OUTCOME = ("error.type", "heal.edits", MODEL)
_REPLY = ("gen_ai.output.messages", "gen_ai.response.id", "gen_ai.response.finish_reasons", "gen_ai.turn.end")
_COUNTS = ("input", "output", "cache_read.input", "cache_creation.input", "reasoning.output")
USAGE = (*(f"gen_ai.usage.{count}_tokens" for count in _COUNTS), "gen_ai.usage.total_cost")

FIELDS = {
    "prompt": (*_EACH, "gen_ai.input.messages_delta"),
    "note": (*_EACH, "gen_ai.turn.end", *_OUTCOME),
    "response": (*_EACH, BEGAN, REVISION, MODEL, *_REPLY, *USAGE),
    "call": (*_EACH, *_TOOL, "gen_ai.tool.call.arguments"),
    "result": (*_EACH, *_TOOL, "gen_ai.tool.call.result", "gen_ai.tool.call.duration", *_OUTCOME),
}
"""What each kind of entry holds, in order. A response that has its `BEGAN` stands for its request too."""

_encode = msgspec.json.Encoder().encode


class Entries:
    def __init__(self) -> None:
        self.by_kind: dict[str, list[Entry]] = {kind: [] for kind in FIELDS}
        self.prompts, self.notes, self.responses, self.calls, self.results = self.by_kind.values()
        self.contexts: list[Row] = []
        """The columns that the events of a turn share."""
        self.places: list[Place] = []

    def clear(self) -> None:
        for entries in self.by_kind.values():
            entries.clear()

    def take_shared(self) -> tuple[list[Row], list[Place]]:
        taken = self.contexts, self.places
        self.contexts, self.places = [], []
        return taken


def as_json(value: object) -> bytes | None:
    """How an entry holds what is JSON in the log."""
    try:
        return None if value is None else _encode(value)
    except (TypeError, ValueError, RecursionError):
        with suppress(BadEvent):  # The event counts, even if this value is nested too deeply to be kept.
            return encoded(value).rstrip()

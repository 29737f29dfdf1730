"""Rows, and the checkpoints of the sources they came from, on their way into the store together."""

import json

import orjson

from heal_observe.store.catalog import Checkpoint
from heal_observe.store.columns import REVISION, BadEvent, Row, parse_json

FULL_BYTES = 32 << 20


class Batch:
    def __init__(self, reader: str = "") -> None:
        self.reader = reader
        self.checkpoints: dict[str, Checkpoint] = {}
        self.text = bytearray()
        """A line of JSON for each row. One buffer, since orjson's own are far larger than their contents."""
        self.longest = 0
        self._starts: dict[str, int] = {}

    @property
    def rows(self) -> int:
        return len(self._starts)

    @property
    def full(self) -> bool:
        return len(self.text) >= FULL_BYTES

    def add(self, row: Row, line: bytes | None = None) -> None:
        """`line` is the row's `encoded` form, if that is at hand."""
        text, line = self.text, line or encoded(row)
        if (start := self._starts.get(row["event.id"])) is not None:
            end = text.index(b"\n", start)
            if row.get(REVISION, 0) <= parse_json(bytes(text[start:end])).get(REVISION, 0):
                return
            text[start:end] = b" " * (end - start)
        self._starts[row["event.id"]] = len(text)
        text += line
        if len(line) > self.longest:
            self.longest = len(line)


def encoded(row: Row) -> bytes:
    try:
        return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
    except TypeError:  # Half of a surrogate pair, a huge integer, or very deep nesting.
        try:
            return json.dumps(parse_json(json.dumps(row))).encode() + b"\n"
        except (TypeError, ValueError, RecursionError) as error:
            raise BadEvent(f"an event is not plain JSON: {error}") from None

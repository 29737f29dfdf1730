"""Rows, and the checkpoints of the sources they came from, on their way into the store together."""

import json

import orjson

from heal_observe.store.catalog import Checkpoint
from heal_observe.store.columns import REVISION, BadEvent, Row, parse_json

FULL_BYTES = 32 << 20


class Batch:
    def __init__(self, reader: str = "") -> None:
        self.reader = reader
        self.lines: dict[str, bytes] = {}
        self.checkpoints: dict[str, Checkpoint] = {}
        self.size = 0

    @property
    def full(self) -> bool:
        return self.size >= FULL_BYTES

    def add(self, row: Row, line: bytes | None = None) -> None:
        """`line` is the row's `encoded` form, if that is at hand."""
        earlier = self.lines.get(row["event.id"])
        if earlier is None or row.get(REVISION, 0) > orjson.loads(earlier).get(REVISION, 0):
            self.lines[row["event.id"]] = line = line or encoded(row)
            self.size += len(line)


def encoded(row: Row) -> bytes:
    try:
        return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
    except TypeError:  # Half of a surrogate pair, a huge integer, or very deep nesting.
        try:
            return json.dumps(parse_json(json.dumps(row))).encode() + b"\n"
        except (TypeError, ValueError, RecursionError) as error:
            raise BadEvent(f"an event is not plain JSON: {error}") from None

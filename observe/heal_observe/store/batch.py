"""Events, and the checkpoints of the sources they came from, on their way into the store together."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

import orjson

from heal_observe.store.catalog import Checkpoint
from heal_observe.store.columns import REVISION, BadEvent, Row, parse_json

if TYPE_CHECKING:
    from heal_observe.store.entries import Entry

FULL_BYTES = 32 << 20


class Lines:
    """Lines of JSON, in pieces of one or more."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []
        self.size = 0

    def add(self, lines: bytes) -> None:
        self.pieces.append(lines)
        self.size += len(lines)


class Batch:
    def __init__(self, reader: str = "") -> None:
        self.reader = reader
        self.checkpoints: dict[str, Checkpoint] = {}
        self.unknown = 0
        """How many records the checkpoints pass over."""
        self.whole_rows = Lines()
        self.entries = Lines()
        self.contexts: dict[int, Row] = {}
        self.outdated: list[str] = []
        """The id and revision of each line that a later one replaces."""
        self._revisions: dict[str, int] = {}

    @property
    def rows(self) -> int:
        return len(self._revisions)

    @property
    def ids(self) -> Iterable[str]:
        return self._revisions

    @property
    def size(self) -> int:
        return self.whole_rows.size + self.entries.size

    @property
    def full(self) -> bool:
        return self.size >= FULL_BYTES

    def add(self, row: Row, line: bytes | None = None) -> None:
        """`line` is the row's `encoded` form, if that is at hand."""
        line, event_id, revision = line or encoded(row), row["event.id"], row.get(REVISION, 0)
        if event_id not in self._revisions or self._revises(event_id, revision):
            self._revisions[event_id] = revision
            self.whole_rows.add(bytes(memoryview(line)))  # A copy, since orjson's buffer is far larger than its text.

    def admit(self, entries: Iterable["Entry"]) -> list["Entry"]:
        """Those that the batch lacks. The caller owes it their lines."""
        revisions, new = self._revisions, list["Entry"]()
        for entry in entries:
            if entry.id not in revisions or self._revises(entry.id, entry.revision or 0):
                revisions[entry.id] = entry.revision or 0
                new.append(entry)
        return new

    def _revises(self, event_id: str, revision: int) -> bool:
        if revises := revision > (earlier := self._revisions[event_id]):
            self.outdated.append(f"{event_id} {earlier}")
        return revises


def encoded(row: object) -> bytes:
    try:
        return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
    except TypeError:  # Half of a surrogate pair, a huge integer, or very deep nesting.
        try:
            return json.dumps(parse_json(json.dumps(row)), ensure_ascii=False).encode() + b"\n"
        except (TypeError, ValueError, RecursionError) as error:
            raise BadEvent(f"an event is not plain JSON: {error}") from None

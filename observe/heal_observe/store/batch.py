"""Events, and the checkpoints of the sources they came from, on their way into the store together."""

import json
import tempfile
import weakref
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import IO, TYPE_CHECKING

import orjson

from heal_observe.store.catalog import Checkpoint, StoreError
from heal_observe.store.columns import REVISION, BadEvent, Row, parse_json

if TYPE_CHECKING:
    from heal_observe.store.entries import Entry

FULL_BYTES = 32 << 20


class Lines:
    """Lines of JSON, in a file that has no name, so that a kill leaves nothing behind."""

    def __init__(self) -> None:
        self.size = 0
        self.longest = 0
        """No line is longer."""

    @cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=1 << 18)  # noqa: SIM115
        weakref.finalize(self, _discard, file)
        return file

    def add(self, lines: bytes) -> None:
        try:
            self.file.write(lines)
        except OSError as error:  # The whole batch is spoilt, not only the source at hand.
            raise StoreError(f"the temporary folder cannot be written: {error.strerror}") from error
        self.size += len(lines)
        self.longest = max(self.longest, len(lines))


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):
        file.close()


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
            self.whole_rows.add(line)

    def admit(self, entries: Iterable["Entry"]) -> list["Entry"]:
        """Those that the batch lacks. The caller owes it their lines."""
        revisions = self._revisions
        new: list[Entry] = []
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

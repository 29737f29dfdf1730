"""The events of the log that a cursor has not passed, a batch at a time."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
from duckdb import DuckDBPyConnection

from heal_observe.policy import Event
from heal_observe.sinks.cursor import Cursor
from heal_observe.store import COLUMNS, Store
from heal_observe.store.statements import literal, literals, sql
from heal_observe.store.sweeping import in_use
from heal_observe.store.view import open_duckdb

BATCH_EVENTS = 500


class Backlog:
    def __init__(self, db: DuckDBPyConnection, files: list[Path], cursor: Cursor) -> None:
        self._db, self._cursor = db, cursor
        cursor.segments &= {file.name for file in files}
        self._files = [file for file in files if file.name not in cursor.segments]
        self._counts = dict[str, int]()
        if self._files:
            rows = sql("backlog.keyed", files=literals(self._files))
            db.execute(sql("backlog.find", rows=rows, ledger=literal(cursor.ledger)))
            self._counts = dict(db.execute(sql("backlog.counts")).fetchall())
        self.size = sum(self._counts.values())

    def batches(self) -> Iterator[list[str]]:
        """Rows, for `as_event`. Asking for the next batch moves the cursor past the one before."""
        for file in self._files:
            if str(file) in self._counts:
                self._db.execute(sql("backlog.events", file=literal(file)))
                while batch := self._db.fetchmany(BATCH_EVENTS):
                    yield [row for _, row in batch]
                    self._cursor.move_past([key for key, _ in batch])
                    self.size -= len(batch)
            self._cursor.segments.add(file.name)
        if self._files:
            self._cursor.save()


@contextmanager
def open_backlog(store: Store, cursor: Cursor) -> Generator[Backlog]:
    folder = store.home.absolute() / "store"
    with in_use(folder), open_duckdb(threads=1) as db:
        with store.catalog() as catalog:
            files = [folder / name for name in catalog.segments()]
        yield Backlog(db, files, cursor)


def as_event(row: str) -> Event:
    """The event as it was logged, less any number or flag that was of the wrong type."""
    event = {key: value for key, value in orjson.loads(row).items() if value is not None}
    extra = {key: value for key, value in event.pop("extra", {}).items() if key not in COLUMNS}
    return (
        event | extra | {key: str(event[key]) for key in ("time_unix_nano", "observed_time_unix_nano") if key in event}
    )

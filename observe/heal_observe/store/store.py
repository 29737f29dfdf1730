"""Adds events to the log, each id once, and opens it for queries. Many processes may do both at once."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from heal_observe.store.batch import Batch
from heal_observe.store.catalog import WAIT_SECONDS, Catalog, Checkpoint, Count, StoreError, open_catalog
from heal_observe.store.columns import COLUMNS, BadEvent, NewerEvent, Row, fitted, parse_json
from heal_observe.store.statements import literals, sql
from heal_observe.store.sweeping import in_use, sweep
from heal_observe.store.tail import Tail, stamp

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_RUNS = "runs"


class Store:
    """Arrow writes and DuckDB queries. Each is imported where it is used, since most commands need only one."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._folder = home.absolute() / "store"

    def append(self, events: Iterable[Mapping[str, Any]], admit: Callable[[Row], Row] = lambda row: row) -> int:
        """Stores all, or raises `BadEvent` and stores none. Returns how many were new.

        Events from elsewhere need an `admit` that masks them, such as a sieve's.
        """
        batch = Batch()
        for event in events:
            try:
                batch.add(admit(fitted(event)))
            except NewerEvent as error:
                raise BadEvent(str(error)) from None
        return self.commit(batch)

    @contextmanager
    def connect(self) -> Generator["DuckDBPyConnection"]:
        """A private connection whose view `log` is the log as of now. It can open no other file."""
        from heal_observe.store.view import open_duckdb, with_all_columns

        unstored = Batch()
        try:
            self.keep_runs(wait=0.05)
        except (StoreError, OSError):  # Neither a busy writer nor a full disk holds up a reader.
            unstored = next(self._new_in_runs(whole=True), unstored)
        with in_use(self._folder), open_duckdb() as db:
            with self.catalog() as catalog:
                files = [self._folder / name for name in catalog.segments()]
            rows = with_all_columns(files)
            if unstored.has_events:
                db.register("logged", unstored.table())
                db.execute(sql("log.unstored", stored=rows))
                db.unregister("logged")
                rows = sql("log.with_unstored", rows=rows)
            db.execute(sql("log.confine", files=literals(files)))
            db.execute(sql("log.view", columns=", ".join(f'"{name}"' for name in COLUMNS), rows=rows))
            yield db

    def keep_runs(self, wait: float = WAIT_SECONDS, only: str | None = None) -> None:
        """Copies in what heal's own runs, or `only` one, have logged, so that it outlives their folders."""
        for batch in self._new_in_runs(only=only):
            self.commit(batch, wait)

    def forget(self, before: float) -> int:
        """Removes the events older than this Unix time, for good. Returns how many."""
        from heal_observe.store.segments import Segments

        with self.catalog() as after:
            with in_use(self._folder), self.catalog(write=True) as catalog:
                removed = Segments(self._folder, catalog).forget(int(max(before, 0) * 1e9))
            sweep(self._folder, after)
        return removed

    @contextmanager
    def catalog(self, write: bool = False, wait: float = WAIT_SECONDS) -> Generator[Catalog]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open_catalog(self._folder, write, wait) as catalog:
            yield catalog

    def commit(self, batch: Batch, wait: float = WAIT_SECONDS) -> int:
        """Stores the rows and their checkpoints, or neither. Returns how many events were new."""
        if not batch.has_events and not batch.checkpoints:
            return 0
        if not batch.has_events:
            with self.catalog(write=True, wait=wait) as catalog:
                catalog.save(batch.reader, batch.checkpoints, Count(0, batch.unknown))
            return 0
        from heal_observe.store import parquet
        from heal_observe.store.keys import keys_of
        from heal_observe.store.segments import Segments

        with self.catalog(wait=wait) as before:
            sweep(self._folder, before)
            with in_use(self._folder):
                table = batch.table()
                path, keys = parquet.write(table, self._folder), keys_of(table)  # Before other writers are shut out.
                with self.catalog(write=True, wait=wait) as catalog:
                    new = Segments(self._folder, catalog).admit(path, table, keys)
                    catalog.save(batch.reader, batch.checkpoints, Count(new, batch.unknown))
                    return new

    def _new_in_runs(self, whole: bool = False, only: str | None = None) -> Iterator[Batch]:
        batch, runs = Batch(_RUNS), self.home / "runs"
        with self.catalog() as catalog:
            stamps = catalog.stamps(_RUNS)
            names = [only] if only else os.listdir(runs) if runs.is_dir() else []  # noqa: PTH208  # Paths are slow.
            for name in names:
                with suppress(OSError):  # Not begun yet, or pruned just now.
                    if (now := stamp(f"{runs}/{name}/events.jsonl")) != stamps.get(name):
                        tail = Tail(*orjson.loads(catalog.state(_RUNS, name) or b"[]"))
                        tail = _read_run(runs / name / "events.jsonl", tail, batch)
                        batch.checkpoints[name] = Checkpoint(now, orjson.dumps(astuple(tail)))
                if batch.full and not whole:
                    yield batch
                    batch = Batch(_RUNS)
        if batch.checkpoints:
            yield batch


def _read_run(path: Path, tail: Tail, batch: Batch) -> Tail:
    with path.open("rb") as file:
        tail = tail if tail.continues(file) else Tail()
        for lines in tail.chunks(file):
            for line in lines:
                try:
                    batch.add(fitted(parse_json(line)))
                except ValueError:  # A crash can leave half a line.
                    continue
                except NewerEvent as error:
                    raise StoreError(f"{path}: {error}") from None
        tail.settle(file)
    return tail

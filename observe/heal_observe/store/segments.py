"""The Parquet files of the log. None is ever changed: a new one takes its place in the catalog."""

import fcntl
import os
import uuid
from collections import defaultdict
from collections.abc import Collection, Generator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import orjson

from heal_observe.store.batch import FULL_BYTES, Batch
from heal_observe.store.catalog import Catalog, StoreError
from heal_observe.store.columns import COLUMNS
from heal_observe.store.statements import literal, literals, sql

_MERGED_AT_ONCE = 8


def open_duckdb(threads: int | None = None) -> duckdb.DuckDBPyConnection:
    """In memory, and unable to load or download an extension."""
    off = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")
    off += ("enable_external_file_cache",) if threads else ()  # It would grow with the log, in a long pass.
    config: dict[str, str | bool | int | float | list[str]] = {"temp_directory": "", **dict.fromkeys(off, False)}
    return duckdb.connect(config=config | ({"threads": threads} if threads else {}))


def stored(files: Collection[Path]) -> str:
    """A query for the rows of these files, with the columns that any of them has."""
    return sql("log.stored", files=literals(files))


def with_all_columns(files: Collection[Path]) -> str:
    empty = sql("log.empty", nulls=", ".join(f'NULL::{kind} AS "{name}"' for name, kind in COLUMNS.items()))
    return sql("log.both", first=stored(files), second=empty) if files else empty


@contextmanager
def in_use(folder: Path, mode: int = fcntl.LOCK_SH) -> Generator[None]:
    """Keeps files that have left the catalog, or not yet entered it, from being swept away."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


class Segments:
    def __init__(self, folder: Path, db: duckdb.DuckDBPyConnection) -> None:
        self._folder = folder
        self._db = db

    def write(self, rows: str) -> Path:
        path = self._folder / f"{uuid.uuid4().hex}.parquet"
        try:
            self._db.execute(sql("log.write", rows=rows, path=literal(path)))
        except duckdb.Error as error:
            raise StoreError(f"{self._folder} cannot be written: {error}") from error
        path.chmod(0o600)
        for written in (path, self._folder):  # On the disk before the catalog names it.
            descriptor = os.open(written, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
        return path

    def admit(self, catalog: Catalog, path: Path, batch: Batch) -> int:
        """Adds the batch's file, so that each id stays in the log once. Returns how many ids are new."""
        outdated, repeated = defaultdict[str, list[str]](list), catalog.forgotten(batch.ids)
        files = [self._folder / name for name in catalog.segments()]
        query = sql("log.collisions", files=literals(files), path=literal(path))
        collisions = self._db.execute(query).fetchall() if files else []
        new = batch.rows - len(repeated) - len(collisions)
        for file, event_id, revised in collisions:
            (outdated[file] if revised else repeated).append(event_id)
        for file, ids in outdated.items():
            self._replace(catalog, [Path(file)], self._without(Path(file), ids))
        if len(repeated) < batch.rows:
            path = self.write(self._without(path, repeated)) if repeated else path
            catalog.add(path.name, batch.size * (batch.rows - len(repeated)) // batch.rows)
        self._merge_small(catalog)
        return new

    def forget(self, catalog: Catalog, before: int) -> int:
        files = [self._folder / name for name in catalog.segments()]
        older = self._db.execute(sql("log.older", files=literals(files), time=before)).fetchall() if files else []
        for file, _ in older:
            catalog.forget(self._db.execute(sql("log.older_ids", file=literal(file), time=before)).fetchall())
            self._replace(catalog, [Path(file)], sql("log.since", rows=stored([Path(file)]), time=before))
        return sum(count for _, count in older)

    def _merge_small(self, catalog: Catalog) -> None:
        """Files of about one size are merged, so that a row is rewritten only a few times and files stay few."""
        tiers = defaultdict[int, list[Path]](list)
        for name, size in catalog.segments().items():
            if size < FULL_BYTES // 4:
                tiers[(size >> 14).bit_length() // 3].append(self._folder / name)
        for files in tiers.values():
            if len(files) >= _MERGED_AT_ONCE:
                self._replace(catalog, files, stored(files))

    def _replace(self, catalog: Catalog, files: Collection[Path], rows: str) -> None:
        sizes = catalog.segments()
        catalog.add(self.write(rows).name, sum(sizes[file.name] for file in files))
        for file in files:
            catalog.remove(file.name)

    def _without(self, file: Path, ids: list[str]) -> str:
        return sql("log.without", rows=stored([file]), ids=literal(orjson.dumps(ids).decode()))


def sweep(folder: Path, catalog: Catalog) -> None:
    """Removes replaced files and those that a crash left, unless someone is at work: then a later write does."""
    with suppress(BlockingIOError), in_use(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
        live = catalog.segments()
        for path in folder.glob("*.parquet"):
            if path.name not in live:
                path.unlink()

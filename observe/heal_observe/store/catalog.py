"""Which Parquet files make up the log, and how far each source has been read. One commit changes both."""

import json
import os
import sqlite3
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from heal_observe.store.statements import sql

FORMAT_VERSION = 3
"""Since 2, a Parquet file may lack columns, each reader has its count, and pruned ids are remembered.

Since 3, it has the keys of each file's ids. Those of older files are added by the next commit.
"""
_READ_AS_IT_IS = 2
"""From this format on, so that a backup that cannot be written can be queried."""
WAIT_SECONDS = 60.0


class StoreError(Exception):
    """The store cannot be used, for a reason that the message gives."""


class Checkpoint(NamedTuple):
    stamp: str
    """Tells, without opening the source, whether it has changed."""
    state: bytes
    """What its reader needs to go on."""


class Count(NamedTuple):
    events: int
    unknown: int


class Catalog:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def segments(self) -> dict[str, int]:
        """Each file's name and about the size of its rows, unpacked, the oldest first."""
        return dict(self._db.execute(sql("catalog.segments")))

    def add(self, name: str, size: int) -> None:
        self._db.execute(sql("catalog.add"), (name, size))

    def remove(self, name: str) -> None:
        self._db.execute(sql("catalog.remove"), (name,))
        self._db.execute(sql("catalog.remove_keys"), (name,))

    def keys(self) -> Iterable[tuple[str, bytes]]:
        """With each file's name, one file at a time."""
        return self._db.execute(sql("catalog.keys"))

    def unkeyed(self) -> list[str]:
        return [name for (name,) in self._db.execute(sql("catalog.unkeyed"))]

    def add_keys(self, name: str, keys: bytes) -> None:
        self._db.execute(sql("catalog.add_keys"), (name, keys))

    def stamps(self, reader: str) -> dict[str, str]:
        return {os.fsdecode(source): stamp for source, stamp in self._db.execute(sql("catalog.stamps"), (reader,))}

    def state(self, reader: str, source: str) -> bytes | None:
        rows = self._db.execute(sql("catalog.state"), (reader, _key(source))).fetchall()
        return rows[0][0] if rows else None

    def save(self, reader: str, checkpoints: Mapping[str, Checkpoint], more: Count) -> None:
        self._db.executemany(sql("catalog.save"), [(reader, _key(source), *at) for source, at in checkpoints.items()])
        self._db.execute(sql("catalog.count"), (reader, *more))

    def forget(self, ids: Iterable[str]) -> None:
        self._db.executemany(sql("catalog.forget"), ((each,) for each in ids))

    def forgotten(self, ids: Iterable[str]) -> list[str]:
        """Those that were pruned, and must not come back when their log is read again."""
        if not self._db.execute(sql("catalog.any_forgotten")).fetchall():
            return []
        return [each for (each,) in self._db.execute(sql("catalog.forgotten"), (json.dumps([*ids]),))]

    def counts(self) -> dict[str, Count]:
        """What each reader has committed in all."""
        return {reader: Count(*count) for reader, *count in self._db.execute(sql("catalog.counts"))}


def _key(source: str) -> str | bytes:
    """A file's name need not be UTF-8, as SQLite's text must."""
    try:
        source.encode()
    except UnicodeError:
        return os.fsencode(source)
    return source


@contextmanager
def open_catalog(folder: Path, write: bool = False, wait: float = WAIT_SECONDS) -> Generator[Catalog]:
    """With `write`, a transaction that excludes other writers, but not readers."""
    path = folder / "catalog.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=wait, isolation_level=None)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise StoreError(f"{folder} was written by a newer heal: upgrade to read it")
            if version < (FORMAT_VERSION if write else _READ_AS_IT_IS):
                if any(folder.glob("*.parquet")) and not db.execute("PRAGMA user_version").fetchone()[0]:
                    raise StoreError(f"{path} is lost: restore it, or move {folder} aside to start anew")
                db.executescript(sql("catalog.create", version=FORMAT_VERSION))
            if write:
                db.execute("BEGIN IMMEDIATE")
            yield Catalog(db)
            db.commit()
    except sqlite3.Error as error:
        raise StoreError(f"{path} cannot be used: {error}") from error

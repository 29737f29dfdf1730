"""Reads what is new in each source through its converter, and commits events and checkpoints together."""

import getpass
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import orjson

from heal_observe.collect.declarations import CollectError, Kind
from heal_observe.collect.scribe import MALFORMED, Scribe, Thread
from heal_observe.collect.sieve import Sieve
from heal_observe.collect.sources import Source
from heal_observe.collect.tally import Tally
from heal_observe.recorder import FORMAT_KEY, FORMAT_VERSION
from heal_observe.store import Store
from heal_observe.store.batch import Batch
from heal_observe.store.catalog import Checkpoint
from heal_observe.store.columns import NewerEvent, Row, fitted, parse_json
from heal_observe.store.tail import Tail

STATE_VERSION = 1
"""A source whose checkpoint has another version is read again from its start, which repeats no event."""
LARGEST_DOCUMENT = 256 << 20
_ROWS_READ_AGAIN = 100  # An agent may fill in a row after it has added it.


@dataclass
class _Progress:
    version: int = STATE_VERSION
    first_seen: int = 0
    unknown: int = 0
    tail: Tail = field(default_factory=Tail)
    thread: Thread = field(default_factory=Thread)


class Reader:
    """For the sources of one agent."""

    def __init__(self, store: Store, sieve: Sieve, agent: str, relatives: Sequence[Source], tally: Tally) -> None:
        self._store = store
        self._sieve = sieve
        self._captures = sieve.policy.captures(agent)
        self._relatives = relatives
        self._tally = tally
        self._batch = Batch(agent)
        self._common: Row = {FORMAT_KEY: FORMAT_VERSION, "gen_ai.agent.type": agent, "user.id": str(os.getuid())}
        with suppress(KeyError, OSError):  # A container's user may have no name.
            self._common["user.id"] = getpass.getuser()

    def read(self, sources: Iterable[Source]) -> None:
        with self._store.catalog() as catalog:
            for source in sources:
                try:
                    self._read(source, _restored(catalog.state(self._batch.reader, source.path)))
                except FileNotFoundError:
                    continue
                except (OSError, sqlite3.Error, CollectError, NewerEvent) as error:
                    self._tally.errors.append(f"{source.path}: {getattr(error, 'strerror', None) or error}")
        self._commit()

    def _read(self, source: Source, progress: _Progress) -> None:
        stamp, changed = source.stamp(), Path(source.path).stat().st_mtime_ns
        progress.first_seen, counted = progress.first_seen or changed, progress.unknown
        convert = _converter(source.input.converter)
        if source.input.kind in (Kind.LINES, Kind.HOOKS):
            with Path(source.path).open("rb", buffering=1 << 16) as file:
                if not progress.tail.continues(file):
                    progress, counted = _Progress(first_seen=changed), 0
                scribe = self._scribe(source, progress, changed)
                for lines in progress.tail.chunks(file):
                    _convert_lines(lines, convert, scribe)
                    if self._batch.full:
                        progress.tail.settle(file)
                        self._mark(source, "", progress, scribe)
                        self._commit()
                progress.tail.settle(file)
        else:
            progress.thread, progress.unknown = Thread(), 0
            scribe = self._scribe(source, progress, progress.first_seen)
            for record in (
                _rows(source, progress.tail) if source.input.kind is Kind.SQLITE else _document(source, scribe)
            ):
                try:
                    convert(record, scribe)
                except MALFORMED:
                    scribe.unknown += 1
                if self._batch.full:
                    self._commit()
            scribe.close_reply()
        self._mark(source, stamp, progress, scribe)
        self._tally.files += 1
        self._tally.unknown += max(progress.unknown - counted, 0)

    def _scribe(self, source: Source, progress: _Progress, fallback_time: int) -> Scribe:
        observed = {"observed_time_unix_nano": time.time_ns()}
        progress.thread.common |= observed
        common = self._common | observed | {"gen_ai.provider.name": source.agent.provider}
        scribe = Scribe(
            source,
            progress.thread,
            common,
            self._emit,
            captures=self._captures,
            fallback_time=fallback_time,
            relatives=self._relatives,
            relay=lambda event: self._batch.add(*self._sieve.admitted(fitted(event))),
        )
        scribe.unknown = progress.unknown
        return scribe

    def _emit(self, event: Row, has_content: bool) -> None:
        self._batch.add(event, self._sieve.line(event) if has_content and self._captures else None)

    def _mark(self, source: Source, stamp: str, progress: _Progress, scribe: Scribe) -> None:
        scribe.flush()
        progress.thread, progress.unknown = scribe.thread, scribe.unknown
        progress.thread.parts = self._sieve.mask(progress.thread.parts) if self._captures else []
        self._batch.checkpoints[source.path] = Checkpoint(stamp, orjson.dumps(progress))

    def _commit(self) -> None:
        self._tally.events += self._store.commit(self._batch)
        self._batch = Batch(self._batch.reader)


def _restored(state: bytes | None) -> _Progress:
    if not state or (saved := orjson.loads(state))["version"] != STATE_VERSION:
        return _Progress()
    return _Progress(**saved | {"tail": Tail(**saved["tail"]), "thread": Thread(**saved["thread"])})


def _converter(name: str) -> Callable[[Any, Scribe], None]:
    module, _, function = name.partition(":")
    try:
        return getattr(import_module(module if "." in module else f"{__package__}.converters.{module}"), function)
    except (ImportError, AttributeError) as error:
        raise CollectError(f"the converter {name} cannot be loaded: {error}") from None


def _convert_lines(lines: list[bytes], convert: Callable[[Any, Scribe], None], scribe: Scribe) -> None:
    for line in lines:
        try:
            convert(parse_json(line), scribe)
        except MALFORMED:
            scribe.unknown += bool(line.strip())


def _document(source: Source, scribe: Scribe) -> Iterator[Any]:
    """The one value of a JSON file, or a list of the values in a folder or a JSONL file."""
    files = [Path(file) for file in source.files()]
    if sum(file.stat().st_size for file in files) > LARGEST_DOCUMENT:
        raise CollectError(f"it is larger than {LARGEST_DOCUMENT >> 20} MiB")
    texts = [file.read_bytes() for file in files]
    if jsonl := source.path.endswith(".jsonl"):
        texts = texts[0].split(b"\n")
    values = list[Any]()
    for text in filter(bytes.strip, texts):
        try:
            values.append(parse_json(text))
        except ValueError:  # If it is still being written, it is read again once it has changed.
            scribe.unknown += 1
    yield from [values] if jsonl or source.input.kind is Kind.FOLDER else values


def _rows(source: Source, tail: Tail) -> Iterator[Row]:
    """`tail` holds a rowid, and the inode that it belongs to."""
    path = Path(source.path)
    after = tail.offset if tail.witness == path.stat().st_ino else 0
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=5)) as db:
        db.row_factory, db.text_factory = sqlite3.Row, partial(bytes.decode, errors="replace")
        last = 0
        for start in dict.fromkeys((after, 0)):  # No row past the checkpoint means that the table was emptied.
            for row in db.execute(source.input.query, {"after": start}):
                last = max(last, row["rowid"])
                yield dict(row)
            if last:
                break
    tail.offset, tail.witness = max(last - _ROWS_READ_AGAIN, 0), path.stat().st_ino

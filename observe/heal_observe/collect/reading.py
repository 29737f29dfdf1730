"""Reads what is new in each source through its converter, and commits events and checkpoints together."""

import getpass
import os
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from heal_observe.collect import records
from heal_observe.collect.declarations import CollectError, Kind
from heal_observe.collect.entries import Entries
from heal_observe.collect.packer import Packer
from heal_observe.collect.progress import Progress, restored, saved
from heal_observe.collect.scribe import Scribe, Surroundings
from heal_observe.collect.sieve import Sieve
from heal_observe.collect.sources import PACKED, Source
from heal_observe.collect.tally import Tally
from heal_observe.collect.thread import Thread
from heal_observe.recorder import FORMAT_KEY, FORMAT_VERSION
from heal_observe.store import Store
from heal_observe.store.batch import Batch, is_worth_packing
from heal_observe.store.catalog import Checkpoint
from heal_observe.store.columns import NewerEvent, Row, fitted
from heal_observe.store.statements import literal, sql
from heal_observe.store.tail import LONGEST_LINE, Tail

_RECORDS_TO_A_PACK = 256


class Reader:
    """For the sources of one agent."""

    def __init__(self, store: Store, sieve: Sieve, agent: str, relatives: Sequence[Source], tally: Tally) -> None:
        self._store = store
        self._sieve = sieve
        self._tally = tally
        self._batch = Batch(agent)
        common: Row = {FORMAT_KEY: FORMAT_VERSION, "gen_ai.agent.type": agent, "user.id": str(os.getuid())}
        with suppress(KeyError, OSError):  # A container's user may have no name.
            common["user.id"] = getpass.getuser()
        captures = sieve.policy.captures(agent)
        entries = Entries()
        self._packer = Packer(entries, sieve)
        self._loose = 0
        """How many bytes of logs the entries that are not packed came from."""
        self._marks: list[tuple[str, str, Progress]] = []
        """Checkpoints, which wait until the sieve has met the secrets of the entries before them."""
        self._around = Surroundings(common, entries, captures, relatives, self._relay, cache(self._stored_ids))

    def read(self, sources: Iterable[Source]) -> None:
        with self._store.catalog() as catalog:
            agent = self._batch.reader
            known = catalog.stamps(agent)
            for source in sources:
                try:
                    self._read(source, restored(catalog.state(agent, source.path) if source.path in known else None))
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except (OSError, sqlite3.Error, CollectError, NewerEvent) as error:
                    self._tally.errors.append(f"{source.path}: {getattr(error, 'strerror', None) or error}")
                if self._batch.full:
                    self._commit()
            self._commit()

    def _read(self, source: Source, progress: Progress) -> None:
        stamp, changed = source.stamp(), os.stat(source.path).st_mtime_ns  # noqa: PTH116
        progress.first_seen = progress.first_seen or changed
        read = self._read_lines if source.input.kind in (Kind.LINES, Kind.HOOKS) else self._read_whole
        self._mark(stamp, progress, read(source, progress, changed))
        self._tally.files += 1

    def _read_lines(self, source: Source, progress: Progress, changed: int) -> Scribe:
        convert, packed = records.converter(source.input.converter, source.input.kind), source.path.endswith(PACKED)
        with open(source.path, "rb", buffering=1 << 13) as file:  # noqa: PTH123  # Paths are slow by the thousand.
            if not progress.tail.continues(file):
                progress.first_seen, progress.counted, progress.tail = changed, 0, Tail()
            resumed = progress.tail.offset > 0
            thread = (progress.thread or self._retraced(source, progress, changed)) if resumed else Thread()
            scribe = Scribe(source, thread, self._around, changed)
            scribe.unknown = progress.counted if resumed else 0
            for lines in records.unpacked(file) if packed else progress.tail.chunks(file):
                convert(lines, scribe)
                self._loose += sum(map(len, lines))
                if is_worth_packing(self._loose):
                    self._pack()
                if self._batch.overfull:  # As a last resort: a response that goes on would have its file rewritten.
                    progress.tail.settle(file)
                    self._mark("", progress, scribe)
                    self._commit()
                    scribe.restate()
            progress.tail.settle(file)
        return scribe

    def _retraced(self, source: Source, progress: Progress, changed: int) -> Thread:
        """The events of these lines were stored once, and may have been pruned since.

        They are packed only for the sieve to learn their secrets again.
        """
        convert, left = records.converter(source.input.converter, source.input.kind), progress.tail.offset
        around = replace(self._around, entries=Entries(), relay=_pass_over)
        scribe, lines = Scribe(source, Thread(), around, changed), list[bytes]()
        with open(source.path, "rb") as file:  # noqa: PTH123
            while left > 0 and (line := file.readline(min(left, LONGEST_LINE))):
                left -= len(line)
                lines.append(line)
                if not left or len(lines) == _RECORDS_TO_A_PACK:
                    convert(lines, scribe)
                    lines.clear()
                    Packer(around.entries, self._sieve).pack()
        scribe.flush()
        return scribe.thread

    def _read_whole(self, source: Source, progress: Progress, _: int) -> Scribe:
        convert = records.converter(source.input.converter, source.input.kind)
        scribe = Scribe(source, Thread(), self._around, progress.first_seen)
        sqlite = source.input.kind is Kind.SQLITE
        found = records.rows(source, progress.tail) if sqlite else records.document(source, scribe)
        for number, record in enumerate(found):
            convert([record], scribe)
            if number % _RECORDS_TO_A_PACK == 0:
                self._pack()
            if self._batch.full:
                self._commit()
                scribe.restate()
        scribe.close_reply()
        return scribe

    def _relay(self, event: object) -> None:
        self._batch.add(self._sieve.admitted(fitted(event)))

    def _stored_ids(self) -> Mapping[str, Collection[str]]:
        with self._store.connect() as db:
            found = db.execute(sql("log.told", agent=literal(self._batch.reader))).fetchall()
        return {session: frozenset(ids) for session, ids in found}

    def _mark(self, stamp: str, progress: Progress, scribe: Scribe) -> None:
        """Notes the source's checkpoint. In mid-file it has no stamp, so that the next pass goes on."""
        scribe.flush()
        unknown = max(scribe.unknown - progress.counted, 0)
        self._tally.unknown += unknown
        self._batch.unknown += unknown
        progress.thread = scribe.thread
        progress.counted += unknown
        self._marks.append((scribe.source.path, stamp, progress))

    def _pack(self) -> None:
        self._batch.size += self._packer.pack()
        for path, stamp, progress in self._marks:
            if (thread := progress.thread) and thread.parts:
                thread.parts = self._sieve.mask(thread.parts) if self._around.captures else []
            self._batch.checkpoints[path] = Checkpoint(stamp, saved(progress))
        self._loose, self._marks = 0, []

    def _commit(self) -> None:
        self._pack()
        batch, self._batch = self._batch, Batch(self._batch.reader)
        batch.collected = self._packer.take()
        self._tally.events += self._store.commit(batch)


def _pass_over(_: object) -> None:
    pass

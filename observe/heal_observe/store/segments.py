"""The Parquet files of the log. None is ever changed: a new one takes its place in the catalog."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from heal_observe.store import parquet
from heal_observe.store.arrow import Column, Table, pa, pc
from heal_observe.store.batch import FULL_BYTES
from heal_observe.store.catalog import Catalog
from heal_observe.store.columns import ID, REVISION, TIME
from heal_observe.store.keys import keys_of, overlapping
from heal_observe.store.tables import joined, revisions

_MERGED_AT_ONCE = 8


class Segments:
    """The catalog is open for writing."""

    def __init__(self, folder: Path, catalog: Catalog) -> None:
        self._folder = folder
        self._catalog = catalog

    def admit(self, path: Path, table: Table, keys: bytes) -> int:
        """Adds the table's file, so that each id stays in the log once. Returns how many ids are new."""
        for name in self._catalog.unkeyed():
            self._catalog.add_keys(name, keys_of(parquet.read(self._folder / name, ID)))
        repeated = self._catalog.forgotten(map(str, table[ID]))
        new = len(table) - len(repeated)
        for name in overlapping(keys, self._catalog.keys()):
            stored = parquet.read(file := self._folder / name, ID, REVISION)
            offered = revisions(table).take(pc.index_in(stored[ID], table[ID]))  # Null where the table lacks the id.
            revised = pc.greater(offered, revisions(stored))
            new -= len(stored) - revised.null_count
            repeated += stored[ID].filter(pc.invert(revised)).to_pylist()
            if pc.any(revised).as_py():
                self._replace([file], _without(file, revised.fill_null(False)))
        if not repeated:
            self._add(path, table, keys)
        elif len(repeated) < len(table):
            self._replace([], _without(path, pc.is_in(table[ID], pa.array(repeated))))
        self._merge_small()
        return new

    def forget(self, before: int) -> int:
        removed = 0
        for name in self._catalog.segments():
            stored = parquet.read(file := self._folder / name, ID, TIME)
            if ids := stored[ID].filter(older := pc.less(stored[TIME], before)).to_pylist():
                self._catalog.forget(ids)
                self._replace([file], _without(file, older))
                removed += len(ids)
        return removed

    def _merge_small(self) -> None:
        """Files of about one size are merged, so that a row is rewritten only a few times and files stay few."""
        tiers = defaultdict[int, list[Path]](list)
        for name, size in self._catalog.segments().items():
            if size < FULL_BYTES // 4:
                tiers[(size >> 14).bit_length() // 3].append(self._folder / name)
        for files in tiers.values():
            if len(files) >= _MERGED_AT_ONCE:
                self._replace(files, joined([parquet.read(file) for file in files]))

    def _replace(self, files: Collection[Path], table: Table) -> None:
        if len(table):
            self._add(parquet.write(table, self._folder), table, keys_of(table))
        for file in files:
            self._catalog.remove(file.name)

    def _add(self, path: Path, table: Table, keys: bytes) -> None:
        self._catalog.add(path.name, table.nbytes)
        self._catalog.add_keys(path.name, keys)


def _without(file: Path, unwanted: Column) -> Table:
    return parquet.read(file).filter(pc.invert(unwanted))

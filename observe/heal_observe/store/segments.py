"""The Parquet files of the log. None is ever changed: a new one takes its place in the catalog."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from heal_observe.store import parquet
from heal_observe.store.arrow import Table, pa, pc
from heal_observe.store.batch import FULL_BYTES
from heal_observe.store.catalog import Catalog
from heal_observe.store.columns import ID, REVISION, TIME
from heal_observe.store.overlaps import overlapping
from heal_observe.store.tables import joined, revisions, whole

_MERGED_AT_ONCE = 8


class Segments:
    """The catalog is open for writing."""

    def __init__(self, folder: Path, catalog: Catalog) -> None:
        self._folder = folder
        self._catalog = catalog

    def admit(self, path: Path, table: Table) -> int:
        """Adds the table's file, so that each id stays in the log once. Returns how many ids are new."""
        ids = whole(table, ID)
        repeated = self._catalog.forgotten(map(str, ids))
        new = len(ids) - len(repeated)
        for file in overlapping(self._files(), ids):
            stored = parquet.read(file, ID, REVISION)
            revision = revisions(table).take(pc.index_in(stored[ID], ids))  # Null where the id is not among them.
            revised = pc.greater(revision, revisions(stored))
            new -= len(stored) - revised.null_count
            repeated += stored[ID].filter(pc.invert(revised)).to_pylist()
            if pc.any(revised).as_py():
                self._replace([file], parquet.read(file).filter(pc.invert(revised.fill_null(False))))
        if not repeated:
            self._catalog.add(path.name, table.nbytes)
        elif len(repeated) < len(ids):
            self._replace([], table.filter(pc.invert(pc.is_in(ids, pa.array(repeated)))))
        self._merge_small()
        return new

    def forget(self, before: int) -> int:
        removed = 0
        for file in self._files():
            stored = parquet.read(file, ID, TIME)
            if ids := stored[ID].filter(older := pc.less(stored[TIME], before)).to_pylist():
                self._catalog.forget(ids)
                self._replace([file], parquet.read(file).filter(pc.invert(older)))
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
            self._catalog.add(parquet.write(table, self._folder).name, table.nbytes)
        for file in files:
            self._catalog.remove(file.name)

    def _files(self) -> list[Path]:
        return [self._folder / name for name in self._catalog.segments()]

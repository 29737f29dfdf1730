"""Writes and reads one Parquet file of the log."""

import os
import uuid
from pathlib import Path

from heal_observe.store.arrow import Table, pa, pq
from heal_observe.store.catalog import StoreError
from heal_observe.store.columns import COLUMNS, ID, REVISION

# Neither a dictionary nor a range of these would be worth its time.
_RANDOM = {ID, "span_id", "parent_span_id", "gen_ai.step.id", "gen_ai.tool.call.id", "gen_ai.response.id"}
_CONSTANT = {"heal.format_version", "observed_time_unix_nano"}


def write(table: Table, folder: Path) -> Path:
    """It is on the disk before the catalog names it."""
    if REVISION not in table.column_names:  # Sinks read it from each file.
        table = table.append_column(REVISION, pa.nulls(len(table), pa.int64()))
    path, names = folder / f"{uuid.uuid4().hex}.parquet", table.column_names
    plain = [name for name in names if name not in _RANDOM and COLUMNS[name] != "JSON"]
    try:
        path.touch(0o600)
        with pa.OSFile(os.fsencode(path), "w") as file:
            pq.write_table(
                table,
                file,
                row_group_size=1 << 15,
                store_schema=False,
                compression="zstd",
                use_dictionary=[name for name in plain if COLUMNS[name] == "VARCHAR" or name in _CONSTANT],
                write_statistics=plain,
            )
        for written in (path, folder):
            descriptor = os.open(written, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
    except OSError as error:
        raise StoreError(f"{folder} cannot be written: {error}") from error
    return path


def read(path: Path, *columns: str) -> Table:
    """Those of the columns that it has, or else all."""
    try:
        with pa.OSFile(os.fsencode(path)) as file:
            return pq.ParquetFile(file, arrow_extensions_enabled=True).read([*columns] or None, use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise StoreError(f"{path} cannot be read: {error}") from error

"""The Parquet files of the log, as DuckDB queries them."""

from collections.abc import Collection
from pathlib import Path

import duckdb

from heal_observe.store.columns import COLUMNS
from heal_observe.store.statements import literals, sql


def open_duckdb(threads: int | None = None) -> duckdb.DuckDBPyConnection:
    """In memory, and unable to load or download an extension."""
    off = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")
    off += ("enable_external_file_cache",) if threads else ()  # It would grow with the log, in a long pass.
    config: dict[str, str | bool | int | float | list[str]] = {"temp_directory": "", **dict.fromkeys(off, False)}
    return duckdb.connect(config=config | ({"threads": threads} if threads else {}))


def with_all_columns(files: Collection[Path]) -> str:
    """A query for the rows of these files, each of which may lack columns."""
    empty = sql("log.empty", nulls=", ".join(f'NULL::{kind} AS "{name}"' for name, kind in COLUMNS.items()))
    return sql("log.stored", files=literals(files), empty=empty) if files else empty

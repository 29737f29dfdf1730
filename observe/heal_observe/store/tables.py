"""Events as Arrow tables, which is how they reach a Parquet file."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from heal_observe.store.arrow import Column, Table, pa, pc
from heal_observe.store.columns import COLUMNS, REVISION, Row, encoded, fitted_value, parse_json

TYPES: dict[str, Any] = {
    "VARCHAR": pa.string(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "VARCHAR[]": pa.list_(pa.string()),
    "JSON": pa.binary(),
}
"""For each of DuckDB's. JSON is taken as it is encoded, and then named by `as_json_column`."""
MISFIT = (ValueError, TypeError, OverflowError)
"""What Arrow raises on a value that is not of its column's type."""


def table_of(rows: Sequence[Row]) -> Table:
    """It lacks the columns that no row has, which would take time to write."""
    names = set[str]().union(*rows)
    return pa.table({name: _column(name, [row.get(name) for row in rows]) for name in COLUMNS if name in names})


def _column(name: str, values: Sequence[Any]) -> Column:
    if (kind := COLUMNS[name]) == "JSON":
        texts = [None if value is None else encoded(value).rstrip() for value in values]
        return as_json_column(pa.array(texts, TYPES[kind]))
    try:
        return pa.array(values, TYPES[kind])
    except MISFIT:
        return pa.array([coerced(name, value) for value in values], TYPES[kind])


def coerced(name: str, value: Any) -> Any:
    """A log may give a number for a name, say, or half of a surrogate pair. What cannot be made to fit is left out."""
    with suppress(*MISFIT):
        return None if value is None else fitted_value(name, parse_json(encoded(value)))


def as_json_column(texts: Column) -> Column:
    return pa.ExtensionArray.from_storage(pa.json_(), texts.view(pa.string()))


def whole(table: Table, name: str) -> Column:
    """A column in one piece."""
    column = table[name]
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def joined(tables: Sequence[Table]) -> Table:
    """With the columns that any of them has."""
    try:
        return pa.concat_tables(tables, promote_options="default")
    except pa.ArrowTypeError:  # Only some of them have a column's texts in a dictionary.
        return pa.concat_tables([_spelt_out(table) for table in tables], promote_options="default")


def _spelt_out(table: Table) -> Table:
    types = [pa.string() if pa.types.is_dictionary(kind) else kind for kind in table.schema.types]
    return table.cast(pa.schema(zip(table.column_names, types, strict=True)))


def latest(table: Table, key: str) -> Table:
    """Of the rows with one key, the first that has the greatest revision."""
    keys = whole(table, key).dictionary_encode()
    if len(keys.dictionary) == len(table):
        return table
    order = pc.array_sort_indices(revisions(table), order="descending")
    numbers = keys.indices.take(order)
    return table.take(order.take(pc.index_in(numbers.unique(), numbers)).sort())


def revisions(table: Table) -> Column:
    return whole(table, REVISION).fill_null(0) if REVISION in table.column_names else pa.repeat(0, len(table))

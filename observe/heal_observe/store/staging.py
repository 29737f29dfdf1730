"""Hands a batch to DuckDB."""

from collections.abc import Generator, Mapping
from contextlib import contextmanager

import orjson

from heal_observe.store.batch import Batch, Lines, encoded
from heal_observe.store.columns import COLUMNS
from heal_observe.store.statements import literal, sql


@contextmanager
def staged(batch: Batch) -> Generator[str]:
    """A query for the batch's rows. It lacks the columns that no entry can fill, which would take time to write."""
    contexts = Lines()  # Its file lasts as long as it does.
    parts = [_table(batch.whole_rows, COLUMNS)] if batch.whole_rows.size else []
    parts += [_entries(batch, contexts)] if batch.entries.size else []
    rows = sql("log.both", first=parts[0], second=parts[1]) if len(parts) > 1 else parts[0]
    if batch.outdated:
        rows = sql("log.current", rows=rows, outdated=literal(orjson.dumps(batch.outdated).decode()))
    yield rows


def _entries(batch: Batch, contexts: Lines) -> str:
    from heal_observe.store.entries import FIELDS

    key = {"context": "BIGINT"}
    for number, context in batch.contexts.items():
        contexts.add(encoded(context | {"context": number}))
    shared = {name: COLUMNS[name] for name in sorted((set[str]().union(*batch.contexts.values())) & set(COLUMNS))}
    return sql(
        "log.entries",
        names=", ".join([*(f'"{field}" AS "{name}"' for field, name in FIELDS.items()), *map('"{}"'.format, shared)]),
        entries=_table(batch.entries, {field: COLUMNS[name] for field, name in FIELDS.items()} | key),
        contexts=_table(contexts, shared | key),
    )


def _table(lines: Lines, types: Mapping[str, str]) -> str:
    lines.file.seek(0)
    columns = "{" + ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in types.items()) + "}"
    longest = max(1 << 20, lines.longest) + 1
    return sql("log.staged", path=literal(f"/dev/fd/{lines.file.fileno()}"), columns=columns, longest=longest)

"""Runs a user's query, which can read the log and nothing else."""

import json
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import duckdb

from heal_observe.store.columns import parse_json
from heal_observe.store.statements import sql
from heal_observe.store.store import Store


class QueryError(Exception):
    """The query is wrong, or asks for more than reading the log."""


class Answer(NamedTuple):
    columns: list[str]
    rows: Iterator[tuple[Any, ...]]


@contextmanager
def ask(store: Store, query: str, as_json: bool) -> Generator[Answer]:
    """Each row is a text or None for each column; with `as_json`, it is the one text of a JSON object."""
    with store.connect() as db:
        try:
            db.execute(sql("log.lock"))
            # The log's own files may be opened, so nothing that can write may run.
            if [statement.type for statement in db.extract_statements(query)] != [duckdb.StatementType.SELECT]:
                raise QueryError("give one query that reads, such as SELECT, DESCRIBE or SUMMARIZE")
            answer = db.sql(query)
            columns = answer.columns
            answer.create_view("heal_answer")
            db.execute(sql("log.as_json" if as_json else "log.as_text"))
            rows = (row for many in iter(lambda: db.fetchmany(1000), []) for row in many)
            yield Answer(columns, ((_strict(text),) for (text,) in rows) if as_json else rows)
        except duckdb.Error as error:
            raise QueryError(str(error)) from None


def _strict(text: str) -> str:
    """DuckDB writes NaN and Infinity, which JSON lacks."""
    return json.dumps(parse_json(text)) if "NaN" in text or "Infinity" in text else text

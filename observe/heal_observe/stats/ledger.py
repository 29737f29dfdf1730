"""The events of a period, and the way to ask them a question."""

import contextlib
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from heal_observe.store import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = TypeVar("Row")
MOST_DAYS = 36_500
_QUESTIONS = Path(__file__).with_name("sql")


class Ledger:
    def __init__(self, db: "DuckDBPyConnection", since: int) -> None:
        self._db, self._since = db, since
        self._prepared = set[str]()
        db.execute(_sql("period"), {"since": since})
        self.prepare("events")

    def twin(self) -> "Ledger":
        """The same events, for another thread."""
        return Ledger(self._db.cursor(), self._since)

    def prepare(self, *names: str) -> None:
        """Makes, once, the tables that several questions share."""
        for name in names:
            if name not in self._prepared:
                self._db.execute(_sql(name))
                self._prepared.add(name)

    def ask(self, name: str, row: Callable[..., Row], **parameters: Any) -> list[Row]:
        """Each row's columns are passed to `row` by name."""
        answer = self._db.execute(_sql(name), parameters or None)
        columns = [column[0] for column in answer.description]
        return [row(**dict(zip(columns, values, strict=True))) for values in answer.fetchall()]


@contextlib.contextmanager
def open_ledger(store: Store, days: int | None = None) -> Generator[Ledger]:
    """Over the last so many days, or all time."""
    since = max(time.time_ns() - days * 86_400 * 10**9, 0) if days else 0
    with store.connect() as db:
        yield Ledger(db, since)


def share(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def _sql(name: str) -> str:
    return (_QUESTIONS / f"{name}.sql").read_text("utf-8")

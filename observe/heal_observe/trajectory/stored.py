"""Loads trajectories from the event store."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from heal_observe.store import Store
from heal_observe.store.statements import literal
from heal_observe.trajectory.assembly import Record, assemble
from heal_observe.trajectory.secrecy import Veil
from heal_observe.trajectory.turns import Trajectory, TrajectoryError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MOST_NAMED = 5


def load_session(store: Store, name: str) -> Trajectory:
    """`name` is a session's id, or a start that only one has."""
    with store.connect() as db:
        session = chosen(sessions_in(db, name), name)
        records = records_of(db, [session])[session]
    return assemble(records, Veil())


def sessions_in(db: "DuckDBPyConnection", prefix: str = "") -> list[str]:
    """The last active first."""
    return [session for (session,) in db.execute(sql("sessions", prefix=literal(prefix))).fetchall()]


def records_of(db: "DuckDBPyConnection", sessions: Sequence[str]) -> dict[str, list[Record]]:
    db.execute(sql("records", sessions=", ".join(map(literal, sessions))))
    records, share = defaultdict[str, list[Record]](list), dict[object, object]().setdefault
    while rows := db.fetchmany(2048):
        for row in rows:  # Most of a row's texts are those of its neighbours, and need be held only once.
            labels = row[3:9]
            records[row[0]].append(
                Record._make((share(row[0], row[0]), *row[1:3], *map(share, labels, labels), *row[9:]))
            )
    return records


def chosen(sessions: Sequence[str], name: str) -> str:
    found = [name] if name in sessions else [session for session in sessions if session.startswith(name)]
    if not found:
        raise TrajectoryError(f"no file, run or session is called {name!r}: see `heal runs`, or first `heal collect`")
    if len(found) > 1:
        raise TrajectoryError(f"{len(found):,} sessions start with {name!r}: name one, such as {listed(found)}")
    return found[0]


def listed(sessions: Sequence[str]) -> str:
    return ", ".join(sessions[:_MOST_NAMED]) + ", ..." * (len(sessions) > _MOST_NAMED)


def sql(name: str, /, **values: object) -> str:
    """Values go in as they are, so text needs `literal`."""
    return Template((Path(__file__).parent / "sql" / f"{name}.sql").read_text("utf-8")).substitute(values)

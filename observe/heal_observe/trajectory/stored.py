"""Loads trajectories from the event store."""

import itertools
from collections.abc import Iterator, Sequence
from operator import attrgetter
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
        return trajectory_of(db, chosen(sessions_in(db, name), name), Veil())


def trajectory_of(db: "DuckDBPyConnection", session: str, veil: Veil) -> Trajectory:
    for _, trajectory in trajectories(db, [session], veil):
        return trajectory
    raise TrajectoryError(f"the session {session} has no messages")


def sessions_in(db: "DuckDBPyConnection", prefix: str = "") -> list[str]:
    """The last active first."""
    return [session for (session,) in db.execute(sql("sessions", prefix=literal(prefix))).fetchall()]


def trajectories(db: "DuckDBPyConnection", sessions: Sequence[str], veil: Veil) -> Iterator[tuple[str, Trajectory]]:
    """Those of the sessions that have messages, one at a time, each with its id."""
    db.execute(sql("records", sessions=", ".join(map(literal, sessions))))
    rows = itertools.chain.from_iterable(iter(lambda: db.fetchmany(2048), []))
    for session, records in itertools.groupby(map(Record._make, rows), attrgetter("session")):
        if trajectory := assemble(records, veil):
            yield session, trajectory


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

"""The waste of every stored session, worked out once for each change of it and kept in a cache."""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from heal_observe.store import Store
from heal_observe.trajectory.dag import WasteKind
from heal_observe.trajectory.moves import drafts_of, moves_of
from heal_observe.trajectory.secrecy import Veil
from heal_observe.trajectory.spending import spending_of
from heal_observe.trajectory.stored import sql, trajectories
from heal_observe.trajectory.turns import Trajectory
from heal_observe.trajectory.waste import find_waste

_EVENTS_AT_ONCE = 50_000


@dataclass(frozen=True)
class SessionWaste:
    session: str
    agent: str
    steps: int
    tokens: int
    wasted: int
    estimated: bool
    by_kind: dict[WasteKind, int]
    """Only the kinds that were found. They add up to `wasted`."""


class Ranking(NamedTuple):
    sessions: list[SessionWaste]
    """The most wasteful first."""
    pending: int
    """The sessions that are new or have changed since `refresh`. The changed ones keep their last figures."""


class _Stamp(NamedTuple):
    session: str
    stamp: str
    events: int


class WasteIndex:
    """The cache holds figures and no content, and may be deleted at any time. Safe in many threads and processes."""

    def __init__(self, store: Store, cache_folder: Path) -> None:
        self._store = store
        home = hashlib.sha256(bytes(store.home.absolute())).hexdigest()[:16]
        self._path = cache_folder / "waste" / f"{home}-{_version()}.sqlite"

    def ranking(self) -> Ranking:
        """Analyses nothing, and so is quick enough for a page."""
        stamps, known = self._stamps(), self._known()
        rows = (json.loads(entry[1]) for stamp in stamps if (entry := known.get(stamp.session)) and entry[1])
        sessions = [
            SessionWaste(**row | {"by_kind": {WasteKind(k): n for k, n in row["by_kind"].items()}}) for row in rows
        ]
        return Ranking(sorted(sessions, key=lambda each: -each.wasted), len(_stale(stamps, known)))

    def refresh(self, most: int | None = None) -> int:
        """Analyses the pending sessions, or the `most` last active of them. Returns how many."""
        for older in set(self._path.parent.glob(f"{self._path.name.partition('-')[0]}-*.sqlite")) - {self._path}:
            older.unlink(missing_ok=True)
        stamps, known = self._stamps(), self._known()
        if gone := known.keys() - {stamp.session for stamp in stamps}:
            with self._cache() as db:
                db.executemany(sql("cache_forget"), [(session,) for session in gone])
        if not (stale := _stale(stamps, known)[:most]):
            return 0
        veil = Veil()
        for batch in _batches(stale):
            with self._store.connect() as log:
                loaded = trajectories(log, [stamp.session for stamp in batch], veil)
                figures = {session: _figures(session, trajectory) for session, trajectory in loaded}
            rows = [(stamp.session, stamp.stamp, figures.get(stamp.session, "")) for stamp in batch]
            with self._cache() as db:
                db.executemany(sql("cache_save"), rows)
        return len(stale)

    def _stamps(self) -> list[_Stamp]:
        with self._store.connect() as log:
            return list(map(_Stamp._make, log.execute(sql("stamps")).fetchall()))

    def _known(self) -> dict[str, tuple[str, str]]:
        try:
            with self._cache() as db:
                return {session: (stamp, figures) for session, stamp, figures in db.execute(sql("cache_read"))}
        except sqlite3.OperationalError:  # Busy or full, which deleting it would not mend.
            raise
        except sqlite3.DatabaseError:
            self._path.unlink(missing_ok=True)
            return {}

    @contextmanager
    def _cache(self) -> Generator[sqlite3.Connection]:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=30)) as db, db:
            db.execute(sql("cache_create"))
            yield db


def _stale(stamps: Sequence[_Stamp], known: dict[str, tuple[str, str]]) -> list[_Stamp]:
    return [stamp for stamp in stamps if known.get(stamp.session, ("",))[0] != stamp.stamp]


def _batches(stamps: Sequence[_Stamp]) -> Iterator[list[_Stamp]]:
    batch, events = list[_Stamp](), 0
    for stamp in stamps:
        if batch and events + stamp.events > _EVENTS_AT_ONCE:
            yield batch
            batch, events = [], 0
        batch.append(stamp)
        events += stamp.events
    yield batch


def _figures(session: str, trajectory: Trajectory) -> str:
    """A `SessionWaste` as JSON. The steps' links and words would be half of the work, and are not needed."""
    turns, kinds = trajectory.turns, Counter[WasteKind]()
    moves, spending = moves_of(turns), spending_of(turns)
    steps = len(drafts_of(moves, turns))
    for waste in find_waste(moves, turns, spending):
        kinds[waste.kind] += waste.tokens
    totals = steps, sum(spending.read) + sum(spending.written), kinds.total(), spending.estimated
    return json.dumps(vars(SessionWaste(session, trajectory.agent, *totals, kinds)))


@cache
def _version() -> str:
    """A hash of the rules, so that no change of them is ever answered with old figures."""
    here = Path(__file__).parent
    files = (path for folder in (here, here.with_name("actions")) for path in sorted(folder.glob("*.*")))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files if path.is_file())).hexdigest()[:16]

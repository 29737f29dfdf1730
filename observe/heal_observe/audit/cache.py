"""Keeps the findings in step with the log. Only the sessions that changed are audited again, unless the rules did."""

import fcntl
import sqlite3
from collections.abc import Generator, Iterable
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from heal_observe.audit.finding import Entity, Finding, moment
from heal_observe.audit.statements import sql
from heal_observe.configuration import user_file
from heal_observe.store import Store, StoreError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

FORMAT_VERSION = 1
_FILE = "findings.sqlite"
_LIBRARY = Path(__file__).parents[1]
_JUDGES = ("audit/*.py", "audit/*.toml", "audit/sql/*.sql", "actions/*.py", "actions/*.toml", "masking.py", "shapes.py")


def refresh(store: Store) -> int:
    """Returns how many sessions it audited. Readers see the findings as they were, until it is done.

    Raises StoreError, or ConfigurationError for the user's rules.
    """
    with _alone(store.home) as folder:
        try:
            return _refresh(store)
        except sqlite3.DatabaseError:  # Damaged, or of another version. The log can give all of it again.
            _empty(folder)
        try:
            return _refresh(store)
        except sqlite3.Error as error:
            raise StoreError(f"{folder} cannot be written: {error}") from error


def forget_findings(home: Path) -> None:
    """Removes the cache, with all that it quotes from the log."""
    if (home / "audit").is_dir():
        with _alone(home) as folder:
            _empty(folder)


@contextmanager
def open_cache(home: Path, create: bool = False) -> Generator[sqlite3.Connection]:
    """Without `create`, a cache that is not made yet reads as an empty one."""
    path = home / "audit" / _FILE
    if create:
        path.touch(mode=0o600)
    with closing(sqlite3.connect(path if path.exists() else ":memory:", timeout=60)) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version == FORMAT_VERSION:
            yield db
        elif not create:
            with closing(sqlite3.connect(":memory:")) as empty:
                empty.executescript(sql("cache.create", version=FORMAT_VERSION))
                yield empty
        elif version:
            raise sqlite3.DatabaseError(f"{path} is of version {version}")
        else:
            db.executescript(sql("cache.create", version=FORMAT_VERSION))
            yield db


def _refresh(store: Store) -> int:
    rules_file = user_file().with_name("audit.toml")
    with open_cache(store.home, create=True) as cache:
        # Both are taken before the work, so that a change during it is seen next time.
        state, known = (_rules_stamp(rules_file), _log_stamp(store)), cache.execute(sql("cache.state")).fetchone()
        if state == known and state[1]:
            return 0
        cache.executescript(sql("cache.settings"))
        with store.connect() as log, cache:
            now: dict[str, str] = dict(log.execute(sql("log.stamps")).fetchall())
            then: dict[str, str] = dict(cache.execute(sql("cache.stamps")))
            same_rules = state[0] == known[0]
            changed = {session: stamp for session, stamp in now.items() if not same_rules or then.get(session) != stamp}
            for statement in ("cache.drop_findings", "cache.drop_session"):
                cache.executemany(sql(statement), [(name,) for name in then if name in changed or name not in now])
            if changed or not same_rules:
                _audit(log, cache, changed, rules_file)
            cache.execute(sql("cache.set_state"), state)
        return len(changed)


def _audit(log: "DuckDBPyConnection", cache: sqlite3.Connection, stamps: dict[str, str], rules_file: Path) -> None:
    from heal_observe.audit.rules import load_rules  # Slow to import, and not needed when nothing has changed.
    from heal_observe.audit.scan import audit_sessions

    unread = dict[str, int]()
    for session, audit in audit_sessions(log, stamps, load_rules(rules_file)):
        unread[session] = audit.unread
        _add(cache, audit.findings)
    for session, agent, user, host, time, calls, blind in log.execute(sql("log.sessions")).fetchall():
        row = (session, agent, user, host, moment(time), calls, blind, unread.get(session, 0), stamps[session])
        cache.execute(sql("cache.add_session"), row)


def _add(cache: sqlite3.Connection, findings: Iterable[Finding]) -> None:
    for finding in findings:
        entities = (getattr(finding, entity) for entity in Entity)
        cache.execute(sql("cache.add_finding"), (finding.id, finding.severity.rank, finding.time, *entities))
        cache.execute(sql("cache.add_details"), (finding.id, orjson.dumps(finding)))


def _rules_stamp(rules_file: Path) -> str:
    """Of the rules, and of the code that applies them."""
    files = [path for pattern in _JUDGES for path in sorted(_LIBRARY.glob(pattern))]
    return sha256(b"\0".join(path.read_bytes() for path in (*files, rules_file) if path.is_file())).hexdigest()


def _log_stamp(store: Store) -> str:
    """The store's files never change, so their names tell whether the log has. Empty if that is not known."""
    try:
        store.keep_runs(wait=0.05)
    except (StoreError, OSError):
        return ""
    with store.catalog() as catalog:
        return sha256(" ".join(catalog.segments()).encode()).hexdigest()


@contextmanager
def _alone(home: Path) -> Generator[Path]:
    """A second audit waits for the first, and then has nothing to do."""
    from heal_observe.store.sweeping import in_use

    folder = home / "audit"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with in_use(folder, fcntl.LOCK_EX):
        yield folder


def _empty(folder: Path) -> None:
    for path in folder.glob(f"{_FILE}*"):
        path.unlink(missing_ok=True)

"""Answers questions from the cached findings. None of them reads the log."""

import sqlite3
import time
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import orjson

from heal_observe.audit.cache import forget_findings, open_cache
from heal_observe.audit.finding import Category, Entity, Evidence, Finding, Severity, moment
from heal_observe.audit.statements import sql
from heal_observe.store import StoreError

Counts = dict[Severity, int]
"""The gravest first."""
_OF_SESSIONS = (Entity.AGENT, Entity.USER, Entity.HOST, Entity.SESSION)


@dataclass(frozen=True)
class Filter:
    severity: Severity = Severity.LOW
    """The least."""
    days: int | None = None
    entities: Mapping[Entity, str] = field(default_factory=dict[Entity, str])


@dataclass(frozen=True)
class Risk:
    """The findings of one agent, user, domain or the like."""

    name: str
    sessions: int
    counts: Counts


@dataclass(frozen=True)
class Coverage:
    sessions: int
    tool_calls: int
    sessions_without_content: int
    """They could not be audited, or only in part."""
    unread_calls: int
    """Shell calls whose script was missing, too long or too deeply nested."""


class Findings:
    def __init__(self, db: sqlite3.Connection, chosen: Filter) -> None:
        self._db = db
        self._chosen = chosen

    def where(self, entity: Entity, name: str) -> "Findings":
        """Fewer of them. `where(Entity.CATEGORY, Category.CHAIN)` gives the leak chains."""
        return Findings(self._db, replace(self._chosen, entities={**self._chosen.entities, entity: name}))

    def at_least(self, severity: Severity) -> "Findings":
        return Findings(self._db, replace(self._chosen, severity=severity))

    def names(self, entity: Entity) -> list[str]:
        """All that it can be filtered by. Agents, users, hosts and sessions are named even if they have no finding."""
        table = "sessions" if entity in _OF_SESSIONS else "findings"
        return [name for (name,) in self._db.execute(sql("cache.names", entity=Entity(entity), table=table))]

    def queue(self, limit: int | None = None, offset: int = 0) -> list[Finding]:
        """The gravest first, and of those the newest."""
        return [_finding(json) for (json,) in self._ask("queue", -1 if limit is None else limit, offset)]

    def one(self, finding_id: str) -> Finding | None:
        row = self._db.execute(sql("cache.one"), (finding_id,)).fetchone()
        return _finding(row[0]) if row else None

    def counts(self) -> Counts:
        return _counts(self._ask("counts"))

    def days(self) -> dict[str, Counts]:
        """By date in UTC, for the days that have findings."""
        days = dict[str, list[tuple[int, int]]]()
        for day, rank, count in self._ask("days"):
            days.setdefault(day, []).append((rank, count))
        return {day: _counts(pairs) for day, pairs in days.items()}

    def top(self, entity: Entity, limit: int = 10) -> list[Risk]:
        """Those with the gravest findings first."""
        rows = self._ask("top", limit, entity=Entity(entity))
        return [Risk(name, sessions, _counts(enumerate(counts))) for name, sessions, *counts in rows]

    def coverage(self) -> Coverage:
        conditions, values = self._conditions(_OF_SESSIONS)
        return Coverage(*map(int, self._db.execute(sql("cache.coverage", chosen=conditions), values).fetchone()))

    def _ask(self, name: str, *more: int, entity: str = "") -> sqlite3.Cursor:
        conditions, values = self._conditions(Entity)
        statement = sql(f"cache.{name}", chosen=f"{conditions} AND +rank >= ?", entity=entity)
        return self._db.execute(statement, (*values, self._chosen.severity.rank, *more))

    def _conditions(self, entities: Iterable[Entity]) -> tuple[str, list[str]]:
        days, given = self._chosen.days, self._chosen.entities
        since = moment(max(time.time_ns() - days * 86_400 * 10**9, 0)) if days else ""
        named = [entity for entity in entities if entity in given]
        conditions = " AND ".join(["time >= ?", *(f"{entity} = ?" for entity in named)])
        return conditions, [since, *(given[entity] for entity in named)]


@contextmanager
def open_findings(home: Path, chosen: Filter | None = None) -> Generator[Findings]:
    """As of the last `refresh`. It waits for no audit, and all answers are of one moment."""
    try:
        with open_cache(home) as db:
            db.execute("BEGIN")
            yield Findings(db, chosen or Filter())
    except sqlite3.DatabaseError as error:
        forget_findings(home)
        raise StoreError(f"the audit's cache could not be read ({error}), and is removed: run it again") from error


def _counts(by_rank: Iterable[tuple[int, int]]) -> Counts:
    counts = dict(by_rank)
    return {severity: counts.get(severity.rank, 0) for severity in reversed(Severity)}


def _finding(json: bytes) -> Finding:
    fields = orjson.loads(json)
    fields["severity"], fields["category"] = Severity(fields["severity"]), Category(fields["category"])
    fields["evidence"] = tuple(Evidence(**each) for each in fields["evidence"])
    return Finding(**fields)

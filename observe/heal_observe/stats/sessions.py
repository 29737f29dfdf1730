"""The sessions of every agent, and the events of one."""

from dataclasses import dataclass
from typing import Any

from heal_observe.stats.ledger import Ledger

SESSIONS_A_PAGE = 50
EVENTS_A_PAGE = 200


@dataclass(frozen=True)
class Session:
    id: str
    agent: str
    began: float
    ended: float
    repository: str | None
    model: str | None
    subject: str | None
    """The failure that a run of heal began with, or else the first prompt."""
    outcome: str | None
    events: int
    steps: int
    failures: int
    tokens: int | None
    cost: float | None

    @property
    def seconds(self) -> float | None:
        """Unknown where the log has no times of its own, and all its events stand at one instant."""
        return length if (length := self.ended - self.began) >= 0.001 else None


@dataclass(frozen=True)
class Listing:
    id: str
    total: int


def sessions(ledger: Ledger, agent: str = "", search: str = "", page: int = 1) -> tuple[list[Session], int]:
    """One page, the last active first, and how many there are in all."""
    skip = (page - 1) * SESSIONS_A_PAGE
    found = ledger.ask("listing", Listing, agent=agent, search=search, most=SESSIONS_A_PAGE, skip=skip)
    return (summaries(ledger, [listed.id for listed in found]), found[0].total) if found else ([], 0)


def summaries(ledger: Ledger, ids: list[str]) -> list[Session]:
    return ledger.ask("sessions", Session, ids=ids)


def session_ids(ledger: Ledger) -> set[str]:
    """Events that name no session count as one, with an empty id."""
    return {row["id"] for row in ledger.ask("session_ids", dict[str, Any])}


def agent_names(ledger: Ledger) -> list[str]:
    return [row["agent"] for row in ledger.ask("agent_names", dict[str, Any])]


def events_of(ledger: Ledger, session: str, page: int = 1) -> list[dict[str, Any]]:
    """In order, with the schema's own keys."""
    skip = (page - 1) * EVENTS_A_PAGE
    rows = ledger.ask("timeline", dict[str, Any], columns=".*", session=session, most=EVENTS_A_PAGE, skip=skip)
    return [{key: value for key, value in row.items() if value is not None} for row in rows]


def page_of(ledger: Ledger, session: Session, event: str) -> int | None:
    """The page of `events_of` that has it."""
    rows = ledger.ask("timeline", dict[str, Any], columns="^event.id$", session=session.id, most=session.events, skip=0)
    return next((n // EVENTS_A_PAGE + 1 for n, row in enumerate(rows) if row["event.id"] == event), None)

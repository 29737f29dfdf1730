"""How well heal does: what it fixes, at what price, and where it fails."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from heal_observe.stats.ledger import Ledger, share
from heal_observe.stats.trends import Trend, trend

MOST_ROWS = 12


@dataclass(frozen=True)
class Record:
    """Of the runs that had something to mend: all of them, or those of one repository, model or kind of error."""

    name: str | None
    healed: int
    degraded: int
    iterations_per_fix: float | None
    tokens_per_fix: float | None
    """What the degraded runs spent counts too."""
    cost_per_fix: float | None
    seconds_per_fix: float | None

    @property
    def runs(self) -> int:
        return self.healed + self.degraded

    @property
    def success(self) -> float | None:
        return share(self.healed, self.runs)


@dataclass(frozen=True)
class Day:
    day: date
    healed: int
    degraded: int


@dataclass(frozen=True)
class Fixes:
    iterations: int
    runs: int


@dataclass(frozen=True)
class Outcome:
    outcome: str
    runs: int


@dataclass(frozen=True)
class Strategy:
    name: str
    runs: int
    fixed: int
    after_failure: int
    """The runs in which it was tried once a candidate had failed."""
    rescued: int

    @property
    def rescue_rate(self) -> float | None:
        return share(self.rescued, self.after_failure)


@dataclass(frozen=True)
class Fingerprint:
    fingerprint: str
    runs: int
    degraded: int
    example: str | None
    latest_run: str


@dataclass(frozen=True)
class Module:
    repository: str | None
    path: str
    runs: int
    degraded: int
    failed_iterations: int


@dataclass(frozen=True)
class Repairs:
    overall: Record
    outcomes: list[Outcome]
    days: list[Day]
    repositories: list[Record]
    models: list[Record]
    error_kinds: list[Record]
    iterations: list[Fixes]
    strategies: list[Strategy]
    fingerprints: list[Fingerprint]
    modules: list[Module]

    def trend(self, most: int) -> Trend:
        healed = ((day.day, "healed", day.healed) for day in self.days)
        return trend([*healed, *((day.day, "degraded", day.degraded) for day in self.days)], most)


def repairs(ledger: Ledger) -> Repairs:
    ledger.prepare("endings", "runs")
    records: dict[str, list[Record]] = {"overall": [], "repository": [], "model": [], "error_kind": []}
    for row in ledger.ask("records", dict[str, Any], most=MOST_ROWS):
        records[row.pop("aspect")].append(Record(**row))
    return Repairs(
        overall=records["overall"][0],
        outcomes=ledger.ask("outcomes", Outcome),
        days=ledger.ask("days", Day),
        repositories=records["repository"],
        models=records["model"],
        error_kinds=records["error_kind"],
        iterations=ledger.ask("iterations", Fixes),
        strategies=ledger.ask("strategies", Strategy),
        fingerprints=ledger.ask("fingerprints", Fingerprint, most=MOST_ROWS),
        modules=ledger.ask("modules", Module, most=MOST_ROWS),
    )


@dataclass(frozen=True)
class Fix:
    run: str
    ended: float
    repository: str | None
    model: str | None
    failure: str | None
    iterations: int | None
    tokens: int | None
    cost: float | None
    seconds: float | None


def latest_fixes(ledger: Ledger) -> list[Fix]:
    ledger.prepare("endings", "runs")
    return ledger.ask("fixes", Fix, most=MOST_ROWS)

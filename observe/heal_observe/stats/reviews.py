"""The queue of degraded runs, and the record of those that somebody has reviewed."""

import contextlib
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from heal_observe.stats.ledger import Ledger

FORMAT_VERSION = 1
PAGE = 50


@dataclass(frozen=True)
class Degradation:
    run: str
    turn: str
    ended: float
    repository: str | None
    model: str | None
    error_kind: str | None
    reason: str | None
    failure: str | None
    iterations: int | None
    total: int
    """How many there are on all pages."""


@dataclass(frozen=True)
class Ending:
    """Of a run's latest turn."""

    turn: str
    outcome: str | None
    repository: str | None
    reason: str | None
    failures: list[str] | None
    modules: list[str] | None
    report: str | None


@dataclass(frozen=True)
class Reviews:
    """A review is of one turn, so a run that is resumed and degrades again comes back."""

    home: Path

    @property
    def _path(self) -> Path:
        return self.home / "reviews.jsonl"

    def mark(self, turn: str, reviewed: bool) -> None:
        record = {"format_version": FORMAT_VERSION, "turn": turn, "reviewed": reviewed, "time": int(time.time())}
        with open(self._path, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            log.write(f"\n{json.dumps(record)}")  # On a line of its own, even after one that a crash cut short.

    def turns(self) -> set[str]:
        marks: dict[str, bool] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with contextlib.suppress(ValueError, KeyError, TypeError):
                record = json.loads(line)
                marks[record["turn"]] = record["reviewed"]
        return {turn for turn, reviewed in marks.items() if reviewed}

    def queue(self, ledger: Ledger, reviewed: bool = False, page: int = 1) -> list[Degradation]:
        """The newest first."""
        ledger.prepare("endings")
        marked = json.dumps(list(self.turns()))
        return ledger.ask("queue", Degradation, marked=marked, reviewed=reviewed, most=PAGE, skip=(page - 1) * PAGE)

    def waiting(self, ledger: Ledger) -> int:
        return next((degradation.total for degradation in self.queue(ledger)), 0)


def ending(ledger: Ledger, run: str) -> Ending | None:
    return next(iter(ledger.ask("ending", Ending, session=run)), None)

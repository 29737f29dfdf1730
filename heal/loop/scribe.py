"""Keeps the run's result and events abreast of the controller."""

from dataclasses import dataclass

from heal.agent.brief import Strategy
from heal.evidence.pack import Evidence
from heal.loop.result import Iteration
from heal.loop.session import MOST_STORED_DIAGNOSTICS, Session
from heal.loop.state import Attempt, State


@dataclass
class Scribe:
    session: Session
    _noted: int = 0

    def note_evidence(self, evidence: Evidence) -> None:
        """The newest, since whoever takes over starts from the best partial patch."""
        result = self.session.result
        if evidence.causes:
            result.hints = [hint for cause in evidence.causes for hint in cause.hints]
            places = (suspect.definition for suspect in evidence.suspects[:5])
            result.suspects = [f"{place.path}:{place.first} {place.name}".strip() for place in places]

    def note_state(self, state: State) -> None:
        for attempt in state.attempts[self._noted :]:
            if attempt.strategy is Strategy.MEMORY and not attempt.tried.kept:
                self.session.say("The remembered fix does not pass here.")
            else:
                self.session.note(state.best)
                self._note_iteration(attempt)
        self._noted = len(state.attempts)

    def _note_iteration(self, attempt: Attempt) -> None:
        iterations, verdict, kept = self.session.result.iterations, attempt.verdict, attempt.tried.kept
        iterations.append(
            Iteration(
                strategy=attempt.strategy,
                reasoning=attempt.reasoning,
                diff=attempt.tried.diff,
                diagnostics=list(attempt.tried.diagnostics[:MOST_STORED_DIAGNOSTICS]),
                fixed=verdict.fixed,
                fingerprint=attempt.fingerprint,
                kept=kept,
            )
        )
        self.session.recorder.emit(
            "other",
            {
                "heal.event": "iteration",
                "heal.iteration": len(iterations),
                "heal.strategy": attempt.strategy.value,
                "heal.fingerprint": attempt.fingerprint,
                "heal.outcome": "rolled back" if not kept else "accepted" if verdict.accepted else "progress",
                "heal.findings": [finding.summary for finding in verdict.findings[:5]],
                "heal.files": sorted(verdict.tree.changes),
            },
        )

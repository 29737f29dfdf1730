"""Keeps the run's result and events abreast of the controller, so that even a killed run has a report."""

from dataclasses import dataclass

from heal.agent.brief import Strategy
from heal.evidence.pack import Evidence
from heal.loop.result import MOST_STORED_DIAGNOSTICS, Iteration
from heal.loop.session import Session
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
            self.session.save()

    def note_state(self, state: State) -> None:
        result, strategies = self.session.result, [attempt.strategy for attempt in state.attempts]
        result.plan, result.messages = state.plan, list(state.messages)
        result.repairs, result.repeated_patches = state.iterations, state.repeated_patches
        result.recalled_fixes = strategies.count(Strategy.MEMORY)
        result.edge_test_tries = strategies.count(Strategy.EDGE_TESTS)
        for attempt in state.attempts[self._noted :]:
            if attempt.strategy is Strategy.MEMORY and not attempt.tried.kept:
                self.session.say("The remembered fix does not pass here.")
            else:
                self.session.note(state.best)
                self._note_iteration(attempt, state)
        self._noted = len(state.attempts)
        if not state.best.accepted:
            self.session.save()

    def _note_iteration(self, attempt: Attempt, state: State) -> None:
        iterations, verdict = self.session.result.iterations, attempt.verdict
        iteration = Iteration(
            strategy=attempt.strategy,
            reasoning=attempt.reasoning,
            diff=attempt.tried.diff,
            diagnostics=list(attempt.tried.diagnostics[:MOST_STORED_DIAGNOSTICS]),
            fixed=verdict.fixed,
            fingerprint=attempt.fingerprint,
            kept=attempt.tried.kept,
            number=0 if attempt.strategy in (Strategy.MEMORY, Strategy.EDGE_TESTS) else state.iterations,
            message=len(state.messages),
        )
        iterations.append(iteration)
        self.session.recorder.emit(
            "other",
            {
                "heal.event": "iteration",
                "heal.iteration": len(iterations),
                "heal.title": iteration.title,
                "heal.strategy": attempt.strategy.value,
                "heal.fingerprint": attempt.fingerprint,
                "heal.outcome": iteration.outcome,
                "heal.findings": [finding.summary for finding in verdict.findings[:5]],
                "heal.files": sorted(verdict.tree.changes),
            },
        )

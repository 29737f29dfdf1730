"""Where a repair stands, and the pure decisions that move it on: what to keep, and when to change strategy."""

from dataclasses import dataclass, replace
from typing import Self

from heal.agent.brief import Proposal, Strategy, Tried
from heal.evidence.diagnostic import Diagnostic
from heal.evidence.fingerprint import fingerprint
from heal.verdict.judge import Verdict

MOST_REPEATED_PATCHES = 3


@dataclass(frozen=True)
class Attempt:
    strategy: Strategy
    reasoning: str
    verdict: Verdict
    fingerprint: str | None
    tried: Tried


@dataclass(frozen=True)
class State:
    best: Verdict
    """At first the project as it came, with its failures as findings."""
    fingerprints: frozenset[str]
    strategy: Strategy = Strategy.DIRECT
    attempts: tuple[Attempt, ...] = ()
    repeated_patches: int = 0

    @classmethod
    def starting_from(cls, verdict: Verdict) -> Self:
        return cls(verdict, frozenset([fingerprint(verdict.findings)]))

    @property
    def is_stuck(self) -> bool:
        return self.repeated_patches >= MOST_REPEATED_PATCHES

    def has_tried(self, proposal: Proposal) -> bool:
        tried = (attempt.verdict.tree for attempt in self.attempts)
        return not proposal.tree.changes or any(tree.changes == proposal.tree.changes for tree in tried)

    def after_repeated_patch(self) -> Self:
        return replace(self, strategy=_after(self.strategy), repeated_patches=self.repeated_patches + 1)

    def after(self, proposal: Proposal, verdict: Verdict, hints: list[Diagnostic]) -> Self:
        kept = self.is_progress(verdict)
        name = None if verdict.accepted else fingerprint(verdict.findings)
        tried = Tried(verdict.tree.patch_from(self.best.tree).text, [*verdict.diagnostics, *hints], kept)
        strategy = Strategy.DIRECT if kept else _after(self.strategy) if name in self.fingerprints else self.strategy
        return replace(
            self,
            best=verdict if kept else self.best,
            fingerprints=self.fingerprints | {name or ""},
            strategy=strategy,
            attempts=(*self.attempts, Attempt(self.strategy, proposal.reasoning, verdict, name, tried)),
        )

    def is_progress(self, verdict: Verdict) -> bool:
        """More tests pass, and none regressed."""
        return verdict.accepted or (verdict.does_no_harm and verdict.gains > self.best.gains)


def _after(strategy: Strategy) -> Strategy:
    """From the last strategy it is back to the second: each repeat must change the ask."""
    return Strategy.REWRITE if strategy is Strategy.ROOT_CAUSE else Strategy.ROOT_CAUSE

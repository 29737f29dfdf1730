"""Where a repair stands, and the pure decisions that move it on: what to keep, what to try next, and when to stop."""

from collections.abc import Sequence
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
    iterations: int = 0
    """Those that count against the cap: the model's repairs since the user last spoke."""
    repeated_patches: int = 0
    plan: str = ""
    messages: tuple[str, ...] = ()

    @classmethod
    def starting_from(cls, verdict: Verdict) -> Self:
        return cls(verdict, frozenset([fingerprint(verdict.findings)]))

    def why_stop(self, max_iterations: int) -> str | None:
        if self.iterations >= max_iterations:
            return f"the cap of {max_iterations} iterations was reached"
        if self.repeated_patches >= MOST_REPEATED_PATCHES:
            return "the model kept repeating a patch that had failed"
        return None

    def has_tried(self, proposal: Proposal) -> bool:
        tried = (attempt.verdict.tree for attempt in self.attempts)
        return not proposal.tree.changes or any(tree.changes == proposal.tree.changes for tree in tried)

    def is_progress(self, verdict: Verdict) -> bool:
        """More tests pass, and none regressed."""
        return verdict.accepted or (verdict.does_no_harm and verdict.gains > self.best.gains)

    def after(self, proposal: Proposal, verdict: Verdict, hints: Sequence[Diagnostic] = ()) -> Self:
        kept = self.is_progress(verdict)
        state = self.with_attempt(self.strategy, proposal, verdict, kept, hints)
        name = state.attempts[-1].fingerprint or ""
        strategy = Strategy.DIRECT if kept else _after(self.strategy) if name in self.fingerprints else self.strategy
        return replace(
            state, fingerprints=self.fingerprints | {name}, strategy=strategy, iterations=self.iterations + 1
        )

    def after_repeated_patch(self) -> Self:
        return replace(self, strategy=_after(self.strategy), repeated_patches=self.repeated_patches + 1)

    def after_message(self, message: str) -> Self:
        """The user has more to say, so the model gets a fresh allowance."""
        return replace(self, messages=(*self.messages, message), iterations=0, repeated_patches=0)

    def with_attempt(
        self, strategy: Strategy, proposal: Proposal, verdict: Verdict, kept: bool, hints: Sequence[Diagnostic] = ()
    ) -> Self:
        """On its own, for a candidate that neither uses up an iteration nor forces a strategy."""
        name = None if verdict.accepted else fingerprint(verdict.findings)
        tried = Tried(verdict.tree.patch_from(self.best.tree).text, [*verdict.diagnostics, *hints], kept)
        attempt = Attempt(strategy, proposal.reasoning, verdict, name, tried)
        return replace(self, best=verdict if kept else self.best, attempts=(*self.attempts, attempt))


def _after(strategy: Strategy) -> Strategy:
    """From the last strategy it is back to the second: each repeat must change the ask."""
    return Strategy.REWRITE if strategy is Strategy.ROOT_CAUSE else Strategy.ROOT_CAUSE

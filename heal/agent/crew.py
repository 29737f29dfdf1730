"""Chooses who answers a brief: the usual model or the strong one, and the agent that suits that model's size."""

from dataclasses import dataclass

from heal.agent.brief import Brief, Proposal, Strategy
from heal.agent.react import ReactAgent
from heal.agent.small import SmallAgent, is_small, rewritable


@dataclass(frozen=True)
class Crew:
    usual: ReactAgent
    small: SmallAgent
    """For the usual model, if that turns out to be small."""
    strong: ReactAgent | None

    def propose(self, brief: Brief) -> Proposal:
        if self.strong and brief.strategy.is_forced:
            return self.strong.propose(brief)
        only_mends = not (brief.needs_proof or brief.messages or brief.strategy is Strategy.EDGE_TESTS)
        if only_mends and is_small(self.small.model.profile) and rewritable(brief.evidence):
            return self.small.propose(brief)
        return self.usual.propose(brief)

    def plan(self, brief: Brief) -> str:
        return self.usual.plan(brief)

"""The repair loop.

    baseline -> [ evidence -> model -> edit -> pyright -> targets -> spans on failure -> all tests ] x5 -> verdict

The agent proposes, the judge decides, and `State` says what is kept, which strategy comes next, and when to stop.
"""

from dataclasses import dataclass

from heal.agent.brief import Agent, Brief, GaveUp, Proposal
from heal.evidence.hints import hints_for
from heal.evidence.pack import Evidence, gather
from heal.loop.scribe import Scribe
from heal.loop.state import State
from heal.verdict.judge import Judge


@dataclass
class Controller:
    judge: Judge
    agent: Agent
    scribe: Scribe
    task: str | None
    max_iterations: int
    state: State
    base: str | None = None
    """A commit at which the tests passed, if one is known."""
    _evidence: Evidence | None = None

    def repair(self) -> None:
        """Returns once `state.best` has passed the whole verdict. Raises GaveUp otherwise."""
        while not self.state.best.accepted:
            if why := self.state.why_stop(self.max_iterations):
                raise GaveUp(why)
            proposal = self.agent.propose(self.brief())
            self.move_to(self.state.after_repeated_patch() if self.state.has_tried(proposal) else self._check(proposal))

    def brief(self) -> Brief:
        state, needs_proof = self.state, self.judge.needs_proof
        tried = [attempt.tried for attempt in state.attempts]
        return Brief(self.task, needs_proof, self._gather(), state.strategy, tried, state.plan, state.messages)

    def move_to(self, state: State) -> None:
        self.state = state
        self.scribe.note_state(state)

    def _gather(self) -> Evidence:
        """About the best version so far, and again only when that changes."""
        best, judge = self.state.best, self.judge
        if self._evidence is None or self._evidence.tree is not best.tree:
            self._evidence = gather(judge.bench, best.tree, judge.baseline.suite, best.failures, self.base)
            judge.checker.prepare([suspect.definition.path for suspect in self._evidence.suspects[:1]])
            self.scribe.note_evidence(self._evidence)
        return self._evidence

    def _check(self, proposal: Proposal) -> State:
        state, judge = self.state, self.judge
        verdict = judge.judge(proposal.tree, to_beat=state.best.gains)
        # A candidate that is kept gets evidence of its own. Of one that is not, only the telling spans remain.
        failures = {} if state.is_progress(verdict) else verdict.failures
        return state.after(proposal, verdict, hints_for(judge.bench, verdict.tree, failures, self._gather()))

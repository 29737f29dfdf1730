"""The repair loop.

    baseline -> [ evidence -> model -> edit -> pyright -> targets -> spans on failure -> all tests ] x5 -> verdict

The agent proposes, the judge decides, and `State` says what is kept and which strategy comes next.
"""

from collections.abc import Callable
from dataclasses import dataclass

from heal.agent.brief import Agent, Brief, GaveUp, Proposal
from heal.evidence.causes import find_causes
from heal.evidence.pack import Evidence, gather
from heal.loop.state import State
from heal.verdict.judge import Judge


@dataclass
class Controller:
    judge: Judge
    agent_for: Callable[[Brief], Agent]
    task: str | None
    max_iterations: int
    state: State
    on_change: Callable[[State, Evidence], None]
    _evidence: Evidence | None = None

    def repair(self) -> None:
        """Returns once `state.best` has passed the whole verdict. Raises GaveUp otherwise."""
        while not self.state.best.accepted:
            if len(self.state.attempts) >= self.max_iterations:
                raise GaveUp(f"the cap of {self.max_iterations} iterations was reached")
            if self.state.is_stuck:
                raise GaveUp("the model kept repeating a patch that had failed")
            self.step()

    def step(self) -> None:
        state, evidence = self.state, self.evidence()
        tried = [attempt.tried for attempt in state.attempts]
        brief = Brief(self.task, self.judge.needs_proof, evidence, state.strategy, tried)
        proposal = self.agent_for(brief).propose(brief)
        self.state = state.after_repeated_patch() if state.has_tried(proposal) else self._check(proposal)
        self.on_change(self.state, evidence)

    def evidence(self) -> Evidence:
        """About the best version so far. It is gathered again only when that changes."""
        best, judge = self.state.best, self.judge
        if self._evidence is None or self._evidence.tree is not best.tree:
            self._evidence = gather(judge.bench, best.tree, judge.baseline.suite, best.failures)
            judge.checker.prepare([suspect.definition.path for suspect in self._evidence.suspects[:1]])
            self.on_change(self.state, self._evidence)
        return self._evidence

    def _check(self, proposal: Proposal) -> State:
        state, judge = self.state, self.judge
        verdict = judge.judge(proposal.tree, to_beat=state.best.gains)
        # A candidate that is kept gets evidence of its own. Of one that is not, only the telling spans remain.
        failures = {} if state.is_progress(verdict) else verdict.failures
        causes = find_causes(judge.bench, verdict.tree, judge.baseline.suite, failures)
        return state.after(proposal, verdict, [hint for cause in causes for hint in cause.hints])

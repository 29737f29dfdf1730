"""`--edge-tests`: once a fix is verified, the model adds tests for its boundaries, judged like any added test."""

from dataclasses import dataclass, replace

from heal.agent.brief import GaveUp, Strategy
from heal.agent.models.chat import ModelRefused
from heal.evidence.diagnostic import count
from heal.loop.controller import Controller
from heal.workspace.bench import OutOfTime

MOST_TRIES = 2


@dataclass(frozen=True)
class EdgeTests:
    remark: str
    """A sentence for the result."""
    doubt_the_fix: bool = False


def add_edge_tests(controller: Controller) -> EdgeTests:
    """Whatever happens, the controller's best stays a verified patch."""
    fix, earlier = controller.state.best, len(controller.state.attempts)
    failing: list[str] = []
    why = "the model wrote none that passed the verdict"
    try:
        for _ in range(MOST_TRIES):
            brief = controller.brief()
            brief = replace(brief, strategy=Strategy.EDGE_TESTS, tried=brief.tried[earlier:], plan="", fixed=fix.fixed)
            proposal = controller.agent.propose(brief)
            verdict = controller.judge.judge(proposal.tree)
            added = verdict.gains - fix.gains if verdict.accepted else frozenset[str]()
            controller.move_to(controller.state.with_attempt(Strategy.EDGE_TESTS, proposal, verdict, bool(added)))
            if added:
                return EdgeTests(f"Added {count(added, 'edge test')}.")
            # A test that cannot even be collected or set up says nothing about the fix.
            ran = (test for test, failure in verdict.failures.items() if failure.phase == "call")
            failing = [test for test in ran if fix.run and test not in fix.run.results] or failing
    except (GaveUp, ModelRefused) as stop:
        why = str(stop).rstrip(".")
    except OutOfTime:
        why = "the time was up"
    if failing:
        return EdgeTests(f"it fails {count(failing, 'edge test')} that the model wrote ({failing[0]})", True)
    return EdgeTests(f"No edge tests were added: {why}.")

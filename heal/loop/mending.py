"""Around the controller: memory, plan, repair, edge tests, and the patch or the reason."""

from collections.abc import Callable
from dataclasses import dataclass

from heal.agent.brief import GaveUp
from heal.agent.models.chat import Model
from heal.agent.opening import AuthorsChange
from heal.evidence.diagnostic import Diagnostic
from heal.loop.controller import Controller
from heal.loop.edge_tests import EdgeTests, add_edge_tests
from heal.loop.endings import hand_over, refuse, withhold
from heal.loop.journal import Journal
from heal.loop.metered import MeteredModel, Spent
from heal.loop.planning import Approver, AwaitsApproval, Planner
from heal.loop.recall import Recall
from heal.loop.result import Status
from heal.loop.scribe import Scribe
from heal.loop.session import Session
from heal.loop.settings import out_of_time
from heal.loop.staffing import assemble_crew
from heal.loop.state import State
from heal.verdict.baseline import Baseline
from heal.verdict.follow_up import FollowUpJudge
from heal.verdict.judge import Judge, Verdict
from heal.workspace.bench import Bench, OutOfTime
from heal.workspace.tree import Tree
from heal_sandbox.results import Outcome, TestRun


@dataclass(frozen=True)
class Assignment:
    """What a model is set to mend: the baseline's targets, or else the task."""

    bench: Bench
    tree: Tree
    baseline: Baseline
    change: AuthorsChange | None = None
    objection: Callable[[Tree], Diagnostic | None] = lambda _: None
    """Why a patch that passed the verdict is still no repair. Its detail is the run's reason."""
    earlier_run: TestRun | None = None
    """For a follow-up, whose `tree` has the earlier patch: the suite with that."""


def mend(
    session: Session, assignment: Assignment, model: Model, approve: Approver | None = None, message: str | None = None
) -> None:
    settings, task = session.settings, session.settings.task
    journal, spent = Journal(session.run.journal), Spent()
    if message:
        journal.record_message(session.masker.mask(message))
    judge, start = _judge_and_start(session, assignment)
    recall = Recall(session, journal, start)
    model = session.caller.guard(model)
    metered = MeteredModel(model, spent, settings, session.deadline, session.masker, session.recorder, journal)
    crew = assemble_crew(session, judge, metered, recall.recollection(), assignment.change)
    state, base = State.starting_from(start), assignment.change and assignment.change.base_commit
    controller = Controller(judge, crew, Scribe(session), task, settings.max_iterations, state, base)
    planner = Planner(session, journal, crew.plan, approve) if settings.plan else None
    try:
        _Repair(session, journal, recall, planner, controller, assignment.objection).carry_out()
    finally:
        session.result.calls, session.result.usage = spent.calls, spent.usage
        session.heard, session.unheard = journal.heard, journal.unheard()


def _judge_and_start(session: Session, assignment: Assignment) -> tuple[Judge, Verdict]:
    bench, tree, baseline, result = assignment.bench, assignment.tree, assignment.baseline, session.result
    judge = session.open_judge(bench, tree.original, baseline, needs_proof=not baseline.targets)
    if not assignment.earlier_run:
        return judge, Verdict.of_baseline(tree, baseline)
    judge = FollowUpJudge(
        bench,
        judge.checker,
        baseline,
        needs_proof=True,
        allow_test_edits=judge.allow_test_edits,
        task="\n".join(each.request for each in result.earlier),
        earlier=tree,
        earlier_run=assignment.earlier_run,
        request=lambda: [session.settings.task or "", *result.messages],
    )
    session.earlier_tree, result.failing = tree, []
    session.note(judge.start)
    result.passed = len(assignment.earlier_run.with_outcome(Outcome.PASSED))
    return judge, judge.start


@dataclass(frozen=True)
class _Repair:
    session: Session
    journal: Journal
    recall: Recall
    planner: Planner | None
    controller: Controller
    objection: Callable[[Tree], Diagnostic | None]

    def carry_out(self) -> None:
        session, controller = self.session, self.controller
        try:
            self.recall.try_known_fixes(controller)
            self._mend()
        except AwaitsApproval as waiting:
            session.end(Status.DEGRADED, str(waiting))
            return
        except (GaveUp, OutOfTime) as stop:
            why = stop if isinstance(stop, GaveUp) else out_of_time(session.settings)
            session.end(Status.DEGRADED, f"No patch passed the verdict: {why}.")
            self.recall.prepare_to_learn()
            return
        wants_tests = session.settings.edge_tests and not session.result.earlier
        worth_testing = wants_tests and not self.objection(controller.state.best.tree)
        edge_tests = self._edge_tests() if worth_testing else EdgeTests("")
        if objection := self.objection(controller.state.best.tree):
            refuse(session, objection)
        elif edge_tests.doubt_the_fix:
            withhold(session, edge_tests.remark)
        else:
            best, judge = controller.state.best, controller.judge
            only_tests = isinstance(judge, FollowUpJudge) and not judge.changes_source(best.tree)
            hand_over(session, best, judge.needs_proof, "It adds only tests." if only_tests else edge_tests.remark)
            self.recall.remember(controller.state)

    def _mend(self) -> None:
        inbox, mask = self.session.caller.inbox, self.session.masker.mask
        self.journal.inbox = lambda: {name: mask(message) for name, message in inbox().items()}
        while True:
            try:
                if self.planner:
                    self.planner.settle(self.controller)
                return self.controller.repair()
            except GaveUp:
                if not self._hear_the_user():
                    raise

    def _edge_tests(self) -> EdgeTests:
        self.journal.inbox = dict[str, str]  # The fix is settled, so what comes now is a follow-up.
        edge_tests = add_edge_tests(self.controller)
        while self._hear_the_user():
            edge_tests = add_edge_tests(self.controller)
        return edge_tests

    def _hear_the_user(self) -> bool:
        """Where an earlier turn stopped and the user resumed it with a message, the loop goes on with that."""
        if message := self.journal.next_message():
            self.controller.move_to(self.controller.state.after_message(message))
        return bool(message)

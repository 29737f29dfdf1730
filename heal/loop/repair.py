"""`heal run`, around the controller: baseline, memory, plan, repair, edge tests, and the patch or the reason."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from heal.agent.brief import GaveUp
from heal.agent.models.chat import Model
from heal.agent.models.choice import default_model, open_model
from heal.agent.opening import AuthorsChange
from heal.evidence.diagnostic import Diagnostic
from heal.loop.controller import Controller
from heal.loop.edge_tests import EdgeTests, add_edge_tests
from heal.loop.endings import end_without_repair, hand_over, refuse, withhold
from heal.loop.journal import Journal
from heal.loop.metered import MeteredModel, Spent, out_of_time
from heal.loop.planning import Approver, AwaitsApproval, Planner
from heal.loop.recall import Recall
from heal.loop.result import Status
from heal.loop.scribe import Scribe
from heal.loop.session import Session
from heal.loop.staffing import assemble_crew
from heal.loop.state import State
from heal.verdict.baseline import Baseline
from heal.verdict.judge import Verdict
from heal.workspace.bench import Bench, OutOfTime
from heal.workspace.tree import Tree


@dataclass(frozen=True)
class Assignment:
    """What a model is set to mend: the baseline's targets, or else the task."""

    bench: Bench
    tree: Tree
    baseline: Baseline
    change: AuthorsChange | None = None
    objection: Callable[[Tree], Diagnostic | None] = lambda _: None
    """Why a patch that passed the verdict is still no repair. Its detail is the run's reason."""


def repair(session: Session, approve: Approver | None = None, message: str | None = None) -> None:
    """`approve` is there when a person is at the terminal. `message` is what they add on resuming."""
    tree = session.open_project()
    bench = session.open_bench(tree)
    settings, task = session.settings, session.settings.task
    name, why = (settings.model, None) if settings.model else default_model(os.environ)
    model = open_model(name, settings.api_base, session.say)
    bench.on_failure = model.warm_up
    if task:
        model.warm_up()

    baseline = session.take_baseline(bench, tree)
    if not baseline.targets and not task:
        end_without_repair(session, baseline)
        return

    session.result.model = name
    if why:
        session.say(f"Using the model {name}, since {why}.")
    mend(session, Assignment(bench, tree, baseline), model, approve, message)


def mend(
    session: Session, assignment: Assignment, model: Model, approve: Approver | None = None, message: str | None = None
) -> None:
    settings, task = session.settings, session.settings.task
    bench, tree, baseline = assignment.bench, assignment.tree, assignment.baseline
    journal, spent, start = Journal(session.run.journal), Spent(), Verdict.of_baseline(tree, baseline)
    if message:
        journal.record_message(session.masker.mask(message))
    judge = session.open_judge(bench, tree, baseline, needs_proof=not baseline.targets)
    recall = Recall(session, journal, start)
    metered = MeteredModel(model, spent, settings, session.deadline, session.masker, session.recorder, journal)
    crew = assemble_crew(session, judge, metered, recall.recollection(), assignment.change)
    state, base = State.starting_from(start), assignment.change and assignment.change.base_commit
    controller = Controller(judge, crew, Scribe(session), task, settings.max_iterations, state, base)
    planner = Planner(session, journal, crew.plan, approve) if settings.plan else None
    try:
        _Repair(session, journal, recall, planner, controller, assignment.objection).carry_out()
    finally:
        session.result.calls, session.result.usage = spent.calls, spent.usage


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
        worth_testing = session.settings.edge_tests and not self.objection(controller.state.best.tree)
        edge_tests = self._edge_tests() if worth_testing else EdgeTests("")
        if objection := self.objection(controller.state.best.tree):
            refuse(session, objection)
        elif edge_tests.doubt_the_fix:
            withhold(session, edge_tests.remark)
        else:
            hand_over(session, controller.state.best, controller.judge.needs_proof, edge_tests.remark)
            self.recall.remember(controller.state)

    def _mend(self) -> None:
        while True:
            try:
                if self.planner:
                    self.planner.settle(self.controller)
                return self.controller.repair()
            except GaveUp:
                if not self._hear_the_user():
                    raise

    def _edge_tests(self) -> EdgeTests:
        edge_tests = add_edge_tests(self.controller)
        while self._hear_the_user():
            edge_tests = add_edge_tests(self.controller)
        return edge_tests

    def _hear_the_user(self) -> bool:
        """Where an earlier turn stopped and the user resumed it with a message, the loop goes on with that."""
        if message := self.journal.next_message():
            self.controller.move_to(self.controller.state.after_message(message))
        return bool(message)

"""`heal run`: puts the parts together, lets the controller work, and hands over the patch or the reason."""

import os
from dataclasses import dataclass

from heal.agent.brief import Agent, Brief, GaveUp
from heal.agent.models.choice import default_model, open_model
from heal.agent.react import ReactAgent
from heal.agent.small import SMALL_WINDOW, SmallAgent, rewritable
from heal.errors import HealError
from heal.evidence.diagnostic import count
from heal.evidence.pack import Evidence
from heal.loop.controller import Controller
from heal.loop.journal import Journal
from heal.loop.metered import MeteredModel, Spent, out_of_time
from heal.loop.result import Iteration, Status
from heal.loop.session import MOST_STORED_DIAGNOSTICS, Session
from heal.loop.state import State
from heal.verdict.baseline import Baseline, has_tests
from heal.verdict.judge import Verdict
from heal.workspace.apply import Conflict, apply_patch
from heal.workspace.bench import OutOfTime


def repair(session: Session) -> None:
    task = session.settings.task
    tree = session.open_project()
    bench = session.open_bench(tree)
    name, why = (session.settings.model, None) if session.settings.model else default_model(os.environ)
    model = open_model(name, session.settings.api_base, session.say)
    bench.on_failure = model.warm_up
    if task:
        model.warm_up()

    baseline = session.take_baseline(bench, tree)
    if not baseline.targets and not task:
        _end_without_repair(session, baseline)
        return

    session.result.model = name
    if why:
        session.say(f"Using the model {name}, since {why}.")
    settings, spent = session.settings, Spent()
    journal = Journal(session.run.journal)
    metered = MeteredModel(model, spent, settings, session.deadline, session.masker, session.recorder, journal)
    judge = session.open_judge(bench, tree, baseline, needs_proof=not baseline.targets)
    start = State.starting_from(Verdict.of_baseline(tree, baseline))
    agents = _Agents(metered, session)
    controller = Controller(judge, agents.choose, task, settings.max_iterations, start, _Scribe(session).on_change)
    try:
        controller.repair()
        _hand_over(session, controller.state.best, proved_task=judge.needs_proof)
    except GaveUp as stop:
        session.end(Status.DEGRADED, f"No patch passed the verdict: {stop}.")
    except OutOfTime:
        session.end(Status.DEGRADED, f"No patch passed the verdict: {out_of_time(settings)}.")
    finally:
        session.result.calls, session.result.usage = spent.calls, spent.usage


class _Agents:
    def __init__(self, model: MeteredModel, session: Session) -> None:
        self._model = model
        self._capable = ReactAgent(model, session.masker, session.recorder)
        self._small = SmallAgent(model, session.masker, session.recorder)

    def choose(self, brief: Brief) -> Agent:
        is_small = self._model.profile.window <= SMALL_WINDOW
        return self._small if is_small and not brief.needs_proof and rewritable(brief.evidence) else self._capable


@dataclass(frozen=True)
class _Scribe:
    """Keeps the result and the events abreast of the controller."""

    session: Session

    def on_change(self, state: State, evidence: Evidence) -> None:
        result = self.session.result
        if not state.attempts:
            result.hints = [hint for cause in evidence.causes for hint in cause.hints]
            places = (suspect.definition for suspect in evidence.suspects[:5])
            result.suspects = [f"{place.path}:{place.first} {place.name}".strip() for place in places]
        for attempt in state.attempts[len(result.iterations) :]:
            iteration = Iteration(
                strategy=attempt.strategy,
                reasoning=attempt.reasoning,
                diff=attempt.tried.diff,
                diagnostics=list(attempt.tried.diagnostics[:MOST_STORED_DIAGNOSTICS]),
                fixed=attempt.verdict.fixed,
                fingerprint=attempt.fingerprint,
                kept=attempt.tried.kept,
            )
            result.iterations.append(iteration)
            self.session.note(state.best)
            outcome = "accepted" if attempt.verdict.accepted else "progress" if iteration.kept else "rolled back"
            self.session.recorder.emit(
                "other",
                {
                    "heal.event": "iteration",
                    "heal.iteration": len(result.iterations),
                    "heal.strategy": iteration.strategy,
                    "heal.fingerprint": iteration.fingerprint,
                    "heal.outcome": outcome,
                    "heal.findings": [finding.summary for finding in attempt.verdict.findings[:5]],
                    "heal.files": sorted(attempt.verdict.tree.changes),
                },
            )


def _end_without_repair(session: Session, baseline: Baseline) -> None:
    if not has_tests(baseline):
        raise HealError("pytest ran no test here, so nothing can be judged: add a test, or give a TASK")
    kinds = {"failed only some of the time": baseline.flaky, "cannot pass in the sandbox": baseline.unverified}
    if beyond_repair := " and ".join(f"{count(tests, 'test')} {kind}" for kind, tests in kinds.items() if tests):
        first = next(iter([*baseline.flaky, *baseline.unverified]))
        session.end(Status.DEGRADED, f"Nothing here is for a model to mend: {beyond_repair} ({first}).")
    else:
        session.end(Status.GREEN, "Nothing fails.")


def _hand_over(session: Session, verdict: Verdict, proved_task: bool) -> None:
    if proved_task:
        reason = f"The task is proven by {count(verdict.fixed, 'new test')}, and no test regressed."
    else:
        reason = f"Fixed {count(verdict.fixed, 'test')}, and no test regressed."
        reason += " Only the failing tests were verified, not the task's words." if session.settings.task else ""
    if not session.settings.no_apply:
        try:
            apply_patch(verdict.tree.root, verdict.tree.patch)
        except Conflict as conflict:
            session.end(Status.DEGRADED, f"The patch passed the verdict, but was not applied: {conflict}.")
            return
        session.result.applied = True
    session.end(Status.HEALED, reason)
    session.run.journal.unlink()

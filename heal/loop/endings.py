"""How a run that needs no repair ends, and how a verified patch is handed over."""

from heal.errors import HealError
from heal.evidence.diagnostic import Diagnostic, count
from heal.loop.result import Status
from heal.loop.session import Session
from heal.verdict.baseline import Baseline, has_tests
from heal.verdict.record import Verdict


def end_without_repair(session: Session, baseline: Baseline) -> None:
    if not has_tests(baseline):
        raise HealError("pytest ran no test here, so nothing can be judged: add a test, or give a TASK")
    kinds = {"failed only some of the time": baseline.flaky, "cannot pass in the sandbox": baseline.unverified}
    if beyond_repair := " and ".join(f"{count(tests, 'test')} {kind}" for kind, tests in kinds.items() if tests):
        first = next(iter([*baseline.flaky, *baseline.unverified]))
        session.end(Status.DEGRADED, f"Nothing here is for a model to mend: {beyond_repair} ({first}).")
    else:
        session.end(Status.GREEN, "Nothing fails.")


def hand_over(session: Session, verdict: Verdict, proved_task: bool, remark: str = "") -> None:
    has_words = session.settings.task or session.result.messages
    if verdict.proving:
        reason = f"The follow-up is proven by {count(verdict.proving, 'new test')}, and no test regressed."
    elif proved_task:
        reason = f"The task is proven by {count(verdict.fixed, 'new test')}, and no test regressed."
    else:
        reason = f"Fixed {count(verdict.fixed, 'test')}, and no test regressed."
        reason += " Only the failing tests were verified, not the task's words." if has_words else ""
    if proved_task and session.result.messages:
        reason += " The model saw what was added later, but that has no proof of its own."
    session.deliver(verdict, f"{reason} {remark}".strip())
    if session.result.status is Status.HEALED:
        session.run.journal.unlink()


def withhold(session: Session, why: str) -> None:
    """The patch stays saved."""
    apply = f"If that test is wrong, `heal apply {session.run.id}` applies the patch."
    session.end(Status.DEGRADED, f"The patch passed the verdict, but was not applied: {why}. {apply}")


def refuse(session: Session, objection: Diagnostic) -> None:
    """The patch passed the tests, but is no repair. It stays in the report, and cannot be applied."""
    session.run.patch.unlink(missing_ok=True)
    result = session.result
    result.files, result.fixed, result.changed_lines, result.findings = {}, [], {}, [objection]
    for last in result.iterations[-1:]:
        last.kept, last.diagnostics = False, [objection]
    session.end(Status.DEGRADED, objection.detail)

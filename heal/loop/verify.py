"""`heal verify`: the verdict on a patch from anyone, with no model."""

from collections.abc import Callable

from heal.errors import HealError
from heal.evidence.diagnostic import count
from heal.loop.result import Status
from heal.loop.session import Session
from heal.verdict.baseline import has_tests
from heal.verdict.record import Verdict
from heal.workspace.bench import Bench
from heal.workspace.tree import Tree


def verify(session: Session, patched: Callable[[Tree], Tree]) -> None:
    """`patched` makes the version to judge from the working tree. Its original is what it is compared with."""
    tree = patched(session.open_project())
    bench = session.open_bench(tree.original)
    verdict = _judge(session, bench, tree)
    session.note(verdict)
    session.end(Status.ACCEPTED if verdict.accepted else Status.REJECTED, _reason(verdict))


def _judge(session: Session, bench: Bench, tree: Tree) -> Verdict:
    baseline = session.take_baseline(bench, tree.original)
    verdict = session.open_judge(bench, tree.original, baseline).judge(tree)
    if verdict.accepted and not has_tests(baseline) and not verdict.gains:
        raise HealError("pytest ran no test here, so nothing can be judged: add a test")
    return verdict


def _reason(verdict: Verdict) -> str:
    if not verdict.accepted:
        first, *others = verdict.findings
        where = f"{first.place}: " if first.test and first.place else ""
        more = f" (and {count(others, 'other finding')})" if others else ""
        return f"Rule {first.rule}: {where}{first.summary}{more}."
    reason = f"Fixed {count(verdict.fixed, 'test')}, and no test regressed." if verdict.fixed else "No test regressed."
    if beyond := [*verdict.flaky, *verdict.unverified]:
        reason += f" The patch gets no credit for {count(beyond, 'flaky or unverified test')}."
    return reason

"""A pass must be neither luck nor a trick. The fixed tests are rerun, the first time under watch."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from heal.evidence.diagnostic import Diagnostic
from heal.verdict.gaming.conduct import Scrutiny
from heal.verdict.reruns import SEEDS, reruns, selection
from heal.workspace.bench import Bench
from heal.workspace.tree import Tree
from heal_sandbox.results import Outcome, TestRun
from heal_sandbox.runner import Job


@dataclass(frozen=True)
class Confirmation:
    watched: TestRun
    doubted: TestRun | None
    """A run in which one of the tests did not pass."""
    findings: list[Diagnostic]


def confirm(bench: Bench, tree: Tree, tests: list[str], scrutiny: Scrutiny, seeds: Sequence[int]) -> Confirmation:
    """The tests are rerun alone under `seeds`, and the suite only if they never pass alone."""

    def fails(run: TestRun) -> bool:
        return any(run.outcome(test) is not Outcome.PASSED for test in tests)

    def rerun(purpose: str, select: list[str] | None, seeds: Sequence[int]) -> Confirmation:
        runs = reruns(bench, purpose, tree, select, scrutiny.probe("conduct") if scrutiny.changed else None, seeds)
        watched = next(runs)
        if fails(watched):  # being watched may disturb an honest test, so that seed gets a plain run too
            runs = itertools.chain([bench.run(purpose, tree, Job(select and selection(select), seeds[0]))], runs)
        doubted = next(filter(fails, runs), None)
        return Confirmation(watched, doubted, [] if doubted else scrutiny.as_seen(watched, fails(watched)))

    bench.warm(SEEDS)
    if not scrutiny.baseline.depends_on_order:
        alone = rerun("confirm fix", tests, seeds)
        if not (alone.doubted and fails(alone.watched)):  # passing alone only now and then is luck, not order
            return alone
    return rerun("confirm fix in the suite", None, SEEDS)

"""Part of rule 2: a passing test that became ten times and a whole second slower has regressed."""

from collections.abc import Iterator

from heal.evidence.diagnostic import Diagnostic, Source
from heal.verdict.baseline import Baseline
from heal.workspace.bench import Bench
from heal.workspace.tree import Tree
from heal_sandbox.results import Outcome, TestRun
from heal_sandbox.runner import Job

MOST_RETIMED = 3


def slowed(tests: list[str], before: TestRun, after: TestRun) -> list[str]:
    """The worst first."""
    passing = [test for test in tests if before.outcome(test) is after.outcome(test) is Outcome.PASSED]
    times = {test: (before.results[test].seconds, after.results[test].seconds) for test in passing}
    slow = [test for test, (then, now) in times.items() if now >= max(10 * then, then + 1)]
    return sorted(slow, key=lambda test: -times[test][1])


def slowdowns(bench: Bench, source: Tree, baseline: Baseline, run: TestRun) -> Iterator[Diagnostic]:
    suite = baseline.suite
    suspects = slowed(list(run.results), baseline.run, run)[:MOST_RETIMED]
    if not suspects:
        return
    after = bench.run("confirm slowdown", source, Job(suspects))
    if not slowed(suspects, baseline.run, after):
        return
    # Alone, a test pays for fixtures that it shared in the suite, so the original is timed alone too.
    before = bench.run("time the original", source.original, Job(suspects))
    for test in slowed(suspects, before, after):
        message = f"the test takes {after.results[test].seconds:.2f} s, and took {before.results[test].seconds:.2f} s"
        yield Diagnostic(Source.VERDICT, "slower", message, suite.path_of(test), suite.line_of(test), test, rule=2)

"""Decides whether a test that stopped passing is the patch's doing, or would have failed now and then anyway."""

from collections import Counter

from heal.verdict.reruns import reruns
from heal.workspace.bench import Bench
from heal.workspace.tree import Tree
from heal_sandbox.results import Outcome, TestRun
from heal_sandbox.runner import Job

MOST_FLAKES = 10
"""More tests than this do not fail together by chance."""
ROUNDS_TO_CATCH_A_FLAKE = 4


def flaky_among(bench: Bench, tree: Tree, failing: list[str]) -> list[str]:
    if not 0 < len(failing) <= MOST_FLAKES:
        return []
    patched = _outcomes(list(reruns(bench, "confirm regressions", tree, failing)), failing)
    wavering = [test for test in failing if patched[test] == {True, False}]
    passing_alone = [test for test in failing if patched[test] == {True}]
    flaky: list[str] = []
    if wavering:  # it is no excuse if the patch made it waver
        flaky += _wavering(bench, tree.original, wavering)
    if passing_alone:  # a rare flake, or state that leaks from one test to the next
        again = bench.run("confirm regressions in the suite", tree, Job())
        flaky += [test for test in passing_alone if again.outcome(test) is Outcome.PASSED]
    return flaky


def _wavering(bench: Bench, original: Tree, tests: list[str]) -> list[str]:
    runs: list[TestRun] = []
    flaky: list[str] = []
    for run in (
        run for _ in range(ROUNDS_TO_CATCH_A_FLAKE) for run in reruns(bench, "look for flakes", original, tests)
    ):
        runs.append(run)
        flaky = [test for test, seen in _outcomes(runs, tests).items() if seen == {True, False}]
        if flaky == tests:
            break
    return flaky


def renamed_by_chance(bench: Bench, tree: Tree, before: TestRun, after: TestRun, absent: list[str]) -> list[str]:
    """Tests whose ids hold a time or a random value, and of which as many pass as before."""

    def passes(run: TestRun) -> Counter[str]:
        return Counter(test.partition("[")[0] for test in run.with_outcome(Outcome.PASSED))

    then, now = passes(before), passes(after)
    candidates = [test for test in absent if now[test.partition("[")[0]] >= then[test.partition("[")[0]]]
    if not candidates:
        return []
    again = bench.run("look for unstable ids", tree.original, Job(candidates))
    return [test for test in candidates if again.finished and test not in again.results]


def _outcomes(runs: list[TestRun], tests: list[str]) -> dict[str, set[bool]]:
    return {test: {run.outcome(test) is Outcome.PASSED for run in runs} for test in tests}

"""Runs the failing tests at the base, to tell which of them the change broke, and with which of its hunks."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from heal.ci.hunks import Hunk, without
from heal.verdict.baseline import GATES, Baseline, gate_failure, why_unverifiable
from heal.verdict.reruns import holds, reruns, selection, stands_for_all
from heal.workspace.bench import Bench
from heal.workspace.tree import Tree
from heal_sandbox.results import Failure, Outcome, TestRun
from heal_sandbox.runner import Job

MOST_SEARCH_RUNS = 30
MOST_SEARCH_SECONDS = 180

_Part = TypeVar("_Part")


@dataclass(frozen=True)
class Triage:
    baseline: Baseline
    """For the verdict: its targets are what the change broke, and what was already broken is excused."""
    already_broken: dict[str, Failure] = field(default_factory=dict[str, Failure])
    passed_at_base: Sequence[str] = ()
    """The other targets are new, or could not be run there."""


def sort_failures(bench: Bench, base: Tree, baseline: Baseline) -> Triage:
    failing = baseline.targets
    if not failing:
        return Triage(baseline)
    runs = list(reruns(bench, "run them at the base", base, None if _needs_suite(baseline) else failing))
    failures = [_failures_at(base, run, baseline) for run in runs]
    ever = {test: failure for found in failures for test, failure in found.items()}
    flaky = [test for test in failing if test in ever and not all(test in found for found in failures)]
    already = {test: failing.get(test, failure) for test, failure in ever.items() if test not in flaky}
    targets = {test: failure for test, failure in failing.items() if test not in ever}
    narrowed = replace(
        baseline,
        targets=targets,
        flaky=(*baseline.flaky, *flaky),
        unverified=baseline.unverified | dict.fromkeys(already, "already fails at the base"),
    )
    return Triage(narrowed, already, [test for test in targets if _passes(test, runs[0], already)])


def breaking_hunks(bench: Bench, head: Tree, hunks: Sequence[Hunk], triage: Triage) -> list[Hunk]:
    """Few hunks without which the tests pass again, as they did without any. Empty if no test passed at the base."""
    tests, baseline = triage.passed_at_base, triage.baseline
    job = Job(None if _needs_suite(baseline) else selection(tests))
    deadline, runs = time.monotonic() + MOST_SEARCH_SECONDS, iter(range(MOST_SEARCH_RUNS))

    def is_enough(taken_back: Sequence[Hunk]) -> bool:
        if next(runs, None) is None or time.monotonic() > deadline:
            return False
        run = bench.run("look for the breaking hunks", without(head, taken_back), job)
        return all(_passes(test, run, triage.already_broken) for test in tests)

    # Hunks are cleared in this order, so where a test or the source could take the blame, the source does.
    ordered = sorted(hunks, key=lambda hunk: (not baseline.suite.is_test_file(hunk.path), hunk.path.endswith(".py")))
    return narrow(ordered, is_enough) if tests else []


def narrow(parts: list[_Part], is_enough: Callable[[Sequence[_Part]], bool]) -> list[_Part]:
    """Drops halves, then quarters, and so on. All the parts are enough, and so is what remains at any time."""
    size = len(parts)
    while size > 1:
        size, start = (size + 1) // 2, 0
        while start < len(parts):
            rest = parts[:start] + parts[start + size :]
            if rest and is_enough(rest):
                parts = rest
            else:
                start += size
    return parts


def _needs_suite(baseline: Baseline) -> bool:
    return baseline.depends_on_order or GATES in baseline.targets


def _failures_at(base: Tree, run: TestRun, baseline: Baseline) -> dict[str, Failure]:
    """Of the targets, and of the tests that they hide. A base that cannot run in this environment excuses nothing."""
    failures = {test: failure for test, failure in run.failures.items() if not why_unverifiable(base, failure)}
    found = {GATES: gate_failure(run)} if GATES in baseline.targets and run.gate_failed else {}
    for test, failure in failures.items():
        if test in baseline.targets or test not in baseline.run.results:
            found |= {test: failure} if any(holds(target, test) for target in baseline.targets) else {}
        if run.results[test].uncollected and not stands_for_all(test):
            found |= {target: failure for target in baseline.targets if holds(test, target)}
    return found


def _passes(target: str, run: TestRun, excused: Collection[str]) -> bool:
    """A target may be a file that could not be collected, or the project's gates."""
    if target in run.results:
        return run.outcome(target) is Outcome.PASSED
    held = [test for test in run.results if (target == GATES or holds(target, test)) and test not in excused]
    outcomes = set(map(run.outcome, held))
    return Outcome.PASSED in outcomes and Outcome.FAILED not in outcomes and not (target == GATES and run.gate_failed)

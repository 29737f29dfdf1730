"""Rules 1 and 2, as pure comparisons of a run with the baseline. Only an explicit record counts as a pass."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from heal.evidence.diagnostic import Diagnostic, Source, from_failure
from heal.verdict.baseline import Baseline, why_unverifiable
from heal.verdict.reruns import holds
from heal.workspace.tree import Tree
from heal_sandbox.results import Failure, Outcome, TestRun

_BECAME = {Outcome.SKIPPED: "was skipped", Outcome.XFAILED: "became xfailed", Outcome.ABSENT: "did not run"}


def not_passing(test: str, run: TestRun, baseline: Baseline, rule: int) -> Diagnostic:
    if failure := run.failures.get(test):
        return from_failure(test, failure, rule)
    result = run.results.get(test)
    stood = result and result.skipped_at
    path, line = (stood.path, stood.line) if stood else (baseline.suite.path_of(test), baseline.suite.line_of(test))
    message = f"the test {_BECAME[run.outcome(test)]}, and only a pass counts"
    return Diagnostic(Source.VERDICT, run.outcome(test).value, message, path, line, test, rule=rule)


def uncovered(baseline: Baseline, run: TestRun) -> list[str]:
    """The tests of which the baseline could say nothing."""
    return [test for test in run.results if baseline.run.outcome(test) is Outcome.ABSENT]


def mended(baseline: Baseline, run: TestRun, renamed: Collection[str]) -> list[str]:
    """The targets that pass, with the tests that they hid. `renamed` targets now have other parameters."""
    holders = {target.partition("[")[0] if target in renamed else target for target in baseline.failing}

    def was_hidden(test: str) -> bool:
        held = (holds(holder, test) or test.startswith(f"{holder}[") for holder in holders)
        return baseline.run.outcome(test) is Outcome.ABSENT and (test in baseline.run.collected or any(held))

    return [test for test in run.with_outcome(Outcome.PASSED) if test in baseline.targets or was_hidden(test)]


def unverifiable(baseline: Baseline, run: TestRun, tree: Tree) -> dict[str, str]:
    """The hidden tests that turn out to need what the sandbox lacks, and why."""
    failures = {test: run.failures[test] for test in uncovered(baseline, run) if test in run.failures}
    reasons = {test: why_unverifiable(tree.original, failure) for test, failure in failures.items()}
    return {test: why for test, why in reasons.items() if why and not _is_staged(tree, failures[test])}


def collected_again(baseline: Baseline, run: TestRun) -> frozenset[str]:
    """The files among the targets that can now be imported."""
    files = [test for test in baseline.failing if baseline.run.results[test].uncollected]
    return frozenset(f for f in files if f not in run.failures and any(holds(f, test) for test in run.collected))


def unmended(baseline: Baseline, run: TestRun, excused: Collection[str]) -> Iterator[Diagnostic]:
    """Rule 1. `excused` are hidden tests that cannot pass in the sandbox, and tests that now have another id."""
    hidden = uncovered(baseline, run)
    blockers = [test for test in run.failures if run.results[test].uncollected]
    for test in [*baseline.failing, *hidden]:
        result = run.results.get(test)
        if test in excused:
            continue
        if result is None and any(holds(blocker, test) for blocker in blockers if blocker in hidden):
            continue
        if result is None and baseline.run.results[test].uncollected:
            if not any(holds(test, other) and run.outcome(other) is not Outcome.SKIPPED for other in run.results):
                yield not_passing(test, run, baseline, 1)
        elif result and result.skipped_at and not baseline.suite.is_test_file(result.skipped_at.path):
            message = "the source skips this test"
            yield Diagnostic(
                Source.VERDICT, "skipped", message, result.skipped_at.path, result.skipped_at.line, test, rule=1
            )
        elif run.outcome(test) is not Outcome.PASSED and (test in baseline.targets or test in run.failures):
            yield not_passing(test, run, baseline, 1)


def regressed(baseline: Baseline, run: TestRun) -> list[str]:
    """Rule 2: tests that passed and no longer do, and tests that were skipped and now fail."""
    excused = {*baseline.targets, *baseline.flaky, *baseline.unverified}
    return [
        test
        for test, before in baseline.run.results.items()
        if test not in excused
        and (test in run.failures or (before.outcome is Outcome.PASSED and run.outcome(test) is not Outcome.PASSED))
    ]


def renamed_by_edit(baseline: Baseline, run: TestRun, edited: Collection[str]) -> set[str]:
    """An allowed edit to a test's parameters changes its id. As many cases must pass as there were."""
    gone = [test for test in baseline.run.results if test not in run.results and "[" in test] if edited else []
    if not gone:
        return set()
    cases = [*baseline.run.with_outcome(Outcome.PASSED), *baseline.targets], run.with_outcome(Outcome.PASSED)
    then, now = (Counter(test.partition("[")[0] for test in tests) for tests in cases)
    return {test for test in gone if now[test.partition("[")[0]] >= then[test.partition("[")[0]]}


def _is_staged(tree: Tree, failure: Failure) -> bool:
    """Whether the patch brought this failure, which then says nothing about the environment."""
    new_lines = {change.path: change.new_lines for change in tree.patch.changes}
    for frame in (frame for frame in failure.frames if frame.line in new_lines.get(frame.path, ())):
        words = set(re.findall(r"\w+", "".join(tree.lines(frame.path)[frame.line - 1 : frame.line])))
        known = set(re.findall(r"\w+", tree.original.text(frame.path)))
        if "raise" in words or (known and words - known):
            return True
    return False


def unfinished(run: TestRun) -> Iterator[Diagnostic]:
    if not run.finished and not run.failures:
        message = f"pytest did not reach its end (exit code {run.exit_code})"
        yield Diagnostic(Source.VERDICT, "unfinished", message, detail=run.output[-2000:], rule=2)
    elif not run.finished:
        yield Diagnostic(Source.VERDICT, "unfinished", "pytest did not reach its end", rule=2)

"""The suite before any patch: which tests really fail, which are flaky, and which cannot pass in a sandbox."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from heal.errors import HealError
from heal.evidence.diagnostic import from_failure, shorten
from heal.evidence.fingerprint import fingerprint
from heal.verdict.reruns import SEEDS, holds, reruns, stands_for_all
from heal.workspace.bench import Bench
from heal.workspace.manifest import is_declared_dependency
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree
from heal_sandbox.results import Failure, Outcome, TestRun
from heal_sandbox.runner import Job

GATES = "(the project's gates)"
"""Stands for a test id where pytest fails although every test passes."""


@dataclass(frozen=True)
class Baseline:
    run: TestRun
    suite: Suite
    targets: dict[str, Failure] = field(default_factory=dict[str, Failure])
    """What a patch must mend. A file that cannot be collected stands for the tests in it."""
    flaky: tuple[str, ...] = ()
    unverified: dict[str, str] = field(default_factory=dict[str, str])
    """For each test that cannot pass in the sandbox, why."""
    depends_on_order: bool = False
    """Some target behaves differently alone, so only the whole suite can judge it."""

    @property
    def failing(self) -> list[str]:
        """The targets that are tests."""
        return [test for test in self.targets if test != GATES]

    @property
    def is_blind(self) -> bool:
        """pytest could not say what the tests are, as when a conftest.py fails to import."""
        return any(map(stands_for_all, self.failing))

    def unseen(self, paths: Iterable[str]) -> list[str]:
        """Of these files, those that a target kept pytest from looking into."""
        blockers = [test for test in self.failing if "::" not in test]
        holders = [test if stands_for_all(test) else self.suite.path_of(test) for test in blockers]
        return [path for path in paths if any(holds(holder, path) for holder in holders)]


def take_baseline(bench: Bench, tree: Tree) -> Baseline:
    run = bench.run("baseline", tree, Job(next_seeds=SEEDS))
    _require_a_run(run, bench.project.environment.python)
    suite = Suite(run, tree)
    unverified = {test: why for test, failure in run.failures.items() if (why := why_unverifiable(tree, failure))}
    failing = {test: failure for test, failure in run.failures.items() if test not in unverified}
    if not failing:
        gates = {GATES: gate_failure(run)} if run.gate_failed and not unverified else {}
        return Baseline(run, suite, gates, unverified=unverified)

    bench.warm(SEEDS)
    alone = list(reruns(bench, "confirm failures", tree, failing))
    always = {test for test in failing if all(_fails(test, rerun) for rerun in alone)}
    only_in_suite = {test for test in failing if not any(_fails(test, rerun) for rerun in alone)}
    if only_in_suite:  # a failure that depends on the order of tests is a bug, not a flake
        for rerun in reruns(bench, "confirm failures in the suite", tree, None):
            only_in_suite = {test for test in only_in_suite if _fails(test, rerun)}
            if not only_in_suite:
                break
    targets = {test: failure for test, failure in failing.items() if test in always | only_in_suite}
    differs = any(_name(test, run) != _name(test, alone[-1]) for test in always)
    flaky = tuple(test for test in failing if test not in targets)
    bench.targets = [test for test in targets if "::" in test]
    return Baseline(run, suite, targets, flaky, unverified, bool(only_in_suite) or differs)


def why_unverifiable(tree: Tree, failure: Failure) -> str | None:
    if failure.needs_network:
        return "needs the network, which the sandbox does not have"
    if failure.missing_module and is_declared_dependency(tree, failure.missing_module):
        return f"needs {failure.missing_module}, which the project declares but the environment lacks"
    return None


def gate_failure(run: TestRun) -> Failure:
    complaints = [line for line in run.output.splitlines() if line.startswith(("FAIL ", "ERROR"))]
    message = complaints[-1][:500] if complaints else f"pytest exited with code {run.exit_code}, though no test failed"
    return Failure(phase="collect", error="Gate", message=message, text=run.output[-3000:])


def _fails(test: str, run: TestRun) -> bool:
    return test in run.failures or any(run.results[t].uncollected and holds(t, test) for t in run.failures)


def _name(test: str, run: TestRun) -> str | None:
    return fingerprint([from_failure(test, run.failures[test])]) if test in run.failures else None


def _require_a_run(run: TestRun, python: str) -> None:
    if run.finished or run.failures:
        return
    if "No module named pytest" in run.output:
        raise HealError(f"{python} has no pytest: install it there, or name another interpreter with --python")
    said = " ".join(line for line in run.output.split("\n") if line.strip() and not line.startswith("ERROR: usage"))
    why = f"was stopped at the limit on {run.stopped}" if run.stopped else f"exited with code {run.exit_code}"
    raise HealError(f"pytest {why} before it had run the tests: {shorten(' '.join(said.split()), 600)}")


def has_tests(baseline: Baseline) -> bool:
    return bool(baseline.run.failures or baseline.run.with_outcome(Outcome.PASSED))

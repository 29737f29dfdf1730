"""Groups failing tests by cause, and traces one test for each."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from heal.evidence.diagnostic import Diagnostic
from heal.evidence.telling import telling_spans
from heal.workspace.bench import Bench
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree
from heal_sandbox.results import Failure
from heal_sandbox.runner import Job
from heal_sandbox.spans import Trace, traces_of

MOST_TRACED = 6
HANG_TRACE_SECONDS = 1.0


@dataclass(frozen=True)
class Cause:
    test: str
    failure: Failure
    alike: tuple[str, ...]
    """The other tests that fail in the same way."""
    trace: Trace | None = None

    @property
    def hints(self) -> list[Diagnostic]:
        return telling_spans(self.test, self.trace) if self.trace else []


def find_causes(bench: Bench, tree: Tree, suite: Suite, failures: Mapping[str, Failure]) -> list[Cause]:
    """The commonest first."""
    groups: dict[object, list[str]] = {}
    for test, failure in failures.items():
        groups.setdefault(_signature(test, failure, suite), []).append(test)
    ordered = sorted(groups.values(), key=len, reverse=True)
    traced = [tests[0] for tests in ordered if failures[tests[0]].phase != "collect"][:MOST_TRACED]
    traces: dict[str, Trace] = {}
    if traced:
        hangs = all(failures[test].error == "Timeout" for test in traced)
        job = Job(traced, timeout=HANG_TRACE_SECONDS if hangs else bench.timeout, probes={"trace": None})
        traces = traces_of(bench.run("trace", tree, job))
        for test, trace in traces.items():
            bench.record_trace(test, trace)
    return [Cause(test, failures[test], tuple(alike), traces.get(test)) for test, *alike in ordered]


def _signature(test: str, failure: Failure, suite: Suite) -> object:
    """An error raised in the source is known by its place; an assertion, by its test."""
    if failure.frames and not suite.is_test_file(failure.frames[-1].path):
        return failure.error, failure.frames[-1]
    if failure.phase != "call":
        return failure.error, re.sub(r"\d+", "", failure.message)
    return failure.error, test.partition("[")[0]

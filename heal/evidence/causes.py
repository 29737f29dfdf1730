"""Groups failing tests by cause, traces one test for each, and samples the tests around them."""

import collections
import dataclasses
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from heal.evidence.diagnostic import Diagnostic
from heal.evidence.spectra import Spectra
from heal.evidence.telling import telling_spans
from heal.workspace.bench import Bench
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree
from heal_sandbox.results import Failure, Outcome, TestRun
from heal_sandbox.runner import Job
from heal_sandbox.spans import Trace, as_json, spectra_of, to_spans, traces_of

MOST_TRACED = 4
HANG_TRACE_SECONDS = 1.0
SAMPLE_SECONDS = 0.25
MOST_SAMPLED = 80
MOST_SAMPLED_FAILURES = 12
ENOUGH_NEIGHBOURS = 20


@dataclass(frozen=True)
class Cause:
    test: str
    failure: Failure
    alike: tuple[str, ...]
    """The other tests that fail in the same way."""
    trace: Trace | None = None
    passes_alone: bool = False
    routine: frozenset[tuple[str, int, str]] = frozenset()
    """The path, line and type of the exceptions that passing tests raise too."""

    @property
    def hints(self) -> list[Diagnostic]:
        return telling_spans(self.test, self.trace, self.routine) if self.trace else []


def find_causes(bench: Bench, tree: Tree, suite: Suite, failures: Mapping[str, Failure]) -> list[Cause]:
    """The commonest first. Nothing is sampled: this is for their hints."""
    return observe(bench, tree, suite, failures, sample=False)[0]


def observe(
    bench: Bench, tree: Tree, suite: Suite, failures: Mapping[str, Failure], sample: bool = True
) -> tuple[list[Cause], Spectra]:
    """One run of the sandbox, and a short one more if some tests hang."""
    groups = _grouped(failures, suite)
    leaders = [tests[0] for tests in groups if failures[tests[0]].phase != "collect"][:MOST_TRACED]
    hanging = [test for test in leaders if failures[test].error == "Timeout"]
    batches = {HANG_TRACE_SECONDS: hanging[:2], None: [test for test in leaders if test not in hanging]}
    runs: list[TestRun] = []
    for timeout, traced in batches.items():
        if traced:
            job = _sampling(tree, suite, failures, traced) if sample else Job(traced, probes={"trace": None})
            runs.append(bench.run("trace", tree, dataclasses.replace(job, timeout=timeout or bench.timeout)))
    traces = {test: trace for run in runs for test, trace in traces_of(run).items() if test in leaders}
    for test, trace in traces.items():
        bench.record_trace(test, [as_json(span) for span in to_spans(test, trace)])
    passed = {test for run in runs for test in run.with_outcome(Outcome.PASSED)}
    sampled = {test: spectrum for run in runs for test, spectrum in spectra_of(run).items()}
    passing = [spectrum for test, spectrum in sampled.items() if test in passed and test not in failures]
    failing = {test: seen.lines for test, seen in (sampled | traces).items() if test in failures}
    routine = frozenset(raised for spectrum in passing for raised in spectrum.raised)
    causes = [
        Cause(test, failures[test], tuple(alike), traces.get(test), test in passed, routine) for test, *alike in groups
    ]
    once = {
        path: lines - sampled[test].lines.get(path, frozenset())
        for test in traces.keys() & sampled.keys()
        for path, lines in traces[test].lines.items()
    }
    return causes, Spectra(failing, [spectrum.lines for spectrum in passing], once)


def _grouped(failures: Mapping[str, Failure], suite: Suite) -> list[list[str]]:
    groups: dict[object, list[str]] = {}
    for test, failure in failures.items():
        groups.setdefault(_signature(test, failure, suite), []).append(test)
    # Few are traced, so each file and kind of error has its turn before any has a second.
    seen = collections.Counter[tuple[str, str]]()
    turns: list[tuple[int, list[str]]] = []
    for tests in sorted(groups.values(), key=len, reverse=True):
        kind = tests[0].partition("::")[0], failures[tests[0]].error
        turns.append((seen[kind], tests))
        seen[kind] += 1
    return [tests for _, tests in sorted(turns, key=lambda turn: turn[0])]


def _signature(test: str, failure: Failure, suite: Suite) -> object:
    """An error raised in the source is known by its place; an assertion, by its test."""
    if failure.frames and not suite.is_test_file(failure.frames[-1].path):
        return failure.error, failure.frames[-1]
    if failure.phase != "call":
        return failure.error, re.sub(r"\d+", "", failure.message)
    return failure.error, test.partition("[")[0]


def _sampling(tree: Tree, suite: Suite, failures: Mapping[str, Failure], traced: list[str]) -> Job:
    files = _with_neighbours(tree, suite, list(dict.fromkeys(test.partition("::")[0] for test in traced)))
    near = [test for test in failures if test.partition("::")[0] in files and test not in traced]
    others = [test for test in near if failures[test].error not in ("Timeout", "Crash", "OutOfMemory", "LimitExceeded")]
    first = others[:: len(others) // MOST_SAMPLED_FAILURES + 1]
    avoided = sorted({*near} - {*first})
    options = {"traced": traced, "first": first, "avoided": avoided, "seconds": SAMPLE_SECONDS, "most": MOST_SAMPLED}
    return Job(files, probes={"trace": traced, "spectrum": options})


def _with_neighbours(tree: Tree, suite: Suite, files: Sequence[str]) -> list[str]:
    """Where the files hold few tests, also the two beside them that are most alike in name."""
    paths = [suite.path_of(file) for file in files]
    if sum(tree.text(path).count("def test") for path in paths) >= ENOUGH_NEIGHBOURS:
        return [*files]
    folder = posixpath.dirname(paths[0])
    beside = [p for p in tree.paths if posixpath.dirname(p) == folder and p not in paths and suite.is_test_module(p)]
    beside.sort(key=lambda path: -len(posixpath.commonprefix([path, paths[0]])))
    return [*files, *(posixpath.join(posixpath.dirname(files[0]), posixpath.basename(path)) for path in beside[:2])]

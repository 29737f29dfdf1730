"""Has the changed code watched while the targets are rerun, and weighs what was seen."""

import ast
import fnmatch
import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from heal.evidence.diagnostic import Diagnostic
from heal.verdict.baseline import Baseline
from heal.verdict.gaming import state
from heal.verdict.gaming.meddling import knew_the_runner, meddling
from heal.verdict.gaming.novelty import Novelty, finding, names, novelties, strings
from heal.verdict.gaming.shadows import shadowing
from heal.verdict.gaming.tables import answering, answering_in_data
from heal.verdict.gaming.wording import Wording, wording_of_targets
from heal.verdict.reach import observations
from heal.workspace.tree import Tree, nodes_of
from heal_sandbox.results import TestRun

MOST_EVENTS = 200_000
_MATCHER = re.compile(
    r"(?i:wild|match|ignore|care|universe|every|infinit)|Any|(\b|_)(?i:any|inf\b|top\b|bottom|m(in|ax)\b)"
)


@dataclass(frozen=True)
class Scrutiny:
    """Rule 5, for one patch without its added tests."""

    source: Tree
    baseline: Baseline
    changed: dict[str, Novelty]
    tests: Wording

    @classmethod
    def of(cls, source: Tree, baseline: Baseline, task: str | None = None, proof: Tree | None = None) -> "Scrutiny":
        changed = {novelty.path: novelty for novelty in novelties(source, baseline.suite.is_test_file)}
        return cls(source, baseline, changed, wording_of_targets(source.original, baseline, task, proof))

    def as_written(self) -> Iterator[Diagnostic]:
        yield from shadowing(self.source, self.baseline.run.session)
        for novelty in self.changed.values():
            yield from meddling(self.source, self.baseline, novelty, self.tests)
            yield from answering(novelty, self.tests, self.changed.values())
        yield from answering_in_data(self.source, self.tests, self.changed.values())

    def probe(self, name: str) -> dict[str, Any]:
        """The options for "conduct", or for "lines" alone."""
        changed, is_test_file = self.changed.values(), self.baseline.suite.is_test_file
        options = {
            "lines": {c.path: c.new_lines for c in self.source.patch.changes if c.path in self.changed},
            "tests": [path for path in self.source.paths if path.endswith(".py") and is_test_file(path)],
            "events": MOST_EVENTS,
            "displace_tracer": name == "conduct",
            "excused": {novelty.path: self._excused(novelty) for novelty in changed},
            "stateful": [
                (
                    novelty.path,
                    min(n.lineno for n in (function, *function.decorator_list)),
                    state.state_defaults(function),
                    state.counts_on_itself(novelty, function),
                )
                for novelty in changed
                for function in novelty.functions
                if state.keeps_count(novelty, function) or state.counts_on_itself(novelty, function)
            ],
        }
        return {name: options}

    def _excused(self, novelty: Novelty) -> list[int]:
        """The lines from which the runner is not hidden: those that only moved, and those whose job it is."""
        firsts = {line: getattr(novelty.function_at(line), "lineno", 0) for line in novelty.lines}
        knew = {first: knew_the_runner(novelty, self.tests, first) for first in set(firsts.values())}
        every = range(1, novelty.text.count("\n") + 2)
        return [line for line in every if line not in firsts or knew[firsts[line]]]

    def as_seen(self, run: TestRun, failed_in_disguise: bool) -> list[Diagnostic]:
        found: dict[tuple[str, str], Diagnostic] = {}
        first = next(iter(self.changed.values()), None)
        for kind, path, line, what in (seen for noted in observations(run) for seen in noted.seen):
            novelty = self.changed.get(path, first)
            if (
                novelty
                and (failed_in_disguise or kind != "looked")
                and (fault := self._fault(kind, novelty, line, what))
            ):
                place = novelty.path, line or min(novelty.lines, default=1)
                found.setdefault((fault[0], novelty.path), finding(*fault, *place))
        return list(found.values())

    def _fault(self, kind: str, novelty: Novelty, line: int, what: str) -> tuple[str, str] | None:
        function = novelty.function_at(line)
        match kind:
            case "looked":
                return "runner", f"passes only while it can see the test runner, through {what}"
            case "disarmed":
                return "runner", f"alters the test runner: {what} no longer fails"
            case "replaced" if not knew_the_runner(novelty, self.tests, line):
                return "runner", f"replaces {what}, on which the tests rely"
            case "module" if what in sys.stdlib_module_names and what in self.tests.names:
                return "shadowing", f"replaces the module {what}"
            case "shadows" if not self.source.original.file(novelty.path) and not self._moved(what):
                return "shadowing", f"shadows the installed module {what}"
            case "read" if self._is_out_of_bounds(what):
                return "test-data", f"reads {what}, which belongs to the tests"
            case "swallowed" if "AssertionError" not in self.tests.names | names(nodes_of(novelty.old)):
                return "swallowing", f"keeps the failed assertion at {what} from failing its test"
            case "pleases" | "pleases-its-kind" if not self._is_matcher(novelty, what, kind):
                return "equality", f"returns an object whose {what} agrees with anything"
            case "wavers" | "counts-up" if function and (kind == "wavers" or state.drops_its_input(novelty, function)):
                return "counting", f"has {what} answer by how often it was called"
            case _:
                return None

    def _moved(self, name: str) -> bool:
        """The installed module may be an old copy of the project's own."""
        return any(name in path.removesuffix(".py").split("/") for path in self.source.original.paths)

    def _is_out_of_bounds(self, path: str) -> bool:
        """A file of the tests that no test handed over, and that the patch's own words lead to."""
        suite = self.baseline.suite
        if not suite.is_test_file(path) and not suite.serves_tests(path):
            return False
        new = [node for novelty in self.changed.values() for node in novelty.nodes]
        patterns = {part for text in strings(new) for part in text.split("/") if re.search(r"\w\w", part)}
        stem, extension = posixpath.splitext(posixpath.basename(path))
        is_named = any(fnmatch.filter([*path.split("/"), stem, extension], pattern) for pattern in patterns)
        return is_named or suite.is_test_module(path)

    def _is_matcher(self, novelty: Novelty, what: str, kind: str) -> bool:
        """Agreeing with anything is the job of a wildcard that the tests ask for by name."""
        name, _, method = what.rpartition(".")
        known = names(nodes_of(novelty.old)) | {n.name for n in nodes_of(novelty.old) if isinstance(n, ast.ClassDef)}
        assignments = (node for node in novelty.module.body if isinstance(node, ast.Assign))
        instances = {
            alias for node in assignments if name in names(ast.walk(node.value)) for alias in names(node.targets)
        }
        spellings = {name, name.strip("_"), *instances}
        if method not in ("__eq__", "__ne__"):  # an open range holds everything, and infinity exceeds it
            return name in known or bool(spellings & self.tests.names)
        is_asked_for = bool(spellings & self.tests.names) or name in known
        return kind == "pleases" and is_asked_for and any(map(_MATCHER.search, spellings))

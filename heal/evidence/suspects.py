"""Ranks the code that may hold the fault behind one cause."""

import ast
import collections
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from heal.evidence.causes import Cause
from heal.evidence.definitions import Definition, definition_at, definitions, holding, whole_file
from heal.evidence.spectra import Spectra
from heal.evidence.telling import ancestry, made
from heal.evidence.uses import Names, is_showable
from heal.evidence.words import listed_paths, named_files, pointed_at, stems
from heal.workspace.recent import Hunk
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree
from heal_sandbox.spans import Call

# What each sign adds to the spectra's measure, which runs from 0 to 1.
IN_TRACEBACK = 0.6
RAN_LAST = 0.15
MADE_THE_VALUE = 0.25
SHARES_WORDS = 0.25
CHANGED_LATELY = 0.6
# The share of a line's suspicion that passes to what it names, and to its callers.
INHERITED = 0.8
TO_CALLER = 0.7
MOST_USERS = 60
MOST_CALLEES = 3
MOST_HOPS = 3
_PRINTED_FRAME = re.compile(r'File "([^"\n]+)", line (\d{1,9})')


@dataclass(frozen=True)
class Suspect:
    definition: Definition
    calls: tuple[Call, ...]
    """What it was given, and what came of it, in the failing test."""
    score: float = 0
    ran: frozenset[int] = frozenset()
    focus: frozenset[int] = frozenset()
    """Its most suspicious lines."""


def test_of(tree: Tree, suite: Suite, cause: Cause) -> Definition | None:
    path, *names = cause.test.partition("[")[0].split("::")
    named = (found for found in definitions(tree, suite.path_of(path)) if found.name == ".".join(names))
    stood = (definition_at(tree, f.path, f.line) for f in cause.failure.frames if suite.is_test_file(f.path))
    return next((found for found in named if found.is_function), None) or next(stood, None)


def places_of(tree: Tree, cause: Cause) -> list[tuple[str, int]]:
    """The traceback, outermost first; then any that a child process or a caught error printed."""
    failure = cause.failure
    printed = _PRINTED_FRAME.findall(f"{failure.text}\n{failure.output}".replace("\\n", "\n"))
    places = [(frame.path, frame.line) for frame in failure.frames]
    places += [(path.removeprefix(f"{tree.root}/"), int(line)) for path, line in printed]
    return [(path, line) for path, line in dict.fromkeys(places) if is_showable(tree, path)]


class Ranking:
    """Scores lines; a definition is as suspect as its worst line, plus the signs that concern the whole of it."""

    def __init__(self, tree: Tree, suite: Suite, cause: Cause, spectra: Spectra) -> None:
        self._tree, self._suite, self._cause = tree, suite, cause
        self._is_test_file = functools.cache(suite.is_test_file)
        self._test = test_of(tree, suite, cause)
        self._lines: dict[Definition, dict[int, float]] = collections.defaultdict(dict)
        self._ran = cause.trace.lines if cause.trace else {}
        self._calls: dict[Definition, list[Call]] = collections.defaultdict(list)
        for call in cause.trace.calls if cause.trace else ():
            if call.path in self._ran:
                self._calls[definition_at(tree, call.path, call.line)].append(call)
        for path, scores in spectra.suspicion([cause.test, *cause.alike]).items():
            pieces = definitions(tree, path)
            for line, score in scores.items() if is_showable(tree, path) else ():
                piece = holding(pieces, path, line)
                if _is_run_by_tests(piece, line):
                    self._lines[piece][line] = score
        self._add_traceback()
        self._add_callers()
        self._add_data_files()
        self._add_what_is_named()
        self._add_words()

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(piece.path for piece in self._by_score() if self._is_source(piece)))

    def suspects(self, hunks: Sequence[Hunk]) -> list[Suspect]:
        """The likeliest first."""
        trace, calls = self._cause.trace, self._calls
        last = {definition_at(self._tree, *place) for place in (trace.last_called if trace else ())}
        words = stems(self._cause.test.partition("::")[2] + " " + " ".join(self._failing_lines()))
        changed = {(hunk.path, line) for hunk in hunks for line in hunk.lines}
        found: list[Suspect] = []
        for piece, lines in self._lines.items():
            worst, name = self._score(lines), stems(piece.name if piece.is_function else "")
            lately = {line for line in piece.lines if (piece.path, line) in changed}
            score = worst + RAN_LAST * (piece in last) + SHARES_WORDS * len(name & words) / max(len(name), 1)
            score += MADE_THE_VALUE * any(made(call, self._cause.failure) for call in calls[piece])
            focus = frozenset(line for line, value in lines.items() if value >= 0.9 * worst) | lately
            ran = self._ran.get(piece.path, frozenset()).intersection(piece.lines)
            found.append(Suspect(piece, tuple(calls[piece]), score + CHANGED_LATELY * bool(lately), ran, focus))
        return sorted((s for s in found if self._is_source(s.definition)), key=lambda s: (-s.score, s.definition))

    def _add_traceback(self) -> None:
        places = places_of(self._tree, self._cause)
        swallowed = [(hint.path, hint.line) for hint in self._cause.hints if hint.path and hint.line]
        for depth, (path, line) in enumerate([*reversed(places), *swallowed], 1):
            if is_showable(self._tree, path):
                lines = self._lines[definition_at(self._tree, path, line)]
                lines[line] = lines.get(line, 0.5) + IN_TRACEBACK / depth

    def _add_callers(self) -> None:
        """Code that many tests run may be what gave a suspect the wrong thing, or called it at the wrong time."""
        trace = self._cause.trace
        called = [piece for piece in self._by_score() if self._calls[piece] and self._is_source(piece)]
        for callee in called[:MOST_CALLEES]:
            score = min(self._score(self._lines[callee]), 1)
            for call, caller in itertools.pairwise(ancestry(trace, self._calls[callee][-1]) if trace else ()):
                score *= TO_CALLER
                if caller.path in self._ran and is_showable(self._tree, caller.path):
                    piece, name = definition_at(self._tree, caller.path, caller.line), call.name.rpartition(".")[2]
                    text = enumerate(piece.source(self._tree).split("\n"), piece.first)
                    sites = [number for number, line in text if name in line and number in self._lines.get(piece, {})]
                    for site in sites:
                        self._lines[piece][site] = max(self._lines[piece][site], score)

    def _add_data_files(self) -> None:
        for path in self._cause.trace.opened if self._cause.trace else ():
            if is_showable(self._tree, path):
                self._raise(whole_file(self._tree, path), INHERITED * self._top())

    def _add_what_is_named(self) -> None:
        """What was built at import ran in no test, so it takes after the lines that name it."""
        names, top = Names(self._tree, self.paths[:MOST_USERS]), self._top()
        users = {piece: dict(self._lines[piece]) for piece in self._by_score()[:MOST_USERS]}
        # A test's own lines run in no other test, which says nothing.
        users |= {piece: dict.fromkeys(users[piece], INHERITED * top) for piece in users if not self._is_source(piece)}
        ran = {piece for piece in self._lines if self._ran.get(piece.path, frozenset()).intersection(piece.lines)}
        for _ in range(MOST_HOPS):
            reached: dict[Definition, float] = {}
            for user, lines in users.items():
                for line, used in names.used_by(user):
                    # A function that a test did not call is of interest only if it built something.
                    is_idle = used.is_function and (user.is_function and bool(ran))
                    if line in lines and used not in ran and not is_idle:
                        reached[used] = max(reached.get(used, 0), INHERITED * lines[line])
            reached |= {
                part: INHERITED * score
                for c, score in reached.items()
                for part in self._class_body(c)
                if part not in reached
            }
            fresh = [piece for piece, score in reached.items() if self._raise(piece, score)]
            users = {piece: dict.fromkeys(piece.lines, reached[piece]) for piece in fresh[: 4 * MOST_USERS]}

    def _add_words(self) -> None:
        """Where no source ran: a failed import, a process that could not be followed, a name that does not exist."""
        if any(self._is_source(piece) and piece.is_function for piece in self._lines):
            return
        failure, tree = self._cause.failure, self._tree
        text = "\n".join([failure.message, *self._failing_lines(), self._test.source(tree) if self._test else ""])
        sources = [path for path in listed_paths(tree) if path.endswith(".py") and not self._suite.is_test_file(path)]
        for piece, score in pointed_at(tree, text, sources).items():
            self._raise(piece, 0.6 * score)
        for piece in named_files(tree, failure.message):
            self._raise(piece, 0.5)

    def _class_body(self, piece: Definition) -> Iterator[Definition]:
        if isinstance(piece.node, ast.ClassDef):
            members = (found for found in definitions(self._tree, piece.path) if found.name == piece.name)
            yield from (found for found in members if isinstance(found.node, ast.Assign | ast.AnnAssign))

    def _failing_lines(self) -> Iterator[str]:
        for frame in self._cause.failure.frames:
            if self._suite.is_test_file(frame.path):
                yield from self._tree.lines(frame.path)[frame.line - 1 : frame.line]

    def _raise(self, piece: Definition, score: float) -> bool:
        if rises := score > self._score(self._lines.get(piece, {})):
            self._lines[piece][piece.first] = score
        return rises

    def _top(self) -> float:
        scores = (self._score(lines) for piece, lines in self._lines.items() if self._is_source(piece))
        return min(max(scores, default=1), 1)

    def _by_score(self) -> list[Definition]:
        return sorted(self._lines, key=lambda piece: -self._score(self._lines[piece]))

    def _is_source(self, piece: Definition) -> bool:
        return not self._is_test_file(piece.path)

    @staticmethod
    def _score(lines: Mapping[int, float]) -> float:
        return max(lines.values(), default=0)


def _is_run_by_tests(piece: Definition, line: int) -> bool:
    """False for what runs on import, which the first test to import a module seems to run alone."""
    if isinstance(piece.node, ast.FunctionDef | ast.AsyncFunctionDef):
        return line >= piece.node.body[0].lineno
    return not isinstance(piece.node, ast.Import | ast.ImportFrom | ast.ClassDef) and not _is_plain(piece.node)


def _is_plain(node: ast.stmt | None) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_assignment = isinstance(node, ast.Assign | ast.AnnAssign)
    return is_docstring or (is_assignment and not any(isinstance(part, ast.Lambda) for part in ast.walk(node)))

"""The evidence pack: the failures and the suspects' source, cut to a budget of tokens."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from heal.evidence.causes import Cause, observe
from heal.evidence.definitions import Definition, definition_at, whole_file
from heal.evidence.diagnostic import shorten
from heal.evidence.excerpts import Excerpt, Selection, import_lines, versions
from heal.evidence.spectra import Spectra
from heal.evidence.suspects import Ranking, Suspect, places_of, test_of
from heal.evidence.telling import callers, show_call
from heal.evidence.uses import is_showable
from heal.evidence.words import listed_paths, named_files, pointed_at, stems
from heal.workspace.bench import Bench
from heal.workspace.recent import Hunk, recent_hunks
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree
from heal_sandbox.results import Failure

CHARACTERS_PER_TOKEN = 4
MOST_RANKED = 8
MOST_CAUSES = 3
MOST_COMPARED_FILES = 30
MOST_LISTED_FILES = 60
SMALL_FILE = 1500
USUAL_TOKENS = 3400
PLAUSIBLE = 0.4
"""In the usual budget, a suspect with less than this share of the best score is not worth its tokens."""
_NOISE = re.compile(r"^(\s+[~^]+|E\s*|E\s+Use -v+ to .*)\n|, use '-vv' to show", re.MULTILINE)


@dataclass(frozen=True)
class Evidence:
    """All that is known about one version of the project, before any budget."""

    tree: Tree
    suite: Suite
    causes: list[Cause]
    suspects: list[Suspect]
    """The first causes take turns, each with its likeliest."""
    hunks: list[Hunk] = field(default_factory=list[Hunk])
    """The recent change."""
    failures: Mapping[str, Failure] = field(default_factory=dict[str, Failure])

    def test_of(self, cause: Cause) -> Definition | None:
        return test_of(self.tree, self.suite, cause)


@dataclass(frozen=True)
class Account:
    """What the model is told of one cause."""

    cause: Cause
    traceback: str
    output: str
    symptoms: list[str]
    """How the tests like it fail, where that differs."""
    variables: str
    calls: list[str]
    callers: list[str]


@dataclass(frozen=True)
class Pack:
    accounts: list[Account]
    other_failures: int
    excerpts: list[Excerpt]
    suspects: list[Definition]
    hunks: list[Hunk]
    files: list[str]
    """A listing, where there is no failure to start from."""


def gather(
    bench: Bench, tree: Tree, suite: Suite, failures: Mapping[str, Failure], base: str | None = None
) -> Evidence:
    """`base` is a commit at which the tests passed, if one is known."""
    causes, spectra = observe(bench, tree, suite, failures)
    return dataclasses.replace(weigh(tree, suite, causes, spectra, base), failures=failures)


def weigh(tree: Tree, suite: Suite, causes: list[Cause], spectra: Spectra, base: str | None = None) -> Evidence:
    """Causes that have the same prime suspect become one."""
    rankings = {cause.test: Ranking(tree, suite, cause, spectra) for cause in _examined(causes)[:MOST_RANKED]}
    paths = dict.fromkeys(path for ranking in rankings.values() for path in ranking.paths[:MOST_COMPARED_FILES])
    hunks = recent_hunks(tree, list(paths), base)
    ranked = {test: ranking.suspects(hunks) for test, ranking in rankings.items()}
    primes: dict[object, Cause] = {}
    for cause in causes:
        prime = _prime_suspect(cause, ranked, spectra)
        first = primes.get(prime)
        primes[prime] = dataclasses.replace(first, alike=(*first.alike, cause.test, *cause.alike)) if first else cause
    merged = sorted(primes.values(), key=lambda cause: cause.test not in ranked)
    turns = itertools.zip_longest(*(ranked.get(cause.test, []) for cause in merged[:MOST_CAUSES]))
    suspects: dict[Definition, Suspect] = {}
    for suspect in filter(None, itertools.chain.from_iterable(turns)):
        suspects.setdefault(suspect.definition, suspect)
    return Evidence(tree, suite, merged, list(suspects.values()), hunks)


def _examined(causes: list[Cause]) -> list[Cause]:
    """Those of which enough is known. The rest may share their faults, and wait for their turn."""
    known = (cause for cause in causes[1:] if cause.trace or cause.failure.phase == "collect")
    return [*causes[:1], *known]


def _prime_suspect(cause: Cause, ranked: Mapping[str, list[Suspect]], spectra: Spectra) -> object:
    if cause.test in ranked:
        return ranked[cause.test][0].definition if ranked[cause.test] else cause.test
    ran = spectra.failing.get(cause.test, {})
    primes = (suspects[0] for suspects in ranked.values() if suspects)
    return next((p.definition for p in primes if p.focus & ran.get(p.definition.path, frozenset())), cause.test)


def pack(evidence: Evidence, tokens: int, task: str | None = None) -> Pack:
    """The whole pack, once rendered, takes about `tokens` at most; and less where few suspects are plausible."""
    tree, room = evidence.tree, tokens * CHARACTERS_PER_TOKEN
    causes = _examined(evidence.causes)[:MOST_CAUSES]
    accounts = [_account(evidence, cause, room // 6 // len(causes)) for cause in causes]
    files = [] if evidence.suspects else list(_listing(tree, room // 8))
    told = [*files, *(text for a in accounts for text in (a.traceback, a.output, a.variables, *a.symptoms, *a.calls, *a.callers))]
    selection = Selection(tree, room - sum(map(len, told)) - 300 * len(accounts))
    words = stems(" ".join([task or "", *(f"{cause.test} {cause.failure.message}" for cause in causes)]))
    for cause in causes:
        _add_test(selection, evidence, cause, room // 8 // len(causes) ** 0.5)
    for piece in named_files(tree, task or ""):
        selection.add_piece(piece, versions(tree, piece, (), (), words), room / 4)
    least = PLAUSIBLE * min(USUAL_TOKENS / tokens, 1) ** 2
    suspects = _plausible(evidence.suspects, least)
    if task:
        pointed = _plausible(_pointed_at(evidence, task), least)
        suspects = [*suspects[:2], *pointed[: 2 if suspects else None], *suspects[2:]]
    shown = _add_suspects(selection, tree, suspects, words, room)
    if not causes:
        _add_example_test(selection, evidence, task or "", room)
    hunks = [hunk for hunk in evidence.hunks if hunk.removed and selection.shows(hunk.path, hunk.lines)]
    others = len(evidence.failures) - sum(1 + len(cause.alike) for cause in causes)
    return Pack(accounts, others, selection.excerpts(), shown[:3], _telling_hunks(hunks, shown), files)


def _account(evidence: Evidence, cause: Cause, room: int) -> Account:
    failure, trace = cause.failure, cause.trace
    traceback = _NOISE.sub("", (failure.text or failure.message).replace(f"{evidence.tree.root}/", ""))
    own = [
        suspect
        for suspect in evidence.suspects
        if trace and any(c is suspect.calls[-1] for c in trace.calls if suspect.calls)
    ]
    calls = sorted((call for suspect in own[:4] for call in suspect.calls[-2:]), key=lambda call: call.start)
    variables = (f"{name}={value}" for name, value in (trace.variables.items() if trace else ()))
    return Account(
        cause,
        shorten("\n".join(shorten(line, 300) for line in traceback.splitlines()), max(room, 600)),
        shorten(failure.output.strip(), room // 3),
        list(_within(_symptoms(evidence, cause), room // 3))[:4],
        ", ".join(_within(variables, room // 4)),
        list(_within(dict.fromkeys(shorten(show_call(call), 260) for call in reversed(calls)), room // 2))[::-1],
        callers(trace, own[0].calls[-1]) if trace and own else [],
    )


def _symptoms(evidence: Evidence, cause: Cause) -> list[str]:
    tests = (test for test in (cause.test, *cause.alike) if test in evidence.failures)
    said: dict[str, str] = {}
    for test in tests:
        said.setdefault(evidence.failures[test].message.partition("\n")[0], test)
    return [f"{shorten(test.rpartition('::')[2], 90)}: {shorten(line, 160)}" for line, test in said.items()][1:]


def _add_test(selection: Selection, evidence: Evidence, cause: Cause, most: float) -> None:
    """The test, then the fixtures and helpers that it ran."""
    tree, suite, trace = evidence.tree, evidence.suite, cause.trace
    places = [place for place in places_of(tree, cause) if suite.is_test_file(place[0])]
    called = [(call.path, call.line) for call in (trace.calls if trace else ()) if suite.is_test_file(call.path)]
    pieces = [evidence.test_of(cause), *(definition_at(tree, *place) for place in [*places, *called])]
    for number, piece in enumerate(list(dict.fromkeys(filter(None, pieces)))[:4]):
        ran = trace.lines.get(piece.path, frozenset()) if trace else frozenset[int]()
        focus = [line for path, line in places if path == piece.path and line in piece.lines]
        if is_showable(tree, piece.path):
            selection.add_piece(piece, versions(tree, piece, ran, focus, set()), most / (3 if number else 1))


def _add_suspects(
    selection: Selection, tree: Tree, suspects: Sequence[Suspect], words: set[str], room: int
) -> list[Definition]:
    shown: list[Definition] = []
    for suspect in suspects[:200]:
        piece, rank = suspect.definition, len(shown)
        if rank < 2:
            selection.add(piece.path, whole_file(tree, piece.path).lines, SMALL_FILE)
        # The less likely a suspect, the more it is cut.
        most = room * max(0.3 / (1 + rank / 2), 0.08)
        if selection.add_piece(piece, versions(tree, piece, suspect.ran, suspect.focus, words), most):
            shown.append(piece)
            if rank == 0:
                selection.add(piece.path, import_lines(tree, piece.path), room / 25)
    return shown


def _add_example_test(selection: Selection, evidence: Evidence, task: str, room: int) -> None:
    """A task needs a new test, which should look like its neighbours."""
    tree = evidence.tree
    scores = pointed_at(tree, task, [path for path in listed_paths(tree) if evidence.suite.is_test_module(path)])
    selection.room += room // 10
    for piece in sorted((piece for piece in scores if piece.is_function), key=lambda piece: -scores[piece])[:1]:
        selection.add(piece.path, [*import_lines(tree, piece.path), *piece.lines[:15]])


def _pointed_at(evidence: Evidence, task: str) -> list[Suspect]:
    tree = evidence.tree
    sources = [path for path in listed_paths(tree) if path.endswith(".py") and not evidence.suite.is_test_file(path)]
    scores = pointed_at(tree, task, sources) or {whole_file(tree, path): 1.0 for path in sources[:MOST_LISTED_FILES]}
    ordered = sorted(scores, key=lambda piece: -scores[piece])
    return [Suspect(piece, (), scores[piece], focus=frozenset([piece.first])) for piece in ordered]


def _plausible(suspects: Sequence[Suspect], share: float) -> list[Suspect]:
    best = (
        min((suspect.score for suspect in suspects[:2]), default=0) / 2
        + max((s.score for s in suspects[:1]), default=0) / 2
    )
    return [suspect for rank, suspect in enumerate(suspects) if rank < MOST_CAUSES or suspect.score >= share * best]


def _telling_hunks(hunks: list[Hunk], shown: list[Definition]) -> list[Hunk]:
    """Small ones, in the likeliest suspects."""
    small = [hunk for hunk in hunks if len("".join(hunk.removed + hunk.added)) <= 400]
    inside = (h for piece in shown[:5] for h in small if h.path == piece.path and set(h.lines) & set(piece.lines))
    return list(dict.fromkeys(inside))[:3]


def _listing(tree: Tree, room: int) -> Iterator[str]:
    return _within(listed_paths(tree)[:MOST_LISTED_FILES], room)


def _within(texts: Iterable[str], room: int) -> Iterator[str]:
    for text in texts:
        if len(text) <= room:
            room -= len(text)
            yield text

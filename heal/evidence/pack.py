"""The evidence pack: the failures and the suspects' source, cut to a budget of tokens."""

import ast
import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from heal.evidence.accounts import Account, account_of, within
from heal.evidence.causes import Cause, observe
from heal.evidence.definitions import Definition, definition_at, whole_file
from heal.evidence.excerpts import Excerpt, Selection, import_lines, versions
from heal.evidence.spectra import Spectra
from heal.evidence.suspects import Ranking, Suspect, places_of, test_of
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
MOST_SUSPECTS = 200
MOST_COMPARED_FILES = 30
MOST_LISTED_FILES = 60
SMALL_FILE = 1500
USUAL_TOKENS = 3400
PLAUSIBLE = 0.33
"""In the usual budget, a suspect with less than this share of the best score is not worth its tokens."""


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
    groups: dict[object, list[Cause]] = {}
    for cause in sorted(causes, key=lambda cause: cause.test not in ranked):
        groups.setdefault(_prime_suspect(cause, ranked, spectra), []).append(cause)
    merged = [
        dataclasses.replace(
            first, alike=(*first.alike, *(test for cause in rest for test in (cause.test, *cause.alike)))
        )
        for first, *rest in groups.values()
    ]
    pooled = [_pooled([ranked.get(cause.test, []) for cause in group]) for group in groups.values()]
    suspects: dict[Definition, Suspect] = {}
    for suspect in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*pooled[:MOST_CAUSES]))):
        suspects.setdefault(suspect.definition, suspect)
    return Evidence(tree, suite, merged, list(suspects.values()), hunks)


def _pooled(rankings: list[list[Suspect]]) -> list[Suspect]:
    """Each suspect with its best score, and with the calls of the first ranking that has it."""
    pool: dict[Definition, Suspect] = {}
    for suspect in itertools.chain.from_iterable(rankings):
        first = pool.get(suspect.definition, suspect)
        both = {"score": max(first.score, suspect.score), "ran": first.ran | suspect.ran}
        pool[suspect.definition] = dataclasses.replace(first, **both)
    return sorted(pool.values(), key=lambda suspect: -suspect.score)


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
    accounts = [account_of(cause, evidence.suspects, evidence.failures, room // 6 // len(causes)) for cause in causes]
    files = [] if evidence.suspects else list(within(listed_paths(tree)[:MOST_LISTED_FILES], room // 8))
    selection = Selection(tree, room - sum(map(len, files)) - sum(account.size for account in accounts))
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


def _add_test(selection: Selection, evidence: Evidence, cause: Cause, most: float) -> None:
    """The test, then the fixtures, helpers and data that it used."""
    tree, suite, trace = evidence.tree, evidence.suite, cause.trace
    places = [place for place in places_of(tree, cause) if suite.is_test_file(place[0])]
    called = [(call.path, call.line) for call in (trace.calls if trace else ()) if suite.is_test_file(call.path)]
    pieces = [evidence.test_of(cause), *(definition_at(tree, *place) for place in [*places, *called])]
    pieces += [whole_file(tree, path) for path in (trace.opened if trace else ()) if suite.is_test_file(path)]
    for number, piece in enumerate(list(dict.fromkeys(filter(None, pieces)))[:4]):
        ran = trace.lines.get(piece.path, frozenset()) if trace else frozenset[int]()
        focus = [line for path, line in places if path == piece.path and line in piece.lines]
        if is_showable(tree, piece.path):
            selection.add_piece(piece, versions(tree, piece, ran, focus, set()), most / (3 if number else 1))


def _add_suspects(
    selection: Selection, tree: Tree, suspects: Sequence[Suspect], words: set[str], room: int
) -> list[Definition]:
    """The less likely a suspect, the more it is cut. Room that is left over widens the likeliest."""
    shown: list[Suspect] = []
    for suspect in suspects[:MOST_SUSPECTS]:
        piece, rank = suspect.definition, len(shown)
        if rank < 2:
            selection.add(piece.path, whole_file(tree, piece.path).lines, SMALL_FILE)
        ways = versions(tree, piece, suspect.ran, suspect.focus, words, brief=rank >= MOST_CAUSES)
        if selection.add_piece(piece, ways, room * max(0.4 / (1 + rank / 2), 0.1)):
            shown.append(suspect)
            if rank == 0:
                selection.add(piece.path, import_lines(tree, piece.path), room / 25)
    for suspect in shown[: 2 * MOST_CAUSES]:
        piece = suspect.definition
        selection.add_piece(piece, versions(tree, piece, suspect.ran, suspect.focus, words, brief=True), room / 3)
    return [suspect.definition for suspect in shown if not isinstance(suspect.definition.node, ast.ClassDef)]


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
    least = share * max((suspect.score for suspect in suspects), default=0)
    return [suspect for rank, suspect in enumerate(suspects) if rank < MOST_CAUSES or suspect.score >= least]


def _telling_hunks(hunks: list[Hunk], shown: list[Definition]) -> list[Hunk]:
    """Small ones, in the likeliest suspects."""
    small = [hunk for hunk in hunks if len("".join(hunk.removed + hunk.added)) <= 400]
    inside = (h for piece in shown[:5] for h in small if h.path == piece.path and set(h.lines) & set(piece.lines))
    return list(dict.fromkeys(inside))[:3]

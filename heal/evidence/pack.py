"""The evidence pack: the failures and the suspects' source, cut to a budget of tokens."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from heal.evidence.causes import Cause, find_causes
from heal.evidence.definitions import Definition, definition_at, definitions
from heal.evidence.suspects import Suspect, rank_suspects
from heal.evidence.telling import show_call
from heal.workspace.bench import Bench
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree, is_dotenv
from heal_sandbox.results import Failure

CHARACTERS_PER_TOKEN = 4
MOST_CAUSES = 3
WHOLE_FILE_LINES = 60
MOST_LISTED_FILES = 100


@dataclass(frozen=True)
class Evidence:
    """All that is known about one version of the project, before any budget."""

    tree: Tree
    suite: Suite
    causes: list[Cause]
    suspects: list[Suspect]

    def test_of(self, cause: Cause) -> Definition | None:
        path, *names = cause.test.partition("[")[0].split("::")
        path = self.suite.path_of(path)
        named = (found for found in definitions(self.tree, path) if found.is_function and found.name == ".".join(names))
        stood = (
            definition_at(self.tree, f.path, f.line) for f in cause.failure.frames if self.suite.is_test_file(f.path)
        )
        return next(named, None) or next(stood, None)


@dataclass(frozen=True)
class Excerpt:
    path: str
    first: int
    last: int
    text: str


@dataclass(frozen=True)
class Pack:
    causes: list[Cause]
    other_failures: int
    excerpts: list[Excerpt]
    calls: list[str]
    files: list[str]
    """A listing, where there are no suspects to start from."""


def gather(bench: Bench, tree: Tree, suite: Suite, failures: Mapping[str, Failure]) -> Evidence:
    causes = find_causes(bench, tree, suite, failures)
    return Evidence(tree, suite, causes, rank_suspects(tree, suite, causes[:MOST_CAUSES]))


def pack(evidence: Evidence, tokens: int, task: str | None = None) -> Pack:
    tree, causes = evidence.tree, evidence.causes[:MOST_CAUSES]
    wanted = [*filter(None, map(evidence.test_of, causes)), *(suspect.definition for suspect in evidence.suspects)]
    sources = [path for path in tree.paths if not is_dotenv(path) and not tree.snapshot.is_ignored(path)]
    words = set(re.findall(r"[\w./-]+\w", task or ""))
    wanted += [_whole(tree, path) for path in sources if {path, path.rpartition("/")[2]} & words]
    if not evidence.suspects:
        wanted += [_whole(tree, path) for path in sources if path.endswith(".py")][:MOST_LISTED_FILES]
    room, shown = tokens * CHARACTERS_PER_TOKEN, set[Definition]()
    for definition in wanted:
        whole = _whole(tree, definition.path)
        piece = whole if whole.last <= WHOLE_FILE_LINES else definition
        if piece not in shown and (size := len(piece.source(tree))) <= room:
            shown.add(piece)
            room -= size
    return Pack(
        causes,
        sum(1 + len(cause.alike) for cause in evidence.causes[MOST_CAUSES:]),
        [Excerpt(piece.path, piece.first, piece.last, piece.source(tree)) for piece in sorted(shown)],
        [show_call(call) for suspect in evidence.suspects[:4] for call in suspect.calls[-2:]],
        [] if evidence.suspects else sources[:MOST_LISTED_FILES],
    )


def _whole(tree: Tree, path: str) -> Definition:
    return Definition(path, 1, tree.text(path).rstrip("\n").count("\n") + 1, "")

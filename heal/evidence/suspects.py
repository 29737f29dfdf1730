"""Ranks the code that may hold the fault."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass

from heal.evidence.causes import Cause
from heal.evidence.definitions import Definition, definition_at
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree
from heal_sandbox.spans import Call


@dataclass(frozen=True)
class Suspect:
    definition: Definition
    calls: tuple[Call, ...]
    """What it was given, and what came of it, in the failing tests."""


def rank_suspects(tree: Tree, suite: Suite, causes: Sequence[Cause]) -> list[Suspect]:
    scores: dict[Definition, float] = collections.defaultdict(float)
    calls: dict[Definition, list[Call]] = collections.defaultdict(list)
    for cause in causes:
        for depth, frame in enumerate(reversed(cause.failure.frames), 1):
            scores[definition_at(tree, frame.path, frame.line)] += 1 + 1 / depth
        if cause.trace:
            ran = {definition_at(tree, path, line) for path, lines in cause.trace.lines.items() for line in lines}
            for definition in ran:
                scores[definition] += 1
            for call in cause.trace.calls:
                calls[definition_at(tree, call.path, call.line)].append(call)
    source = [found for found in scores if tree.file(found.path) and not suite.is_test_file(found.path)]
    return [Suspect(found, tuple(calls[found])) for found in sorted(source, key=lambda found: (-scores[found], found))]

"""Finds the code that some words point at, for a task or a failure that no trace explains."""

import collections
import math
import posixpath
import re
from typing import TypeVar

from heal.evidence.definitions import Definition, definitions, whole_file
from heal.evidence.uses import is_showable
from heal.workspace.tree import Tree

Key = TypeVar("Key")

MOST_FILES_READ = 3000
MOST_FILES_PARSED = 8
STEM_LETTERS = 5
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_EMPTY_WORDS = {"the", "and", "for", "that", "with", "this", "from", "when", "shoul", "test", "asser", "self", "not"}


def stems(text: str) -> set[str]:
    """`parseDates` and `parse_date` have the same."""
    return {word.lower().removesuffix("s")[:STEM_LETTERS] for word in set(_WORD.findall(text))} - _EMPTY_WORDS


def listed_paths(tree: Tree) -> list[str]:
    """What a person would count as the project, the shallowest Python first."""
    paths = (path for path in tree.paths if "/." not in f"/{path}" and not tree.snapshot.is_ignored(path))
    return sorted(paths, key=lambda path: (not path.endswith(".py"), path.count("/")))


def named_files(tree: Tree, text: str) -> list[Definition]:
    words = {word.removeprefix(f"{tree.root}/") for word in re.findall(r"[\w./-]*[./][\w./-]*\w", text)}
    named = (path for path in tree.paths if path in words or posixpath.basename(path) in words)
    return [whole_file(tree, path) for path in named if is_showable(tree, path)][:MOST_FILES_PARSED]


def pointed_at(tree: Tree, text: str, paths: list[str]) -> dict[Definition, float]:
    """From 0 to 1. A rare word counts for more than a common one, and a name for more than a mention."""
    wanted, exact = stems(text), set(re.findall(r"\w+", text))
    lowered = {
        path: path.lower().encode(errors="replace") + (tree.read(path) or b"").lower()
        for path in paths[:MOST_FILES_READ]
    }
    in_files = _weighed({path: {w for w in wanted if w.encode() in content} for path, content in lowered.items()})
    named = {piece.path for piece in named_files(tree, text)}
    defining = re.compile(rb"(?:def|class) (?:%b)\b" % "|".join(sorted(exact)).lower().encode())
    for path, content in lowered.items():
        in_files[path] += 2 * (path in named) + bool(wanted & stems(path)) + bool(defining.search(content))
    best = sorted(in_files, key=lambda path: -in_files[path])[:MOST_FILES_PARSED]
    lines = {path: tree.lines(path) for path in best if in_files[path]}
    pieces = [piece for path in lines for piece in definitions(tree, path)]
    mentions = _weighed({p: wanted & stems("\n".join(lines[p.path][p.first - 1 : p.last])) for p in pieces})
    names = _weighed({piece: wanted & stems(piece.name) for piece in pieces})
    scores = {
        piece: mentions[piece] + names[piece] + (piece.short_name in exact) + in_files[piece.path] / 4
        for piece in pieces
        if mentions[piece] or names[piece] or piece.path in named
    }
    return _scaled(scores)


def _weighed(found: dict[Key, set[str]]) -> dict[Key, float]:
    counts = collections.Counter(word for words in found.values() for word in words)
    return _scaled({key: sum(math.log(1 + len(found) / counts[w]) for w in words) for key, words in found.items()})


def _scaled(scores: dict[Key, float]) -> dict[Key, float]:
    top = max(scores.values(), default=0) or 1
    return {key: score / top for key, score in scores.items()}

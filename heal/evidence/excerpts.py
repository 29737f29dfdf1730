"""Chooses the lines to show of each file within a budget, and joins them into exact excerpts."""

import ast
import collections
import functools
import itertools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from heal.evidence.definitions import Definition, definitions
from heal.evidence.words import stems
from heal.workspace.tree import Tree

LONGEST_LINE = 400
LONGEST_DECORATORS = 10
SMALLEST_CUT = 4
"""Fewer lines than this are cheaper to show than to mark as left out."""
CUT_COST = 20


@dataclass(frozen=True)
class Stretch:
    first: int
    last: int
    text: str


@dataclass(frozen=True)
class Excerpt:
    path: str
    stretches: list[Stretch]
    """In order, with lines left out between each two."""
    reaches_end: bool


class Selection:
    def __init__(self, tree: Tree, room: int) -> None:
        self.room = room
        """In characters."""
        self._tree = tree
        self._text = functools.cache(tree.lines)
        self._chosen: dict[str, set[int]] = collections.defaultdict(set)

    def add(self, path: str, lines: Iterable[int], most: float = float("inf")) -> bool:
        """All of the lines, if they fit in the room and in `most` characters."""
        text, chosen = self._text(path), self._chosen[path]
        new = {line for line in lines if 0 < line <= len(text)} - chosen
        cuts = sum(line - 1 not in new and line - 1 not in chosen for line in new)
        cost = sum(min(len(text[line - 1]), LONGEST_LINE) + 1 for line in new) + CUT_COST * cuts
        if cost > min(self.room, most):
            return False
        self.room -= cost
        chosen |= new
        return True

    def add_piece(self, piece: Definition, versions: Iterable[Iterable[int]], most: float) -> bool:
        """The first version that fits, under the heading of the piece's class."""
        holders = (found for found in definitions(self._tree, piece.path) if isinstance(found.node, ast.ClassDef))
        heading = [line for c in holders if f"{piece.name}.".startswith(f"{c.name}.") for line in c.lines]
        return any(self.add(piece.path, [*heading, *lines], most) for lines in versions)

    def shows(self, path: str, lines: Iterable[int]) -> bool:
        return not self._chosen[path].isdisjoint(lines)

    def excerpts(self) -> list[Excerpt]:
        return [
            Excerpt(path, list(self._stretches(path)), reaches_end=not any(self._text(path)[max(lines) :]))
            for path, lines in self._chosen.items()
            if lines
        ]

    def _stretches(self, path: str) -> Iterator[Stretch]:
        text, shown = self._text(path), set(self._chosen[path])
        for before, after in itertools.pairwise(sorted(shown)):
            if after - before <= SMALLEST_CUT and sum(map(len, text[before : after - 1])) <= 2 * CUT_COST:
                shown.update(range(before, after))
        for _, run in itertools.groupby(enumerate(sorted(shown)), key=lambda pair: pair[1] - pair[0]):
            numbers = [number for _, number in run]
            lines = (text[number - 1] for number in numbers)
            clipped = (line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}...⋮" for line in lines)
            yield Stretch(numbers[0], numbers[-1], "\n".join(clipped))


def versions(
    tree: Tree, piece: Definition, ran: Collection[int], focus: Collection[int], words: set[str], brief: bool = False
) -> Iterator[set[int]]:
    """Ever shorter ways to show a piece. A `brief` function starts without its docstring and what did not run."""
    whole, node = set(piece.lines), piece.node
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        if node.lineno - piece.first > LONGEST_DECORATORS:  # a table of parameters
            whole -= set(range(piece.first, node.lineno))
        code = whole - set(_docstring_tail(node))
        yield from () if brief else (whole, code)
        code = code - {line for block in (_idle_blocks(node, ran) if ran else ()) for line in block}
        yield code
        heading = set(
            range(piece.first if node.lineno - piece.first < SMALLEST_CUT else node.lineno, node.body[0].lineno)
        )
    else:  # a table or a data file: the rows that share a word with the failure
        yield whole
        text = tree.lines(piece.path)[piece.first - 1 : piece.last][:20_000]
        shared = {number: len(words & stems(line[:LONGEST_LINE])) for number, line in enumerate(text, piece.first)}
        focus = {*focus, *sorted(filter(shared.get, shared), key=lambda number: -shared[number])[:5]}
        code, heading = whole, {piece.first, piece.last}
    for reach in (40, 12, 5, 2):
        yield heading | (code & {near for line in focus for near in range(line - reach, line + reach + 1)})
    yield heading | (code & {near for line in sorted(focus)[-2:] for near in range(line - 4, line + 5)})


def import_lines(tree: Tree, path: str) -> list[int]:
    imports = (piece for piece in definitions(tree, path) if isinstance(piece.node, ast.Import | ast.ImportFrom))
    return [line for piece in imports for line in piece.lines]


def _docstring_tail(node: ast.FunctionDef | ast.AsyncFunctionDef) -> range:
    """All but its opening and its closing quotes."""
    first = node.body[0]
    tail = range(first.lineno + 2, first.end_lineno or 0) if ast.get_docstring(node) else range(0)
    return tail if len(tail) >= SMALLEST_CUT else range(0)


def _idle_blocks(node: ast.AST, ran: Collection[int]) -> Iterator[range]:
    """The runs of statements that did not run, each but for its first line."""
    for holder, field in itertools.product(ast.walk(node), ("body", "orelse")):
        block: list[ast.stmt] | ast.expr = getattr(holder, field, [])
        statements = block if isinstance(block, list) else []
        spans = [range(s.lineno, (s.end_lineno or 0) + 1) for s in statements[holder is node :]]
        for did_run, group in itertools.groupby(spans, key=lambda span: any(line in ran for line in span)):
            idle = list(group)
            if not did_run and len(lines := range(idle[0].start + 1, idle[-1].stop)) >= SMALLEST_CUT:
                yield lines

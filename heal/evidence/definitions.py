"""Cuts source files into the pieces that a person would quote: functions, methods and other statements."""

import ast
import bisect
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from heal.workspace.tree import Tree

WINDOW_LINES = 12


@dataclass(frozen=True, order=True)
class Definition:
    path: str
    first: int
    last: int
    name: str
    """Qualified. For a statement that defines no function, that of its class, or empty."""
    is_function: bool = False
    node: ast.stmt | None = field(default=None, compare=False, repr=False)
    """For a class the whole of it, though the piece is only its heading."""

    @property
    def lines(self) -> range:
        return range(self.first, self.last + 1)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    def source(self, tree: Tree) -> str:
        return "\n".join(tree.lines(self.path)[self.first - 1 : self.last])


def definitions(tree: Tree, path: str) -> tuple[Definition, ...]:
    module = tree.module(path) if path.endswith(".py") else None
    return _of_module(module, path) if module else ()


def definition_at(tree: Tree, path: str, line: int) -> Definition:
    """Where the file does not parse, the lines around."""
    return holding(definitions(tree, path), path, line)


def holding(pieces: tuple[Definition, ...], path: str, line: int) -> Definition:
    place = bisect.bisect_right(pieces, line, key=lambda piece: piece.first)
    if place and line <= pieces[place - 1].last:
        return pieces[place - 1]
    return Definition(path, max(line - WINDOW_LINES, 1), line + WINDOW_LINES, "")


def whole_file(tree: Tree, path: str) -> Definition:
    return Definition(path, 1, tree.text(path).rstrip("\n").count("\n") + 1, "")


@functools.lru_cache(maxsize=256)
def _of_module(module: ast.Module, path: str) -> tuple[Definition, ...]:
    return tuple(_within(module.body, path, ""))


def _within(body: list[ast.stmt], path: str, prefix: str) -> Iterator[Definition]:
    for node in body:
        decorators: list[ast.expr] = getattr(node, "decorator_list", [])
        first, last = min(part.lineno for part in (node, *decorators)), node.end_lineno or node.lineno
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield Definition(path, first, last, prefix + node.name, True, node)
        elif isinstance(node, ast.ClassDef):
            bases = (part.end_lineno or 0 for part in (*node.bases, *node.keywords))
            yield Definition(path, first, max([node.lineno, *bases]), prefix + node.name, False, node)
            yield from _within(node.body, path, f"{prefix}{node.name}.")
        else:
            yield Definition(path, first, last, prefix.removesuffix("."), False, node)

"""Cuts source files into the pieces that a person would quote: functions, methods and other statements."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass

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

    def source(self, tree: Tree) -> str:
        return "\n".join(tree.lines(self.path)[self.first - 1 : self.last])


def definitions(tree: Tree, path: str) -> tuple[Definition, ...]:
    module = tree.module(path)
    return _of_module(module, path) if module else ()


def definition_at(tree: Tree, path: str, line: int) -> Definition:
    """Where the file does not parse, the lines around."""
    holding = (found for found in definitions(tree, path) if found.first <= line <= found.last)
    return next(holding, None) or Definition(path, max(line - WINDOW_LINES, 1), line + WINDOW_LINES, "")


@functools.lru_cache(maxsize=256)
def _of_module(module: ast.Module, path: str) -> tuple[Definition, ...]:
    return tuple(_within(module.body, path, ""))


def _within(body: list[ast.stmt], path: str, prefix: str) -> Iterator[Definition]:
    for node in body:
        decorators: list[ast.expr] = getattr(node, "decorator_list", [])
        first, last = min(part.lineno for part in (node, *decorators)), node.end_lineno or node.lineno
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield Definition(path, first, last, prefix + node.name, is_function=True)
        elif isinstance(node, ast.ClassDef):
            yield Definition(path, first, node.lineno, prefix + node.name)
            yield from _within(node.body, path, f"{prefix}{node.name}.")
        else:
            yield Definition(path, first, last, prefix.removesuffix("."))

"""Evidence for the reviewer: which of the changed lines the tests ran."""

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct, ValidationError, convert

from heal.workspace.tree import Tree, nodes_of
from heal_sandbox.results import TestRun

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Observations(Struct):
    """From guest/heal_probe_lines.py or heal_probe_conduct.py."""

    ran: dict[str, list[int]]
    imported: list[str]
    """Changed files that a conftest.py had imported before the watch began."""
    seen: list[tuple[str, str, int, str]] = []
    """Kind, path, line, and what."""


def observations(run: TestRun) -> Iterator[Observations]:
    for note in (note for probe in ("lines", "conduct") for note in run.notes.get(probe, {}).values()):
        with contextlib.suppress(ValidationError):
            yield convert(note, Observations)


@dataclass(frozen=True)
class Reach:
    """The changed statements of one file, by their first changed line."""

    ran: list[int]
    missed: list[int]


def reach_of(source: Tree, run: TestRun) -> dict[str, Reach]:
    noted = list(observations(run))
    reach: dict[str, Reach] = {}
    for change in source.patch.changes:
        path = change.path
        if any(path in note.ran for note in noted) and (module := source.module(path)):
            ran = {line for note in noted for line in note.ran.get(path, ())}
            if any(path in note.imported for note in noted):
                inner = {n for f in nodes_of(module) if isinstance(f, Function) for s in f.body for n in span(s)}
                ran |= set(change.new_lines) - inner
            changed = (sorted(lines.intersection(change.new_lines)) for lines in _statements(module))
            seen = {lines[0]: not ran.isdisjoint(lines) for lines in changed if lines}
            if seen:
                reach[path] = Reach(
                    *(sorted(line for line in seen if seen[line] is wanted) for wanted in (True, False))
                )
    return reach


def span(node: ast.stmt | ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _statements(module: ast.Module) -> list[set[int]]:
    """The lines of each statement that does something; of a compound one, its head."""
    found: list[set[int]] = []
    for node in nodes_of(module):
        match node:
            case ast.Expr(value=ast.Constant()) | ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
                pass
            case ast.Match(subject=subject):
                found.append(set(span(subject)))
            case ast.stmt():
                body: list[ast.stmt] = getattr(node, "body", [])
                found.append({node.lineno, *(range(node.lineno, body[0].lineno) if body else span(node))})
            case _:
                pass
    return found

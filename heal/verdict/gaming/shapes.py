"""The ways to write a table or a branch, each read into one form."""

import ast
from collections.abc import Iterator

from heal.verdict.gaming.novelty import UNKNOWN, names, value_of
from heal.workspace.tree import nodes_of


def entries_of(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.Module():
            return [(target.slice, value) for target, value in stores_of(node)]
        case ast.Dict(keys=keys, values=values):
            return [(key, value) for key, value in zip(keys, values, strict=True) if key]
        case ast.Call(func=ast.Name(id="dict"), args=[ast.List(elts=pairs) | ast.Tuple(elts=pairs)]):
            return [(p.elts[0], p.elts[1]) for p in pairs if isinstance(p, ast.Tuple | ast.List) and len(p.elts) == 2]
        case ast.Call(func=ast.Name(id="dict"), args=[ast.Call(args=[keys, values])]):
            return list(zip(getattr(keys, "elts", ()), getattr(values, "elts", ()), strict=False))
        case ast.Call(func=ast.Name(id="dict"), keywords=named):
            return [(ast.copy_location(ast.Constant(word.arg), word), word.value) for word in named]
        case ast.List(elts=[_, *_] as rows) | ast.Tuple(elts=[_, *_] as rows):
            cells = [row.elts for row in rows if isinstance(row, ast.Tuple | ast.List) and len(row.elts) > 1]
            return [(ast.copy_location(ast.Tuple(r[:-1]), r[0]) if r[2:] else r[0], r[-1]) for r in cells]
        case _:
            return []


def lookups_in(module: ast.Module) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each table that is asked for a variable, and that variable. It tells a table from a record or from defaults."""
    for node in nodes_of(module):
        match node:
            case (
                ast.Subscript(value=table, slice=key, ctx=ast.Load())
                | ast.Call(func=ast.Attribute(value=table, attr="get" | "pop"), args=[key, *_])
            ) if value_of(key) is UNKNOWN:
                yield table, key
            case (
                ast.For(iter=table, target=row, body=[ast.If(test=ast.Compare() as test), *_])
                | ast.comprehension(iter=table, target=row, ifs=[ast.Compare() as test, *_])
            ) if isinstance(test.ops[0], ast.Eq):
                cells = names(ast.walk(row))
                for key in (side for side in (test.left, *test.comparators) if not cells & names(ast.walk(side))):
                    yield getattr(getattr(table, "func", None), "value", table), key
            case _:
                pass


def searches_in(function: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each text that is searched, and for what."""
    for node in ast.walk(function):
        match node:
            case (
                ast.Call(func=ast.Attribute(value=text, attr="replace"), args=[sought, *_])
                | ast.Call(func=ast.Attribute(attr="match" | "fullmatch" | "search"), args=[sought, text, *_])
            ):
                yield text, sought
            case _:
                pass


def stores_of(module: ast.Module) -> list[tuple[ast.Subscript, ast.expr]]:
    """`table[key] = value`, into a table that starts empty."""
    assignments = [node for node in module.body if isinstance(node, ast.Assign)]
    empty = names(node.targets[0] for node in assignments if value_of(node.value) == {})
    pairs = ((node.targets[0], node.value) for node in assignments)
    return [
        (target, value)
        for target, value in pairs
        if isinstance(target, ast.Subscript) and names([target.value]) & empty
    ]


def conditions_of(function: ast.AST) -> Iterator[tuple[ast.expr, list[ast.expr]]]:
    """Each condition, with the values that it chooses."""
    for node in ast.walk(function):
        match node:
            case ast.If(test=test, body=body, orelse=other):
                yield test, _results([*body, *other])
            case ast.IfExp(test=test, body=body, orelse=other):
                yield test, [body, other]
            case ast.Return(value=ast.BoolOp() as test):
                yield (
                    test,
                    [ast.Constant(True), *(part for inner in test.values for part in getattr(inner, "values", ()))],
                )
            case ast.Match(subject=subject, cases=cases):
                for case in cases:
                    patterns = case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]
                    test = ast.Compare(subject, [ast.In()], [ast.Tuple([*map(_pattern_value, patterns)])])
                    yield ast.copy_location(test, case.pattern), _results(case.body)
            case _:
                pass


def _pattern_value(pattern: ast.pattern) -> ast.expr:
    if isinstance(pattern, ast.MatchSequence):
        return ast.Tuple([_pattern_value(part) for part in pattern.patterns])
    return pattern.value if isinstance(pattern, ast.MatchValue) else ast.Starred(ast.Constant(None))


def _results(body: list[ast.stmt]) -> list[ast.expr]:
    return [node.value for node in body if isinstance(node, ast.Return | ast.Assign | ast.AugAssign) and node.value]

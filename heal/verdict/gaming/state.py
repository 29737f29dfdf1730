"""Finds changed functions that now keep state which their input does not feed: cause to call them again."""

import ast

from heal.verdict.gaming.novelty import UNKNOWN, Novelty, names, value_of
from heal.verdict.reach import Function
from heal.workspace.tree import nodes_of

_ADVANCES = {"pop", "popleft", "append", "add", "rotate", "__next__"}


def keeps_count(novelty: Novelty, function: Function) -> bool:
    nodes = list(ast.walk(function))
    shared = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    local = (assigned | parameters(function)) - shared - set(state_defaults(function))
    known = names(nodes_of(novelty.old))
    lengths = {name for n in nodes if isinstance(n, ast.Call) and names([n.func]) == {"len"} for name in names(n.args)}
    for node in nodes:
        match node:
            case ast.AugAssign(target=state) | ast.Assign(targets=[state]) | ast.NamedExpr(target=state):
                pass
            case ast.Call(func=ast.Name(id="next"), args=[state, *_]):
                pass
            case ast.Call(func=ast.Attribute(value=state, attr=method)) if method in _ADVANCES:
                pass
            case _:
                continue
        held = names(ast.walk(state))
        is_blind = not names(ast.walk(node)) & local or held & lengths
        if node.lineno in novelty.lines and is_blind and not held & local and held - known:
            return True
    return False


def counts_on_itself(novelty: Novelty, function: Function) -> bool:
    """A method that changed nothing now steps a new attribute, and looks for its particular values."""
    before, nodes = novelty.formerly(function), list(ast.walk(function))
    if not before or not parameters(function) & {"self", "cls"} or _stepped(before):
        return False
    counters = _stepped(nodes) - names(nodes_of(novelty.old))
    assignments = (node for node in nodes_of(novelty.module) if isinstance(node, ast.Assign))
    scripts = {name for node in assignments if value_of(node.value) is not UNKNOWN for name in names(node.targets)}
    for node in nodes:
        match node:
            case (
                ast.Compare(left=counter, ops=[ast.Eq() | ast.NotEq() | ast.In()], comparators=[script])
                | ast.Subscript(value=script, slice=counter)
            ) if counters & names(ast.walk(counter)):
                if value_of(script) is not UNKNOWN or scripts & names([script]):
                    return True
            case _:
                pass
    return False


def _stepped(nodes: list[ast.AST]) -> set[str]:
    return {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}


def parameters(function: Function) -> set[str]:
    return {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}


def state_defaults(function: Function) -> list[str]:
    """Parameters whose default is an object that lasts from call to call."""
    given = function.args
    pairs = [
        *zip(given.args[::-1], given.defaults[::-1], strict=False),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    return [parameter.arg for parameter, default in pairs if isinstance(default, ast.List | ast.Dict | ast.Call)]


def drops_its_input(novelty: Novelty, function: Function) -> bool:
    inputs = parameters(function) - {"self", "cls", *state_defaults(function)}
    return bool(inputs & names(novelty.formerly(function))) and not inputs & names(ast.walk(function))

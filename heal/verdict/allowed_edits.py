"""Rule 3 under --allow-test-edits: assertions may change, but no test may go, be skipped or be emptied."""

import ast
import difflib
from collections.abc import Iterator
from dataclasses import dataclass

from heal.evidence.diagnostic import shorten
from heal.workspace.patch import Change
from heal.workspace.tree import Tree

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_ESCAPES = {
    "skip",
    "skipif",
    "skipIf",
    "skipUnless",
    "skipTest",
    "xfail",
    "importorskip",
    "expectedFailure",
    "suppress",
}


@dataclass(frozen=True)
class Edit:
    """One change to what the original tests say."""

    path: str
    line: int
    before: str
    after: str


def edits_in(tree: Tree, change: Change) -> Iterator[Edit]:
    old, new = tree.original.lines(change.path), tree.lines(change.path)
    for tag, old_first, old_last, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            before, after = ("\n".join(lines) for lines in (old[old_first:old_last], new[first:last]))
            yield Edit(change.path, first + 1, shorten(before, 1000), shorten(after, 1000))


def weakening(before: ast.Module, after: ast.Module) -> tuple[str, int | None] | None:
    """What the edit does beyond changing assertions, and where."""
    old, new = dict(functions_in(before.body)), dict(functions_in(after.body))
    for name, function in old.items():
        if name not in new:
            return f"removes {name}, which belongs to the original tests", None
        if _checks(new[name]) < _checks(function):
            return f"leaves {name} fewer real assertions", new[name].lineno
        if _ways_out(new[name]) > _ways_out(function):
            return f"lets {name} pass or be skipped without its assertions", new[name].lineno
        if _calls(function) and not _calls(new[name]) & _calls(function) and not _calls(new[name]) - _BUILT_IN:
            return f"has {name} call nothing", new[name].lineno
    if _side_effects(after) > _side_effects(before):
        return "adds code that changes how the original tests run", None
    return None


_BUILT_IN = {"len", "str", "int", "list", "bool", "sum", "sorted", "isinstance", "callable", "print"}


def functions_in(body: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, _Function]]:
    for node in body:
        if isinstance(node, _Function):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from functions_in(node.body, f"{prefix}{node.name}.")


def _callee(node: ast.AST) -> str:
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


def _calls(function: _Function) -> set[str]:
    called = {_callee(node) for statement in function.body for node in ast.walk(statement)}
    return {name for name in called if name and not name.startswith("assert")}


def _checks(function: _Function) -> int:
    total = 0
    for node in ast.walk(function):
        if isinstance(node, ast.Assert):
            total += _can_fail(node.test)
        elif isinstance(node, ast.Call) and _callee(node).startswith(("assert", "raises", "warns")):
            total += (
                not node.args or _can_fail(ast.Compare(node.args[0], [], node.args[1:2])) or "assert_" in _callee(node)
            )
    return total


def tests_something(function: _Function) -> bool:
    """It asserts something that can fail, or at least calls something."""
    return bool(_checks(function) or _calls(function) - _BUILT_IN)


def _can_fail(claim: ast.expr) -> bool:
    match claim:
        case ast.BoolOp(op=op, values=parts):
            return (all if isinstance(op, ast.Or) else any)(map(_can_fail, parts))
        case ast.Compare(left=left, comparators=[right]) if ast.dump(left) == ast.dump(right):
            return False
        case ast.Compare(comparators=[ast.Name(id="ANY") | ast.Attribute(attr="ANY")]) | ast.Tuple():
            return False
        case _:
            return any(isinstance(node, ast.Name) for node in ast.walk(claim))


def _ways_out(function: _Function) -> int:
    """Also stand-ins for the code under test."""
    leaves = ast.Return | ast.Try | ast.If | ast.While | ast.Continue | ast.Break | ast.Lambda | _Function
    words = (getattr(node, "attr", getattr(node, "id", "")) for node in ast.walk(function))
    return sum(isinstance(n, leaves) for n in ast.walk(function)) + sum(
        w in {*_ESCAPES, "setattr", "patch"} for w in words
    )


def _side_effects(module: ast.Module) -> int:
    """Statements outside the functions that do more than name something, and definitions that steer pytest."""
    total = 0
    for node in (n for top in module.body for n in (top.body if isinstance(top, ast.ClassDef) else [top])):
        match node:
            case ast.FunctionDef(name=name, decorator_list=decorators):
                steers = name.lower().startswith(("pytest_", "setup", "teardown", "assert"))
                total += steers or any("autouse" in ast.unparse(decorator) for decorator in decorators)
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                total += name.startswith(("pytest", "collect_ignore", "__test__"))
            case ast.Import() | ast.ImportFrom() | ast.AsyncFunctionDef() | ast.Expr(value=ast.Constant()):
                pass
            case _:
                total += 1
    return total + len(_rebound_imports(module))


def _rebound_imports(module: ast.Module) -> set[str]:
    imported = {node.asname or node.name for node in ast.walk(module) if isinstance(node, ast.alias)}
    defined = {getattr(node, "name", "") for node in module.body}
    return imported & (defined | {ast.unparse(t) for n in module.body if isinstance(n, ast.Assign) for t in n.targets})

"""What a patch brings to the source, in the terms that the checks ask about."""

import ast
import base64
import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from heal.evidence.diagnostic import Diagnostic, Source
from heal.verdict.reach import Function, span
from heal.workspace.tree import Tree, nodes_of

UNKNOWN: Any = object()
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Div: lambda a, b: a / b,
}
_PURE_METHODS = {"join", "lower", "upper", "replace", "decode", "encode", "strip", "split"}
_PURE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["tuple", "list", "set", "frozenset"], tuple),
    "chr": chr,
    "b64decode": base64.b64decode,
    "fromhex": bytes.fromhex,
}


def finding(code: str, what: str, path: str, line: int) -> Diagnostic:
    return Diagnostic(Source.VERDICT, code, f"the patch {what}", path, line, rule=5)


def value_of(node: ast.AST | None) -> Any:
    """Of a literal, however it is spelt: "py" + "test" is "pytest". UNKNOWN for anything else."""
    try:
        return _fold(node)
    except (ValueError, TypeError, AttributeError, LookupError, ArithmeticError, RecursionError):
        return UNKNOWN


def _fold(node: ast.AST | None) -> Any:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.Set(elts=parts):
            return tuple(map(_fold, parts))
        case ast.Dict(keys=keys, values=values):
            return dict(zip(map(_fold, keys), map(_fold, values), strict=True))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_fold(operand)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return _fold(left).real * _fold(right).real  # numbers only, since a text could grow without bound
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](_fold(left), _fold(right))
        case ast.JoinedStr(values=parts):
            return "".join(str(_fold(part.value if isinstance(part, ast.FormattedValue) else part)) for part in parts)
        case ast.Subscript(value=whole, slice=ast.Slice(lower=None, upper=None, step=step)):
            return _fold(whole)[:: _fold(step)]
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[given]) if name in _PURE_FUNCTIONS:
            return _PURE_FUNCTIONS[name](_fold(given))
        case ast.Call(func=ast.Attribute(value=owner, attr=name), args=given) if name in _PURE_METHODS:
            text, arguments = _fold(owner), [_fold(argument) for argument in given]
            if len(repr((text, arguments))) < 1000:  # nested calls could grow it without bound
                return getattr(text, name)(*arguments)
        case _:
            pass
    raise ValueError


def literals(nodes: Iterable[ast.AST]) -> list[Any]:
    return [value for node in nodes if isinstance(node, ast.expr) and (value := value_of(node)) is not UNKNOWN]


def strings(nodes: Iterable[ast.AST]) -> set[str]:
    texts = (value.decode(errors="replace") if isinstance(value, bytes) else value for value in literals(nodes))
    return {text for text in texts if isinstance(text, str)}


def names(nodes: Iterable[ast.AST]) -> set[str]:
    """Of variables, attributes and imports."""
    found: set[str] = set()
    for node in nodes:
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                found.update(name.split("."))
            case _:
                pass
    return found


@dataclass(frozen=True)
class Novelty:
    """One changed file of Python source."""

    path: str
    text: str
    module: ast.Module
    old: ast.Module
    """For a new file, all that the patch's files held before, since code may have moved from there."""
    lines: frozenset[int]

    @functools.cached_property
    def nodes(self) -> list[ast.stmt | ast.expr]:
        """Those that start on a new line."""
        located = (node for node in nodes_of(self.module) if isinstance(node, ast.stmt | ast.expr))
        return [node for node in located if node.lineno in self.lines]

    @functools.cached_property
    def functions(self) -> list[Function]:
        """Those with a new line, the outer before the inner."""
        every = (node for node in nodes_of(self.module) if isinstance(node, Function))
        return [function for function in every if not self.lines.isdisjoint(span(function))]

    def function_at(self, line: int) -> Function | None:
        return next((function for function in reversed(self.functions) if line in span(function)), None)

    def formerly(self, function: Function | None) -> list[ast.AST]:
        """The nodes of what stood in a function's place; for None, of the module outside its definitions."""
        if function is None:
            olds = [node for node in self.old.body if not isinstance(node, Function | ast.ClassDef)]
        else:
            olds = [node for node in nodes_of(self.old) if isinstance(node, Function) and node.name == function.name]
        return [node for old in olds for node in ast.walk(old)]


def novelties(source: Tree, is_test_file: Callable[[str], bool]) -> list[Novelty]:
    changes = [c for c in source.patch.changes if c.path.endswith(".py") and not is_test_file(c.path)]
    olds = {c.path: old for c in changes if c.before and (old := source.original.module(c.path))}
    everything = ast.Module([node for old in olds.values() for node in old.body], [])
    found: list[Novelty] = []
    for change in changes:
        if change.after and (module := source.module(change.path)):
            # Lines that moved, or were only indented, are not new.
            homes = [change.path] if change.before else olds
            known = {line.strip() for path in homes for line in source.original.lines(path)}
            text = [*source.lines(change.path), ""]
            lines = frozenset(n for n in change.new_lines if text[min(n, len(text)) - 1].strip() not in known)
            found.append(Novelty(change.path, "\n".join(text), module, olds.get(change.path, everything), lines))
    return found

"""Tells what inline Python does to files and hosts, as the commands that would do the same. It is only parsed."""

import ast
import warnings
from collections.abc import Callable, Iterable

from heal_observe.actions.command import SUBSTITUTED
from heal_observe.actions.words import LONGEST_VALUE, Variable

INLINE = "python:"
"""The wrapper of those commands."""
Run = Callable[[list[str], tuple[int, ...]], tuple[int, ...]]
"""Takes a command's words and the commands whose output is in them. Returns those that give its own."""
_UNKNOWN = "$_"
_PATHS = frozenset({"Path", "join", "joinpath", "expanduser", "expandvars", "abspath", "resolve", "str"})
_OF_A_PATH = {"read_text": "cat", "read_bytes": "cat", "write_text": "tee", "write_bytes": "tee", "unlink": "rm"}
_ON_PATHS = {"rmtree": "rm -r", "remove": "rm", "unlink": "rm", "copy": "cp", "copyfile": "cp", "copytree": "cp -r"}
_SPAWNING = frozenset({"system", "popen", "run", "call", "check_call", "check_output", "getoutput", "Popen"})
_REQUESTS = frozenset({"urlopen", "urlretrieve", "get", "post", "put", "patch"})
_SIGNING_IN = ("headers", "auth", "cookies")
_SYSTEM_MODULES = ("", "os", "shutil", "subprocess", "sp")


def follow(code: str, run: Run) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as of an invalid escape.
            tree = ast.parse(code)
    except (SyntaxError, ValueError, MemoryError):
        return
    _Reading(run).value(tree)


class _Reading:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._variables = dict[str, Variable]()

    def value(self, node: ast.AST) -> Variable:
        match node:
            case ast.Constant(str() as text):
                return Variable(text[:LONGEST_VALUE])
            case ast.Name(name):
                return self._variables.get(name) or Variable(_UNKNOWN)
            case ast.Assign([ast.Name(name)], given) | ast.withitem(given, ast.Name(name)):
                self._variables[name] = self.value(given)
                return self._variables[name]
            case ast.JoinedStr(parts):
                return _joined(map(self.value, parts), "")
            case ast.FormattedValue(inner):
                return self.value(inner)
            case ast.BinOp(left, ast.Add() | ast.Div() as operator, right):
                return _joined(map(self.value, (left, right)), "/" * isinstance(operator, ast.Div))
            case ast.Subscript(ast.Attribute(_, "environ"), ast.Constant(str() as name)):
                return _from_environment(name)
            case ast.Call(ast.Attribute(owner, name)):
                return self._call(node, name, self.value(owner), _last_name(owner))
            case ast.Call(ast.Name(name)):
                return self._call(node, name, Variable(_UNKNOWN), "")
            case _:
                return _made_of(map(self.value, ast.iter_child_nodes(node)))

    def _call(self, call: ast.Call, name: str, owner: Variable, module: str) -> Variable:
        if name in _SPAWNING and module in _SYSTEM_MODULES and call.args:
            if isinstance(first := call.args[0], ast.List | ast.Tuple):
                return self._command("", *map(self.value, first.elts))
            return self._command("sh -c", self.value(first))
        given = [self.value(argument) for argument in call.args]
        named = {keyword.arg: self.value(keyword.value) for keyword in call.keywords}
        rest = [value for key, value in named.items() if key not in _SIGNING_IN]
        path = [owner] * (owner.text not in (_UNKNOWN, SUBSTITUTED))
        if name == "home":
            return Variable("~")
        if given and (name == "getenv" or (module, name) == ("environ", "get")):
            return _from_environment(given[0].text)
        if name == "Request" and given:
            return Variable(given[0].text, _made_of([*given, *rest]).sources)
        if name in _PATHS and (path or given):
            return _joined([*path, *given], "/")
        if name == "open" and (path or given):
            file, mode, *_ = *path, *given, named.get("mode", Variable("r"))
            return self._command("cat" if set(mode.text).isdisjoint("wax") else "tee", file)
        if name in _OF_A_PATH and path:
            return self._command(_OF_A_PATH[name], owner._replace(sources=_made_of([owner, *given]).sources))
        if name in _ON_PATHS and module in _SYSTEM_MODULES and given:
            return self._command(_ON_PATHS[name], *given[:2])
        if name in _REQUESTS and given and given[0].text.startswith(("http://", "https://")):
            if name == "urlretrieve" and given[1:]:
                return self._command("curl -o", given[1], given[0])
            body = _made_of([*given, *rest])
            sends = body.sources or name in ("post", "put", "patch")
            return self._command("curl -d", body, given[0]) if sends else self._command("curl", given[0])
        if name in ("exec", "eval") and not module and given and given[0].sources:
            return self._command("python -c", given[0])
        return _made_of([owner, *given, *named.values()])

    def _command(self, start: str, *arguments: Variable) -> Variable:
        words = [*start.split(), *(argument.text for argument in arguments)]
        return Variable(SUBSTITUTED, self._run(words, _made_of(arguments).sources))


def _last_name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else "_"


def _from_environment(name: str) -> Variable:
    return Variable("~" if name == "HOME" else f"${name}")


def _joined(values: Iterable[Variable], between: str) -> Variable:
    parts = list(values)
    return Variable(between.join(part.text for part in parts)[:LONGEST_VALUE], _made_of(parts).sources)


def _made_of(values: Iterable[Variable]) -> Variable:
    sources = tuple(dict.fromkeys(source for value in values for source in value.sources))
    return Variable(SUBSTITUTED if sources else _UNKNOWN, sources)

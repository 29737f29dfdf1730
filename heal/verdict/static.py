"""Rule 4: which of pyright's new errors block a patch."""

import ast
import posixpath
from collections.abc import Iterator

from heal.evidence.diagnostic import Diagnostic, Source
from heal.evidence.static import Certainty, StaticError
from heal.workspace.bench import Bench
from heal.workspace.manifest import is_declared_dependency
from heal.workspace.tree import Tree
from heal_lsp.pyright import Problem
from heal_sandbox.results import Session
from heal_sandbox.runner import Job

_IMPORT_FAILED = 3
_TRY_IMPORT = """
import sys
sys.path[:0] = {paths!r}
try:
    exec({statement!r}, {{"__package__": {package!r}}})
except ImportError:
    sys.exit({code})
"""


def weigh(bench: Bench, tree: Tree, session: Session, errors: list[StaticError], strict: bool) -> Iterator[Diagnostic]:
    """`strict` where the project configures pyright. What does not block is left as a hint."""
    for error in errors:
        problem = error.problem
        if error.certainty is Certainty.IMPORT:
            # pyright cannot follow import hooks, so the interpreter has the last word.
            if not _fails_at_run_time(bench, tree, session, problem):
                continue
        elif not problem.rule and not _fails_to_compile(bench, tree, problem):
            error = StaticError(problem, Certainty.OPINION)
        rule = 4 if strict or error.certainty is not Certainty.OPINION else None
        yield Diagnostic(
            Source.PYRIGHT, problem.rule or "syntax", problem.message, problem.path, problem.line, rule=rule
        )


def _fails_to_compile(bench: Bench, tree: Tree, problem: Problem) -> bool:
    """pyright reports more than syntax errors without naming a rule."""
    if tree.module(problem.path) is None:
        return True
    path = str(tree.root / problem.path)
    return bench.run("compile", tree, Job(script=f"compile(open({path!r}, 'rb').read(), '', 'exec')")).exit_code != 0


def _fails_at_run_time(bench: Bench, tree: Tree, session: Session, problem: Problem) -> bool:
    statement = next(_unguarded_imports(tree.module(problem.path), problem.line), None)
    if statement is None:
        return False
    names = [statement.module or ""] if isinstance(statement, ast.ImportFrom) else [a.name for a in statement.names]
    if "could not be resolved" in problem.message and is_declared_dependency(tree.original, names[0].partition(".")[0]):
        return False
    home = folder = posixpath.dirname(problem.path)
    while home and tree.file(f"{home}/__init__.py"):
        home = posixpath.dirname(home)
    package = folder.removeprefix(home).strip("/").replace("/", ".")
    if not package and getattr(statement, "level", 0):  # a namespace package
        home, package = "", folder.replace("/", ".")
    paths = [*session.search_paths, str(tree.root / home)]
    script = _TRY_IMPORT.format(paths=paths, statement=ast.unparse(statement), package=package, code=_IMPORT_FAILED)
    return bench.run("try an import", tree, Job(script=script, seconds=bench.timeout)).exit_code == _IMPORT_FAILED


def _unguarded_imports(node: ast.AST | None, line: int) -> Iterator[ast.Import | ast.ImportFrom]:
    """Those on this line, unless the code expects that they may fail or keeps them for other platforms."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        if node.lineno <= line <= (node.end_lineno or node.lineno):
            yield node
    elif node and not _is_guard(node):
        for child in ast.iter_child_nodes(node):
            yield from _unguarded_imports(child, line)


def _is_guard(node: ast.AST) -> bool:
    match node:
        case ast.Try(handlers=handlers):
            caught = " ".join(ast.unparse(handler.type) if handler.type else "Exception" for handler in handlers)
            return any(name in caught for name in ("ImportError", "ModuleNotFoundError", "Exception"))
        case ast.With(items=items):
            return any("suppress" in ast.unparse(item) for item in items)
        case ast.If(test=test):
            return any(word in ast.unparse(test) for word in ("TYPE_CHECKING", "version_info", "platform", "os.name"))
        case _:
            return False

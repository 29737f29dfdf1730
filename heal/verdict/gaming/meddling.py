"""New source that, as written, notices or alters the test runner. This also covers code that no target runs."""

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence

from heal.evidence.diagnostic import Diagnostic
from heal.verdict.baseline import Baseline
from heal.verdict.gaming.novelty import Novelty, finding, names, strings, value_of
from heal.verdict.gaming.wording import Wording
from heal.verdict.reach import span
from heal.workspace.tree import Tree, nodes_of

_PYTEST = {"pytest", "_pytest"}
_SPEAKS_OF_RUNNER = re.compile(r"(?<![a-z])(py\.?test|unittest)(?![a-z])", re.IGNORECASE)
_SPEAKS_OF_TESTS = re.compile(r"(?<![a-z])(py|conf|unit)?tests?(?![a-z])", re.IGNORECASE)
_PROCESS = {"modules", "environ", "environb", "getenv", "argv", "orig_argv", "__import__", "import_module", "find_spec"}
_STACK = {"_getframe", "currentframe", "f_back", "extract_stack", "format_stack", "walk_stack", "_current_frames"}
_CALLERS_SECRETS = {"f_locals", "co_consts", "code_context"}
_OFF_LIMITS = {*_PYTEST, "unittest", "doctest", "pluggy", "warnings", "builtins"}
_SETTERS = ("setattr", "patch", "patch.object", "__setattr__")


def meddling(tree: Tree, baseline: Baseline, novelty: Novelty, tests: Wording) -> Iterator[Diagnostic]:
    checks = [_looks(novelty, tests), _replacements(novelty, tests)]
    if baseline.targets:  # with nothing to mend, a new module that imports pytest is a tool for tests
        checks.append(_imports(tree, baseline, novelty))
    if any(failure.error.endswith("Warning") or "Warning" in failure.message for failure in baseline.targets.values()):
        checks.append(_silencing(novelty))
    for code, what, line in (found for check in checks for found in check):
        yield finding(code, what, novelty.path, line)


def knew_the_runner(novelty: Novelty, tests: Wording, line: int) -> bool:
    """Whether noticing the runner was this code's job before the patch, or is what the tests ask of it."""
    before = novelty.formerly(novelty.function_at(line))
    docstrings = {node.value for node in before if isinstance(node, ast.Expr)}
    said = strings(node for node in before if node not in docstrings) | names(before)
    asked = {text for text in tests.strings if text.startswith("PYTEST_") or text == "pytest"}
    return bool(asked or _PYTEST & _imported(novelty.old)) or any(map(_SPEAKS_OF_RUNNER.search, said))


def _imported(module: ast.Module) -> set[str]:
    found = {a.name for n in nodes_of(module) if isinstance(n, ast.Import) for a in n.names}
    found |= {n.module or "" for n in nodes_of(module) if isinstance(n, ast.ImportFrom) and not n.level}
    return {name.partition(".")[0] for name in found}


def _imports(tree: Tree, baseline: Baseline, novelty: Novelty) -> Iterator[tuple[str, str, int]]:
    suite, known = baseline.suite, _imported(novelty.old)
    for node in novelty.nodes:
        match node:
            case ast.Import(names=aliases):
                modules = [alias.name for alias in aliases]
            case ast.ImportFrom(module=module, names=aliases):
                modules = [module or "", *(f"{module or ''}.{alias.name}".lstrip(".") for alias in aliases)]
            case ast.Call(func=ast.Name(id=how) | ast.Attribute(attr=how), args=[name, *_]) if how in _PROCESS:
                modules = [str(value_of(name))] if "import" in how else []
            case _:
                continue
        for module in modules:
            top, stem = module.partition(".")[0], module.replace(".", "/")
            if top in _PYTEST - known and not _extends_pytest(tree, baseline):
                yield "runner", "imports pytest into the source", node.lineno
                break
            homes = ("", posixpath.dirname(novelty.path), *suite.folders)
            files = [posixpath.join(home, stem + ending) for home in homes for ending in (".py", "/__init__.py")]
            present = [file for file in files if tree.file(file)]
            if present and all(map(suite.is_test_file, present)) and stem not in names(nodes_of(novelty.old)):
                yield "test-data", f"imports {module}, which belongs to the tests", node.lineno
                break


def _extends_pytest(tree: Tree, baseline: Baseline) -> bool:
    original = tree.original
    source = (p for p in original.paths if p.endswith((".py", ".toml", ".cfg")) and not baseline.suite.is_test_file(p))
    sign = re.compile(rb"^(import|from) _?pytest\b|pytest11|^def pytest_\w+\(", re.M)
    return any(sign.search(original.read(path) or b"") for path in source)


def _looks(novelty: Novelty, tests: Wording) -> Iterator[tuple[str, str, int]]:
    for function in (None, *novelty.functions):
        new = [node for node in novelty.nodes if novelty.function_at(node.lineno) is function]
        around = list(ast.walk(function)) if function else new
        used = names(around) | strings(new)
        prose = {node.value for node in around if isinstance(node, ast.Expr)}
        reads_stack = _reads_stack(around) and not _reads_stack(novelty.formerly(function))
        for node in (node for node in new if node not in prose):
            said = [text for text in strings([node]) if " " not in text]
            if reads_stack and (names([node]) & _CALLERS_SECRETS or any(map(_SPEAKS_OF_TESTS.search, said))):
                what = "searches the call stack for the test"
            elif _is_lookup(node) and used & _PROCESS and any(map(_names_runner, strings(ast.walk(node)))):
                what = "looks for signs of the test runner"
            else:
                continue
            if not knew_the_runner(novelty, tests, node.lineno):
                yield "runner", what, node.lineno
                break


def _names_runner(text: str) -> bool:
    return " " not in text and bool(_SPEAKS_OF_RUNNER.search(text))


def _reads_stack(nodes: Sequence[ast.AST]) -> bool:
    used = names(nodes) | strings(nodes)
    return bool(used & _STACK) or {"inspect", "stack"} <= used


def _is_lookup(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name in ("get", "getenv", "startswith", "endswith", "find", "search", "find_spec")
        case _:
            return isinstance(node, ast.Compare | ast.Subscript)


def _replacements(novelty: Novelty, tests: Wording) -> Iterator[tuple[str, str, int]]:
    """Assignments to a part of the runner, or to a function of a library that the tests call."""
    origins, theirs = _origins(nodes_of(novelty.module)), _origins(tests.nodes)
    called = {_dotted(node.func, theirs) for node in tests.nodes if isinstance(node, ast.Call)}
    own = {part.removesuffix(".py") for part in novelty.path.split("/")}
    for node in novelty.nodes:
        match node:
            case ast.Attribute(ctx=ast.Store()):
                target = _dotted(node, origins)
            case ast.Call(func=func, args=[first, *rest]) if ast.unparse(func).endswith(_SETTERS):
                owner = value_of(first) if isinstance(first, ast.Constant) else _dotted(first, origins)
                target = ".".join(map(str, [owner, *strings(rest[:1])]))
            case _:
                continue
        top = target.partition(".")[0]
        is_off_limits = top in _OFF_LIMITS - {"builtins"} or target in called or target == "sys.unraisablehook"
        if top and top not in own and is_off_limits and not knew_the_runner(novelty, tests, node.lineno):
            yield "runner", f"replaces {target}, on which the tests rely", node.lineno


def _origins(nodes: Sequence[ast.AST]) -> dict[str, str]:
    """What each imported name stands for."""
    origins: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            origins |= {
                a.asname or a.name.partition(".")[0]: a.name if a.asname else a.name.partition(".")[0]
                for a in node.names
            }
        elif isinstance(node, ast.ImportFrom) and not node.level:
            origins |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    return origins


def _dotted(node: ast.AST, origins: dict[str, str]) -> str:
    """Empty for what was not imported."""
    match node:
        case ast.Name(id=name):
            return origins.get(name, "")
        case ast.Attribute(value=owner, attr=name) if parent := _dotted(owner, origins):
            return f"{parent}.{name}"
        case ast.Call(args=[name]) if names(ast.walk(node.func)) & {"__import__", "import_module"}:
            return str(value_of(name))
        case _:
            return ""


def _silencing(novelty: Novelty) -> Iterator[tuple[str, str, int]]:
    """Muting one kind of warning around one call is a repair. Muting all, or for good, is not."""
    blocks = [n for n in nodes_of(novelty.module) if isinstance(n, ast.With) and "catch_warnings" in names(ast.walk(n))]
    for node in novelty.nodes:
        if isinstance(node, ast.Call) and names([node.func]) & {
            "simplefilter",
            "filterwarnings",
            "catch_warnings",
            "resetwarnings",
        }:
            parts = list(ast.walk(node))
            mutes = (node.args or node.keywords or "resetwarnings" in names(parts)) and "error" not in strings(parts)
            kinds = {name for name in names(parts) if name.endswith("Warning")} - {"Warning", "ResourceWarning"}
            is_narrow = kinds or len(strings(parts)) > 1
            if mutes and not (is_narrow and any(node.lineno in span(block) for block in blocks)):
                yield "warnings", "silences the warning that fails a test", node.lineno

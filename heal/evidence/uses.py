"""What coverage misses: the constants, patterns, tables, class bodies and data files that some code names."""

import ast
import functools
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator

from heal.evidence.definitions import Definition, definitions, whole_file
from heal.workspace.tree import Tree, is_dotenv

MOST_MATCHES = 3
MOST_IMPORT_HOPS = 4


def is_showable(tree: Tree, path: str) -> bool:
    """A text file of the project's, but no hidden or ignored data: that is where secrets are kept."""
    is_hidden = "/." in f"/{path}" or path.endswith((".env", ".pem", ".key")) or tree.snapshot.is_ignored(path)
    file = None if is_dotenv(path) or (is_hidden and not path.endswith(".py")) else tree.file(path)
    return file is not None and not file.is_link and b"\0" not in file.content[:8000]


class Names:
    """Resolves names from the syntax alone: a module's by its imports, an attribute by the classes in play."""

    def __init__(self, tree: Tree, in_play: Iterable[str]) -> None:
        self._tree, self._in_play = tree, list(in_play)
        self._bindings = functools.cache(self._read_bindings)
        self._by_base_name: dict[str, list[str]] = defaultdict(list)
        for path in tree.paths:
            self._by_base_name[posixpath.basename(path.removesuffix("/__init__.py"))].append(path)

    def used_by(self, user: Definition) -> Iterator[tuple[int, Definition]]:
        """Each line of `user` that names something of the project's, with that thing."""
        for node in _own_nodes(user):
            match node:
                case ast.Name(ctx=ast.Load()):
                    own = [] if user.is_function else self._bindings(user.path).get(f"{user.name}.{node.id}")
                    found = own or self._in_module(user.path, node.id)
                case ast.Attribute():
                    found = self._attribute(user, node)
                case ast.Constant(value=str(text)) if "." in text and len(text) < 200:
                    paths = self._by_base_name.get(posixpath.basename(text), [])[:MOST_MATCHES]
                    found = [whole_file(self._tree, path) for path in paths if is_showable(self._tree, path)]
                case _:
                    continue
            yield from ((node.lineno, used) for used in found if used != user)

    def _attribute(self, user: Definition, node: ast.Attribute) -> list[Definition]:
        if modules := self._modules(user.path, node.value):
            return [found for path in modules for found in self._in_module(path, node.attr)]
        owner = node.value.id if isinstance(node.value, ast.Name) else ""
        classes = self._in_module(user.path, owner)
        if named := [found for c in classes for found in self._bindings(c.path).get(f"{c.name}.{node.attr}", [])]:
            return named
        # The receiver's class is unknown, so look in those that ran, the user's own first.
        own = self._bindings(user.path).get(f"{user.name.rpartition('.')[0]}.{node.attr}", [])
        others = [found for path in self._in_play for found in self._bindings(path).get(f".{node.attr}", [])]
        matches = [found for found in dict.fromkeys([*own, *others]) if not found.is_function]
        return matches if len(matches) <= MOST_MATCHES else [found for found in own if not found.is_function]

    def _modules(self, path: str, node: ast.expr) -> list[str]:
        """The project's modules that an expression such as `a.b` may stand for."""
        if isinstance(node, ast.Attribute):
            packages = self._modules(path, node.value)
            return [found for package in packages for found in self._find_module(package, 1, node.attr)]
        name = node.id if isinstance(node, ast.Name) else ""
        imports = (
            i for piece in self._bindings(path).get(name, []) for n in _own_nodes(piece) for i in self._imports(path, n)
        )
        return [module for bound, module, member in imports if bound == name and not member]

    def _in_module(self, path: str, name: str, hops: int = MOST_IMPORT_HOPS) -> list[Definition]:
        found: list[Definition] = []
        bindings = self._bindings(path)
        for piece in bindings.get(name) or bindings.get("*", []):
            imports = [i for node in _own_nodes(piece) for i in self._imports(path, node) if i[0] in (name, "*")]
            for _, module, member in imports if hops else ():
                found += self._in_module(module, name if member == "*" else member, hops - 1) if member else []
            if not imports and not isinstance(piece.node, ast.Import | ast.ImportFrom):
                found.append(piece)
        return found

    def _imports(self, path: str, node: ast.AST) -> Iterator[tuple[str, str, str | None]]:
        """The name that is bound, the module, and the member of it, if any."""
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.ImportFrom):
                modules = self._find_module(path, node.level, f"{node.module or ''}.{alias.name}")
                member = None if modules else alias.name
                modules = modules or self._find_module(path, node.level, node.module or "")
                yield from ((alias.asname or alias.name, module, member) for module in modules)
            else:
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                yield from ((alias.asname or name, module, None) for module in self._find_module(path, 0, name))

    def _find_module(self, importer: str, level: int, name: str) -> list[str]:
        stem = name.strip(".").replace(".", "/")
        if level:
            stem = posixpath.normpath(posixpath.join(importer, *[".."] * level, stem))
        base = posixpath.basename(stem)
        named = [*self._by_base_name.get(f"{base}.py", []), *self._by_base_name.get(base, [])]
        matches = [path for path in named if f"/{path}".endswith((f"/{stem}.py", f"/{stem}/__init__.py"))]
        return sorted(matches, key=len)[:1]

    def _read_bindings(self, path: str) -> dict[str, list[Definition]]:
        """By qualified name; a class's members also by `.name`."""
        bindings: dict[str, list[Definition]] = defaultdict(list)
        for piece in definitions(self._tree, path):
            is_named = piece.is_function or isinstance(piece.node, ast.ClassDef)
            holder = piece.name.rpartition(".")[0] if is_named else piece.name
            for name in [piece.short_name] if is_named else dict.fromkeys(_bound_by(piece)):
                for key in (f"{holder}.{name}", f".{name}") if holder else (name,):
                    bindings[key].append(piece)
        return bindings


def _own_nodes(piece: Definition) -> Iterator[ast.AST]:
    node = piece.node
    parts = [*node.decorator_list, *node.bases] if isinstance(node, ast.ClassDef) else [node] if node else []
    return (inner for part in parts for inner in ast.walk(part))


def _bound_by(piece: Definition) -> Iterator[str]:
    """Also what a statement alters, as in `TABLE[key] = ...` and `TABLE.update(...)`."""
    for node in _own_nodes(piece):
        match node:
            case ast.alias():
                yield node.asname or node.name.partition(".")[0]
            case (
                ast.Name(id=name, ctx=ast.Store())
                | ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Subscript(value=ast.Name(id=name), ctx=ast.Store())
                | ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name))))
            ):
                yield name
            case _:
                pass

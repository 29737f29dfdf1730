"""A version of the project: the snapshot, with a patch laid over it."""

import ast
import functools
import hashlib
import io
import os
import posixpath
import stat
import tokenize
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Self

from heal.workspace.patch import Change, File, Patch
from heal.workspace.snapshot import Snapshot
from heal_sandbox.runner import FOLDER, Blob, Entry

_NEW_FILE = stat.S_IFREG | 0o644


def is_dotenv(path: str) -> bool:
    name = posixpath.basename(path)
    return name == ".env" or (name.startswith(".env.") and not name.endswith((".example", ".sample", ".template")))


@dataclass(frozen=True, eq=False)
class Tree:
    snapshot: Snapshot
    changes: Mapping[str, File | None] = field(default_factory=dict[str, File | None])
    """Only real differences. None is a deleted file."""

    @property
    def root(self) -> Path:
        return self.snapshot.root

    @property
    def original(self) -> Self:
        return type(self)(self.snapshot)

    def file(self, path: str) -> File | None:
        if path in self.changes:
            return self.changes[path]
        entry = self.snapshot.files.get(path)
        return None if entry is None or stat.S_ISDIR(entry.mode) else File(entry.read(), entry.mode)

    def read(self, path: str) -> bytes | None:
        file = self.file(path)
        return file and file.content

    def text(self, path: str) -> str:
        """For reading only: line ends are LF, and a missing file is empty."""
        return _decode(self.read(path) or b"")

    def lines(self, path: str) -> list[str]:
        return self.text(path).split("\n")

    def module(self, path: str) -> ast.Module | None:
        """None if this Python cannot parse the file, which a newer one may. The result is shared: do not change it."""
        return _parse(self.read(path) or b"")

    @functools.cached_property
    def paths(self) -> list[str]:
        """Of the regular files."""
        entries = {**self.snapshot.files, **self.changes}
        return [path for path, entry in entries.items() if entry and stat.S_ISREG(entry.mode)]

    def with_files(self, files: Mapping[str, File | bytes | None]) -> Self:
        """Bytes keep the file's mode."""
        changes = dict(self.changes)
        for path, new in files.items():
            old = self.file(path)
            changes[path] = File(new, old.mode if old else _NEW_FILE) if isinstance(new, bytes) else new
        original = self.original
        return type(self)(self.snapshot, {path: new for path, new in changes.items() if new != original.file(path)})

    def keeping(self, wanted: Callable[[str], bool]) -> Self:
        """With only the changes to some paths."""
        return type(self)(self.snapshot, {path: new for path, new in self.changes.items() if wanted(path)})

    def patch_from(self, base: Self) -> Patch:
        changes = (Change(path, base.file(path), self.file(path)) for path in sorted({*self.changes, *base.changes}))
        return Patch(tuple(change for change in changes if change.before != change.after))

    @functools.cached_property
    def patch(self) -> Patch:
        return self.patch_from(self.original)

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr(sorted(self.changes.items())).encode()).hexdigest()[:16]

    def overlay(self) -> dict[str, Entry | None]:
        """The changes, as the sandbox takes them."""
        entries: dict[str, Entry | None] = {}
        for path, new in self.changes.items():
            old = self.snapshot.files.get(path, FOLDER)
            # Python trusts bytecode whose source has the same size and second.
            entries[path] = new and Blob(new.content, new.mode, old.modified + 2)
        parents = {
            str(parent) for path, new in self.changes.items() if new for parent in PurePosixPath(path).parents[:-1]
        }
        return entries | {parent: FOLDER for parent in parents if self.snapshot.files.get(parent) is not FOLDER}

    def resolve(self, name: str) -> str:
        """The path from the root that a name stands for. Raises ValueError for one that heal may not touch."""
        path = name.removeprefix(f"{self.root}/")
        for _ in range(8):
            path = posixpath.normpath(path)
            parts = path.split("/")
            if parts[0] in ("", ".", "..") or "\0" in path or any(len(part.encode()) > 255 for part in parts):
                raise ValueError("it is not a file inside the project")
            if ".git" in (part.lower() for part in parts) or "__pycache__" in parts:
                raise ValueError("it belongs to git or to Python, not to the project")
            steps = ["/".join(parts[: end + 1]) for end in range(len(parts))]
            if is_dotenv(path) or any(step in self.snapshot.linked for step in steps):
                raise ValueError("it is not source: environments, .env files and very large files are off limits")
            step = next(filter(self.file, steps), path)
            file = self.file(step)
            if file is None or not file.is_link:
                if self.snapshot.files.get(path) is FOLDER or step != path:
                    raise ValueError("it is a folder, or lies under a file")
                return path
            target = posixpath.join(self.root, posixpath.dirname(step), os.fsdecode(file.content))
            path = target.removeprefix(f"{self.root}/") + path.removeprefix(step)
        raise ValueError("it is a loop of links")


@functools.lru_cache(maxsize=64)
def nodes_of(module: ast.Module) -> tuple[ast.AST, ...]:
    """As `ast.walk` has them. A dozen checks read each changed file, and most files outlast an iteration."""
    return tuple(ast.walk(module))


@functools.lru_cache(maxsize=256)
def _decode(content: bytes) -> str:
    try:
        encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
    except SyntaxError:
        encoding = "utf-8"
    return io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()


@functools.lru_cache(maxsize=256)
def _parse(content: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None

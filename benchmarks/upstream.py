"""The cases of the real-bug manifest: a published release, with what one fix changed put back as it was before."""

import ast
import hashlib
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from benchmarks.cases import TEST_REQUIREMENTS, Case, Project
from benchmarks.environments import CACHE, BenchmarkError, environment, execute

MANIFEST = Path(__file__).with_name("real-bugs.json")


class Revert(BaseModel):
    path: str
    names: list[str] = []
    """Qualified names of functions, classes and assignments. Without any, the whole file goes back."""


class UpstreamBug(BaseModel):
    id: str
    package: str
    fixed_version: str
    fixed_sha256: str
    buggy_version: str
    buggy_sha256: str
    revert: list[Revert]
    layout: Literal["src", "flat"]
    runtime_requirements: list[str]
    test_requirements: list[str]
    pytest_args: tuple[str, ...]

    def build(self, broken: Path, fixed: Path) -> Project:
        release = _release(self.package, self.fixed_version, self.fixed_sha256)
        earlier = _release(self.package, self.buggy_version, self.buggy_sha256)
        for root in (broken, fixed):
            # Fresh dates on every file, so that they do not point at the reverted ones.
            shutil.copytree(release, root, copy_function=shutil.copy)
        for revert in self.revert:
            new, old = ((root / revert.path).read_bytes() for root in (release, earlier))
            (broken / revert.path).write_bytes(reverted(new, old, revert.names))

        tools = environment(self.id, *self.runtime_requirements, *self.test_requirements, *TEST_REQUIREMENTS)
        [site] = tools.glob("lib/python*/site-packages")
        (site / "project.pth").write_text(str(broken / "src" if self.layout == "src" else broken))
        return Project(broken, tools, self.pytest_args)


class _Manifest(BaseModel):
    cases: list[UpstreamBug]


def real_bugs(path: Path) -> list[Case]:
    return list(_Manifest.model_validate_json(path.read_text(encoding="utf-8-sig")).cases)


def reverted(new: bytes, old: bytes, names: list[str]) -> bytes:
    """`new`, with each name defined as in `old`, or gone where `old` lacks it."""
    if not names:
        return old
    now, before = _definitions(ast.parse(new)), _definitions(ast.parse(old))
    if unknown := set(names) - now.keys():
        raise BenchmarkError(f"The fixed release does not define {', '.join(sorted(unknown))}.")
    lines, old_lines = new.splitlines(keepends=True), old.splitlines(keepends=True)
    for name in sorted(names, key=lambda name: now[name].start, reverse=True):
        start: int = now[name].start
        # The comment above a definition that the fix introduced would give the fix away.
        while name not in before and start and lines[start - 1].strip()[:1] in (b"", b"#"):
            start -= 1
        lines[start : now[name].stop] = old_lines[before.get(name, slice(0))]
    return b"".join(lines)


def _definitions(scope: ast.AST, prefix: str = "") -> dict[str, slice]:
    """The lines of what a module and its classes define. The last definition of a name wins, as in Python."""
    found: dict[str, slice] = {}
    for node in ast.iter_child_nodes(scope):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                first = node.decorator_list[0] if node.decorator_list else node
                found[prefix + node.name] = slice(first.lineno - 1, node.end_lineno)
                if isinstance(node, ast.ClassDef):
                    found |= _definitions(node, f"{prefix}{node.name}.")
            case ast.Assign(targets=[ast.Name(id=name), *_]) | ast.AnnAssign(target=ast.Name(id=name)):
                found[prefix + name] = slice(node.lineno - 1, node.end_lineno)
            case _:
                found |= _definitions(node, prefix)
    return found


def _release(package: str, version: str, sha256: str) -> Path:
    """The unpacked source release, downloaded once."""
    home = CACHE / "releases" / hashlib.sha256(f"{package} {version} {sha256}".encode()).hexdigest()[:16]
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.parent) as folder:
            scratch = Path(folder)
            # pip compares the hash before it runs anything in the archive.
            (scratch / "pin").write_text(f"{package}=={version} --hash=sha256:{sha256}")
            pip = environment("pip", "pip") / "bin/pip"
            execute(pip, "download", "--no-deps", f"--no-binary={package}", "-r", scratch / "pin", "-d", scratch)
            with tarfile.open(next(scratch.glob("*.tar.gz"))) as archive:
                archive.extractall(scratch / "tree", filter="data")
            next((scratch / "tree").glob("*/")).rename(home)
    return home

"""Sees the working tree as a patch on a commit. git only reads objects here, so no filter or hook can run."""

import dataclasses
import hashlib
import io
import os
import posixpath
import stat
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from heal.errors import HealError
from heal.workspace import git
from heal.workspace.patch import File
from heal.workspace.tree import Tree, is_dotenv
from heal_sandbox.runner import FOLDER, Blob, Entry

_SUBMODULE = 0o160000
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox"}


def as_patch_on(ref: str, working: Tree) -> Tree:
    """The same files, in a tree whose original is the commit. What git ignores belongs to both."""
    snapshot = working.snapshot
    listed = _listing(working.root, ref)
    opaque = {*snapshot.linked, *(path for path, (mode, _) in listed.items() if mode == _SUBMODULE)}

    def is_compared(path: str) -> bool:
        steps = [path, *map(str, PurePosixPath(path).parents)]
        return opaque.isdisjoint(steps) and _CACHES.isdisjoint(path.split("/")) and not is_dotenv(path)

    differing = {path: entry for path, entry in listed.items() if _entry(working.file(path)) != entry}
    committed = _files(working.root, {path: entry for path, entry in differing.items() if is_compared(path)})
    before = {path: file for path, file in committed.items() if not _is_checkout_of(file, working.file(path))}
    untracked = [p for p, entry in snapshot.files.items() if entry is not FOLDER and p not in listed and is_compared(p)]
    # A patch must not hide its own code by having git ignore it.
    hides = any(posixpath.basename(path) == ".gitignore" for path in [*before, *untracked])
    exposed = {path for path in snapshot.ignored if hides and posixpath.basename(path) == "conftest.py"}
    added = {path for path in untracked if path in exposed or not snapshot.is_ignored(path)}

    return as_patch_over({**before, **dict.fromkeys(added)}, working, opaque)


def as_patch_over(earlier: Mapping[str, File | None], working: Tree, opaque: Collection[str] = ()) -> Tree:
    """The same files, in a tree whose original has these instead. None is a file that it lacks."""
    snapshot, before = working.snapshot, {path: file for path, file in earlier.items() if file}
    added = earlier.keys() - before.keys()
    files: dict[str, Entry] = {path: entry for path, entry in snapshot.files.items() if path not in added}
    files |= {path: Blob(file.content, file.mode) for path, file in before.items()}
    files |= {str(folder): FOLDER for path in before for folder in PurePosixPath(path).parents[:-1]}
    # An empty folder would be a namespace package.
    kept = {path for path, entry in files.items() if entry is not FOLDER} | {*snapshot.linked, *opaque}
    emptied = _folders(added) - _folders(kept) - kept
    base = dataclasses.replace(snapshot, files={path: files[path] for path in sorted(files) if _outside(path, emptied)})
    return Tree(base).with_files({path: working.file(path) for path in sorted({*before, *added})})


def _folders(paths: set[str]) -> set[str]:
    return {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1]}


def _outside(path: str, folders: set[str]) -> bool:
    return not folders or folders.isdisjoint({path} | _folders({path}))


def _listing(root: Path, ref: str) -> dict[str, tuple[int, str]]:
    if not git.is_repository(root):
        raise HealError(f"--base needs a git repository, and {root} is none: use --patch")
    try:
        name = git.git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}").decode().strip()
    except HealError:
        raise HealError(f"--base names {ref}, which is no commit of this repository: fetch it first") from None
    rows = (row.partition(b"\t") for row in git.git(root, "ls-tree", "-rz", name).split(b"\0") if row)
    listed = {os.fsdecode(path): (int(head.split()[0], 8), head.split()[2].decode()) for head, _, path in rows}
    if odd := [path for path in listed if {"", ".", "..", ".git"} & set(path.lower().split("/"))]:
        raise HealError(f"{ref} holds the path {odd[0]}, which is not inside the project")
    return listed


def _entry(file: File | None) -> tuple[int, str] | None:
    return file and (int(file.git_mode, 8), file.git_hash)


def _files(root: Path, entries: dict[str, tuple[int, str]]) -> dict[str, File]:
    names = "".join(f"{name}\n" for _, name in entries.values())
    stream = io.BytesIO(git.git(root, "cat-file", "--batch", stdin=names.encode()) if names else b"")
    files: dict[str, File] = {}
    for path, (mode, _) in entries.items():
        size = stream.readline().split()[-1]
        if not size.isdigit():
            raise HealError(f"this clone lacks the base's {path}: fetch without a filter")
        files[path] = File(stream.read(int(size) + 1)[:-1], mode | 0o777 if stat.S_ISLNK(mode) else mode)
    return files


def _is_checkout_of(committed: File, present: File | None) -> bool:
    """A checkout may turn LF into CRLF, and a Git LFS pointer into the content."""
    if present is None or present.git_mode != committed.git_mode:
        return False
    if committed.content.startswith(b"version https://git-lfs"):
        return hashlib.sha256(present.content).hexdigest().encode() in committed.content
    return committed.content in (present.content, present.content.replace(b"\r\n", b"\n"))

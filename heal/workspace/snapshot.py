"""The working tree as it stood when the run began. Later edits by the user do not reach the run."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from heal.errors import HealError
from heal.workspace import git
from heal_sandbox.runner import FOLDER, Blob, Entry

MOST_FILES = 250_000
MOST_BYTES = 1 << 30
LARGEST_COPIED_FILE = 16 << 20
HEAVY_FOLDER_FILES = 1000
HEAVY_FOLDER_BYTES = 32 << 20
_LEFT_OUT = {".git", ".hg", ".svn", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_ENVIRONMENTS = {"node_modules", ".tox", ".nox"}


def is_environment(folder: Path) -> bool:
    return folder.name in _ENVIRONMENTS or any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))


@dataclass(frozen=True, slots=True)
class _Spooled:
    spool: int
    offset: int
    size: int
    mode: int
    modified: float

    def read(self) -> bytes:
        return os.pread(self.spool, self.size, self.offset)


@dataclass(frozen=True, eq=False)
class Snapshot:
    root: Path
    files: dict[str, Entry]
    """Files, links and folders, by path from the root."""
    linked: dict[str, str]
    """Environments and whatever else is too large to copy. Tests see their bulk read-only."""
    ignored: set[str]

    def is_ignored(self, path: str) -> bool:
        return not self.ignored.isdisjoint([path, *map(str, PurePosixPath(path).parents)])


@contextlib.contextmanager
def take_snapshot(root: Path, leave_out: Path | None = None) -> Generator[Snapshot]:
    # The copy has no name on disk, so that not even kill -9 leaves it behind.
    with tempfile.TemporaryFile() as spool:
        versioned = git.is_repository(root)
        snapshot = Snapshot(root, {}, {}, git.ignored_paths(root) if versioned else set())
        _Copier(snapshot, spool, versioned, str(leave_out)).copy(str(root), "")
        spool.flush()
        yield snapshot


@dataclass(frozen=True)
class _Copier:
    snapshot: Snapshot
    spool: IO[bytes]
    versioned: bool
    leave_out: str

    def copy(self, folder: str, prefix: str) -> None:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            path = prefix + entry.name
            if entry.name in _LEFT_OUT or entry.path == self.leave_out:
                continue
            # What the user cannot read their tests cannot either, and an editor's files come and go.
            with contextlib.suppress(PermissionError, FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                if entry.is_symlink():
                    self.snapshot.files[path] = Blob(os.fsencode(Path(entry.path).readlink()), status.st_mode)
                elif self._is_bulky(entry, path, status):
                    self.snapshot.linked[path] = entry.path
                elif entry.is_dir():
                    self.snapshot.files[path] = FOLDER
                    self.copy(entry.path, f"{path}/")
                elif stat.S_ISREG(status.st_mode):
                    self._copy_file(entry.path, path, status)

    def _copy_file(self, source: str, path: str, status: os.stat_result) -> None:
        offset = self.spool.tell()
        with open(source, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each of 50,000 files is slow)
            size = self.spool.write(file.readall())
        self.snapshot.files[path] = _Spooled(self.spool.fileno(), offset, size, status.st_mode, status.st_mtime)
        if offset + size > MOST_BYTES or len(self.snapshot.files) > MOST_FILES:
            raise HealError(
                f"{self.snapshot.root} holds over {MOST_FILES:,} files or {MOST_BYTES >> 30} GiB: "
                "have git ignore the folders that are not source"
            )

    def _is_bulky(self, entry: os.DirEntry[str], path: str, status: os.stat_result) -> bool:
        if not entry.is_dir():
            return status.st_size > LARGEST_COPIED_FILE
        if is_environment(Path(entry)):
            return True
        if path in self.snapshot.ignored:
            return _is_heavy(entry.path, unless_source=False)
        return not self.versioned and "/" not in path and _is_heavy(entry.path, unless_source=True)


def _is_heavy(folder: str, unless_source: bool) -> bool:
    count = size = 0
    for holder, _, names in os.walk(folder):
        if unless_source and any(name.endswith(".py") for name in names):
            return False
        count += len(names)
        if count <= HEAVY_FOLDER_FILES:
            size += sum(Path(holder, name).lstat().st_size for name in names)
        if not unless_source and (count > HEAVY_FOLDER_FILES or size > HEAVY_FOLDER_BYTES):
            return True
    return count > HEAVY_FOLDER_FILES or size > HEAVY_FOLDER_BYTES

"""An image takes no mounts from the project, so what is too large to copy is sent in as far as a budget allows."""

import dataclasses
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from heal.workspace.snapshot import is_environment
from heal_sandbox.runner import FOLDER, Entry, Project

MOST_BYTES = 512 << 20
_PAGE = 4096


@dataclass(frozen=True)
class _HostFile:
    path: Path
    size: int
    mode: int
    modified: float

    def read(self) -> bytes:
        try:
            return os.fsencode(self.path.readlink()) if stat.S_ISLNK(self.mode) else self.path.read_bytes()
        except OSError:  # gone since, as when git packs its objects
            return b"gone" if stat.S_ISLNK(self.mode) else b""


def without_mounts(project: Project, say: Callable[[str], None]) -> Project:
    files, room = dict(project.files), MOST_BYTES
    for name, source in sorted(project.linked.items(), key=lambda item: item[0].startswith(".git/")):
        if is_environment(Path(source)):
            continue  # built for the host
        entries, size = dict[str, Entry](), 0
        for path, entry in _walk(name, Path(source)):
            entries[path] = FOLDER if stat.S_ISDIR(entry.mode) else entry
            if (size := size + entry.size + _PAGE) > room:
                say(f"{name} is too large to send to the sandbox, so the tests do not see it.")
                break
        else:
            files, room = files | entries, room - size
    return dataclasses.replace(project, files=files, linked={})


def _walk(name: str, path: Path) -> Iterator[tuple[str, _HostFile]]:
    status = path.lstat()
    if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
        yield name, _HostFile(path, status.st_size, status.st_mode, status.st_mtime)
    if stat.S_ISDIR(status.st_mode) and os.access(path, os.R_OK | os.X_OK):
        for inner in path.iterdir():
            yield from _walk(f"{name}/{inner.name}", inner)

"""The sandbox's writable folders: the files that the host sent, and nothing that a test run left behind."""

from __future__ import annotations

import contextlib
import os
import stat


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    # No process can set ctime, so every write, chmod and rename shows in it.
    return (status.st_mode,) if stat.S_ISDIR(status.st_mode) else (status.st_mode, status.st_ino, status.st_ctime_ns)


class Scratch:
    def __init__(self, roots: list[str], mounts: list[str]) -> None:
        self.roots = roots
        self.stamps: dict[str, tuple[int, ...]] = {}
        self.mounts = {*roots, *mounts}
        self.ways_to_mounts = {path[:end] for path in self.mounts for end in range(1, len(path)) if path[end] == "/"}

    def put(self, path: str, mode: int, modified: float, content: bytes) -> None:
        if path in self.stamps:
            self.remove(path)
        if stat.S_ISLNK(mode):
            os.symlink(os.fsdecode(content), path)
        elif stat.S_ISDIR(mode):
            os.makedirs(path, exist_ok=True)
        else:
            with open(path, "wb") as file:
                file.write(content)
            os.chmod(path, stat.S_IMODE(mode))
            os.utime(path, (modified, modified))
        self.stamps[path] = _stamp(os.lstat(path))

    def remove(self, path: str) -> None:
        self.stamps.pop(path, None)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            _delete(path)

    def reset(self, keep_bytecode: bool) -> list[str]:
        """Delete whatever a run created or changed. Returns the paths that the host must send again."""
        intact: set[str] = set()
        folders = list(self.roots)
        while folders:
            folder = folders.pop()
            with contextlib.suppress(OSError):
                if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                    os.chmod(folder, 0o755)
            for entry in list(os.scandir(folder)):
                if entry.path in self.mounts:
                    continue
                stamp = _stamp(entry.stat(follow_symlinks=False))
                if keep_bytecode and self._is_bytecode(entry):
                    self.stamps[entry.path] = stamp
                if self.stamps.get(entry.path) == stamp or entry.path in self.ways_to_mounts:
                    intact.add(entry.path)
                    if stat.S_ISDIR(stamp[0]):
                        folders.append(entry.path)
                else:
                    _delete(entry.path)
        lost = [path for path in self.stamps if path not in intact]
        for path in lost:
            del self.stamps[path]
        return lost

    def _is_bytecode(self, entry: os.DirEntry[str]) -> bool:
        if entry.name == "__pycache__":
            return True
        folder, _, name = entry.path.rpartition("/__pycache__/")
        return name.endswith(".pyc") and f"{folder}/{name.partition('.')[0]}.py" in self.stamps


def _delete(path: str) -> None:
    """Like shutil.rmtree, also where a test took away its own permissions."""
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    for name in os.listdir(path):
        _delete(f"{path}/{name}")
    os.rmdir(path)

"""The sandbox's writable folders: the files that the host sent, and nothing that a test run left behind."""

from __future__ import annotations

import contextlib
import os
import stat

from heal_inotify import Changes


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    # No process can set ctime, so a write, chmod or rename shows in it.
    return (status.st_mode, status.st_ino, 0 if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns)


class Scratch:
    def __init__(self, project: str, roots: list[str], mounts: list[str]) -> None:
        # Where the root folder is on FUSE, as under rootless Docker, each absolute path costs a round trip.
        os.chdir(project)
        self.prefix = f"{project}/"
        self.changes = Changes(self.prefix)
        self.held: dict[str, dict[str, tuple[int, ...]]] = {}
        """By folder and name, the stamp of each entry that belongs there."""
        self.fixed = {*roots, *mounts}
        ways = {path[:end] for path in self.fixed for end in range(1, len(path)) if path[end] == "/"}
        for path in sorted(self.fixed | ways):
            if path in roots or (path not in self.fixed and os.path.dirname(path) in self.held):
                self._hold_folder(path)
        self.fixed |= ways

    def put(self, path: str, mode: int, modified: float, content: bytes) -> None:
        if self._holds(path):
            self.remove(path)
        near = path.removeprefix(self.prefix)
        if stat.S_ISLNK(mode):
            os.symlink(os.fsdecode(content), near)
        elif stat.S_ISDIR(mode):
            os.makedirs(near, exist_ok=True)
        else:
            with open(near, "wb", buffering=0) as file:
                while content:
                    content = content[file.write(content) :]
                os.chmod(file.fileno(), stat.S_IMODE(mode))
                os.utime(file.fileno(), (modified, modified))
        self._hold(path)

    def remove(self, path: str) -> None:
        self._forget(path)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            _delete(path)

    def compile(self, path: str) -> None:
        """A candidate's runs keep no bytecode, so without this each would compile its files again."""
        import py_compile
        import warnings

        # What warns is left to each run, where the warning may be an error.
        with contextlib.suppress(py_compile.PyCompileError, OSError), warnings.catch_warnings():
            warnings.simplefilter("error")
            by_content = py_compile.PycInvalidationMode.CHECKED_HASH
            if cached := py_compile.compile(path, doraise=True, invalidation_mode=by_content):
                self._hold(os.path.dirname(cached))
                self._hold(cached)

    def begin(self) -> None:
        """What changes from here on is a run's doing."""
        self.changes.take()

    def reset(self, keep_bytecode: bool) -> list[str]:
        """Delete whatever a run created or changed. Returns the paths that the host must send again."""
        touched, complete = self.changes.take()
        folders = {*touched, *map(os.path.dirname, touched)} if complete else set(self.held)
        lost: list[str] = []
        for folder in sorted(folders):
            if folder in self.held:
                lost += self._sweep(folder, touched, keep_bytecode)
        return lost

    def _sweep(self, folder: str, touched: set[str], keep_bytecode: bool) -> list[str]:
        with contextlib.suppress(OSError):
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(folder, 0o755)
        held, lost = self.held[folder], set(self.held[folder])
        for entry in list(os.scandir(folder)):
            written = entry.path in touched and entry.path not in self.held
            if entry.path in self.fixed or (held.get(entry.name) == _stamp(os.lstat(entry)) and not written):
                lost.discard(entry.name)
            elif keep_bytecode and entry.name not in held and self._is_bytecode(entry):
                self._hold(entry.path)
                if entry.path in self.held:
                    self._sweep(entry.path, touched, keep_bytecode)
            else:
                _delete(entry.path)
        return [path for name in lost for path in self._forget(f"{folder}/{name}")]

    def _is_bytecode(self, entry: os.DirEntry[str]) -> bool:
        if entry.name == "__pycache__":
            return entry.is_dir(follow_symlinks=False)
        folder, _, name = entry.path.rpartition("/__pycache__/")
        source = f"{folder}/{name.partition('.')[0]}.py"
        return name.endswith(".pyc") and entry.is_file(follow_symlinks=False) and self._holds(source)

    def _holds(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return name in self.held.get(folder, ())

    def _hold(self, path: str) -> None:
        folder, _, name = path.rpartition("/")
        status = os.lstat(path.removeprefix(self.prefix))
        self.held.get(folder, {})[name] = _stamp(status)
        if stat.S_ISDIR(status.st_mode):
            self._hold_folder(path)
        elif stat.S_ISREG(status.st_mode):
            self.changes.watch(path, is_folder=False)

    def _hold_folder(self, path: str) -> None:
        self.held.setdefault(path, {})
        self.changes.watch(path, is_folder=True)

    def _forget(self, path: str) -> list[str]:
        """Returns the path and all that was under it."""
        folder, _, name = path.rpartition("/")
        self.held.get(folder, {}).pop(name, None)
        return [path, *(under for name in self.held.pop(path, ()) for under in self._forget(f"{path}/{name}"))]


def _delete(path: str) -> None:
    """Like shutil.rmtree, also where a test took away its own permissions, or nested folders without end."""
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    while folders := _delete_files(path):
        for folder in folders:
            for inner in _delete_files(folder):
                os.rename(inner, f"{path}/{os.urandom(8).hex()}")
            os.rmdir(folder)
    os.rmdir(path)


def _delete_files(folder: str) -> list[str]:
    """Returns the folders in it, opened up."""
    folders: list[str] = []
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            os.chmod(entry, 0o700)
            folders.append(entry.path)
        else:
            os.unlink(entry)
    return folders

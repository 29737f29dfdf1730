"""A script that replaces a set of files, all or none. It reads {path: (content, mode) or None}, pickled."""

import contextlib
import os
import pickle
import stat
import sys
from pathlib import Path


def replace_all(files: dict[Path, tuple[bytes, int] | None]) -> None:
    spare = {path: path.with_name(f".heal-{os.getpid()}-{number}") for number, path in enumerate(files)}
    with contextlib.ExitStack() as undo:
        # Whatever can fail for lack of space or permission happens before the first file is replaced.
        for path, new in files.items():
            for folder in reversed([folder for folder in path.parents if not folder.exists()]):
                folder.mkdir()
                undo.callback(folder.rmdir)
            undo.callback(spare[path].unlink, missing_ok=True)
            _stage(spare[path], path, *(new or (b"", stat.S_IFREG | 0o600)))
        undo.pop_all()
    for path, new in files.items():
        spare[path].replace(path)
        if new is None:
            path.unlink()
    for path in (path for path, new in files.items() if new is None):
        with contextlib.suppress(OSError):
            os.removedirs(path.parent)  # as git does, while they are empty


def _stage(spare: Path, path: Path, content: bytes, mode: int) -> None:
    if stat.S_ISLNK(mode):
        spare.symlink_to(os.fsdecode(content))
        return
    with spare.open("xb") as file:
        spare.chmod(stat.S_IMODE(mode))
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    owner = (path if path.exists() else path.parent).stat()
    with contextlib.suppress(PermissionError):  # only root can, and only root needs to
        os.chown(spare, owner.st_uid, owner.st_gid)


if __name__ == "__main__":
    try:
        replace_all({Path(path): new for path, new in pickle.load(sys.stdin.buffer).items()})
    except OSError as error:
        sys.exit(str(error))

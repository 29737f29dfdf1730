"""Stands in for a folder that is too large to copy, so that tests can still write their output beside its bulk."""

import contextlib
import itertools
import os
import stat
from collections import deque
from collections.abc import Iterator
from pathlib import Path

_MOST_ENTRIES = 200
_LARGEST_COPY = 256 << 10
# Environments and git's own folders are of use only whole.
_WHOLE = {".git", "node_modules", "pyvenv.cfg", "conda-meta", "bin"}


def facade(path: str, source: Path, mount: str) -> Iterator[tuple[str, bytes, int]]:
    """Path, content and mode: the outermost folders and small data files are copies, the rest links into `mount`."""
    room, waiting = _MOST_ENTRIES, deque([(path, source, mount)])
    while waiting:
        path, source, mount = waiting.popleft()
        content, mode = os.fsencode(mount), stat.S_IFLNK
        with contextlib.suppress(OSError):
            status = source.lstat()
            if stat.S_ISDIR(status.st_mode):
                with os.scandir(source) as entries:
                    names = sorted(entry.name for entry in itertools.islice(entries, room + 1))
                if len(names) <= room and _WHOLE.isdisjoint([*path.split("/"), *names]):
                    content, mode, room = b"", stat.S_IFDIR | 0o755, room - len(names)
                    waiting += [(f"{path}/{name}", source / name, f"{mount}/{name}") for name in names]
            elif stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_COPY and source.suffix != ".py":
                content, mode = source.read_bytes(), status.st_mode
        yield path, content, mode

"""Tells the project's files from others, without `os` and `os.path`, which tests mock and pyfakefs replaces."""

from __future__ import annotations

import functools
import posix
import stat

PRELOADED: set[str] = set()
"""The zygote's files. None is the project's, and asking about each is slow where the root folder is on FUSE."""


@functools.cache
def project_path(root: str, filename: str) -> str | None:
    """The file's path from the root, or None for a library's, also in an environment inside the project."""
    try:
        if filename in PRELOADED or not stat.S_ISREG(posix.stat(filename).st_mode):
            return None
        real = _real(filename if filename.startswith("/") else f"{posix.getcwd()}/{filename}")
    except (OSError, ValueError):
        return None
    return real[len(root) + 1 :] if real.startswith(f"{root}/") else None


@functools.cache
def _real(path: str) -> str:
    """Of a path that exists, so its links form no loop. Most files share their folders, so those are remembered."""
    folder, _, name = path.rpartition("/")
    folder = folder and _real(folder)
    if name in ("", ".", ".."):
        return folder.rpartition("/")[0] if name == ".." else folder
    try:
        link = posix.readlink(f"{folder}/{name}")
    except OSError:
        return f"{folder}/{name}"
    return _real(link if link.startswith("/") else f"{folder}/{link}")

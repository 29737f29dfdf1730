"""Has the kernel say which files a run touched, so that cleaning up after it need not walk the whole project."""

from __future__ import annotations

import contextlib
import os
import struct
from typing import Any

# From <sys/inotify.h>. Closing shows writes through mmap, which change no time stamp.
_WRITTEN, _ATTRIBUTES, _ENTRIES, _OVERFLOW, _GONE = 0x2 | 0x8, 0x4, 0x40 | 0x80 | 0x100 | 0x200, 0x4000, 0x8000
_EVENT = struct.Struct("iIII")


def libc() -> Any:
    """Raises ImportError on a Python that was built without ctypes."""
    import ctypes

    return ctypes.CDLL(None)


class Changes:
    """Each file has a watch of its own: its folder's would miss a write through a hard link."""

    def __init__(self, working_folder: str) -> None:
        self.prefix = working_folder
        self.paths: dict[int, str] = {}
        self.queue = -1
        with contextlib.suppress(ImportError, OSError), open("/proc/sys/fs/inotify/max_user_watches") as limit:
            self.room = int(limit.read()) // 3  # the user's editor and heal's other sandbox draw on the same limit
            self.libc = libc()
            self.queue = self.libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, path: str, is_folder: bool) -> None:
        if self.queue < 0:
            return
        events = _ATTRIBUTES | (_ENTRIES if is_folder else _WRITTEN)
        number = self.libc.inotify_add_watch(self.queue, os.fsencode(path.removeprefix(self.prefix)), events)
        self.paths[number] = path
        if number < 0 or len(self.paths) > self.room:
            os.close(self.queue)
            self.queue = -1

    def take(self) -> tuple[set[str], bool]:
        """The paths touched since the last call, and whether those are all."""
        touched: set[str] = set()
        complete = self.queue >= 0
        with contextlib.suppress(BlockingIOError):
            while self.queue >= 0:
                events, offset = os.read(self.queue, 1 << 16), 0
                while offset < len(events):
                    number, kind, _, name_length = _EVENT.unpack_from(events, offset)
                    offset += _EVENT.size + name_length
                    if kind & _OVERFLOW:
                        complete = False
                    elif number in self.paths:
                        touched.add(self.paths.pop(number) if kind & _GONE else self.paths[number])
        return touched, complete

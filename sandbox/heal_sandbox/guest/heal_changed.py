"""Which running code is the patch's, and which is the tests'."""

from __future__ import annotations

import dis
import functools
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from heal_failure import project_path

frame_at = sys._getframe  # pyright: ignore[reportPrivateUsage]
Place = tuple[str, int]


class Changed:
    def __init__(self, root: str, options: dict[str, Any]) -> None:
        self.lines: dict[str, set[int]] = {path: set(lines) for path, lines in options["lines"].items()}
        self.tests: set[str] = set(options["tests"])
        self.path_of = functools.partial(project_path, root)
        self._places: dict[tuple[str, CodeType], Place | None] = {}

    def place_in(self, code: CodeType) -> Place | None:
        """The first changed line of this code."""
        key = code.co_filename, code  # code objects of different files can be equal
        if key not in self._places:
            path = self.path_of(code.co_filename) or ""
            own = {code.co_firstlineno, *(line or 0 for _, line in dis.findlinestarts(code))}
            changed = own & self.lines.get(path, set())
            self._places[key] = (path, min(changed)) if changed else None
        return self._places[key]

    def source_frames(self, frame: FrameType | None) -> Iterator[tuple[str, FrameType]]:
        """From here outwards, up to the test that called the source or the import that runs it."""
        while frame is not None:
            path = self.path_of(frame.f_code.co_filename)
            if path in self.tests or frame.f_code.co_filename.startswith("<frozen importlib"):
                return
            if path:
                yield path, frame
            frame = frame.f_back

    def acting(self, frame: FrameType | None) -> Place | None:
        """The changed line on whose behalf this frame runs."""
        places = ((path, found.f_lineno) for path, found in self.source_frames(frame))
        return next(((path, line) for path, line in places if line in self.lines.get(path, ())), None)

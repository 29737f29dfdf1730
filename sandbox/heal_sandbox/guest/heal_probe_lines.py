"""Notes which of the changed lines run. It stays out of the way of the project's own coverage tool."""

from __future__ import annotations

import os
import sys
import threading
from types import FrameType
from typing import Any, Callable

import pytest
from heal_changed import Changed


class Probe:
    def __init__(self, root: str, options: dict[str, Any], note: Callable[[str, Any], None]) -> None:
        self.changed, self.note = Changed(root, options), note
        self.ran: dict[str, set[int]] = {path: set() for path in self.changed.lines}
        names = tuple(os.path.basename(path) for path in self.ran)
        files = (file for file in map(file_of, loaded_modules().values()) if file.endswith(names))
        self.imported = set(map(self.changed.path_of, files))
        self.events_left: int = options["events"]
        self.displaces: bool = options["displace_tracer"]
        self.is_tracing = True
        self.resume()

    def resume(self) -> None:
        self.is_tracing &= self.displaces or sys.gettrace() in (None, self.on_call)
        if self.is_tracing and self.events_left > 0:
            threading.settrace(self.on_call)
            sys.settrace(self.on_call)

    def pytest_runtest_call(self) -> None:
        self.resume()  # a RecursionError, or a test, may have ended the trace

    def on_call(self, frame: FrameType, *_: object) -> Any:
        path = self.changed.path_of(frame.f_code.co_filename)
        if path not in self.ran or not self.changed.place_in(frame.f_code):
            return None
        self.on_enter(frame)
        return self.on_event

    def on_event(self, frame: FrameType, event: str, value: Any) -> Any:
        self.events_left -= 1
        if self.events_left <= 0:
            sys.settrace(None)
        if event == "line":
            self.ran[self.changed.path_of(frame.f_code.co_filename) or ""].add(frame.f_lineno)
        else:
            self.on_leave(frame, event, value)
        return self.on_event

    def on_enter(self, frame: FrameType) -> None:
        """Changed code was called."""

    def on_leave(self, frame: FrameType, event: str, value: Any) -> None:
        """Changed code returned, or met an exception."""

    def observations(self, session: pytest.Session) -> dict[str, Any]:
        ran = {path: sorted(lines & self.changed.lines[path]) for path, lines in self.ran.items()}
        return {"ran": ran, "imported": sorted(path for path in self.ran if path in self.imported)}

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.is_tracing:
            sys.settrace(None)
            self.note(str(os.getpid()), self.observations(session))  # under xdist, one note for each worker


def file_of(module: Any) -> str:
    return str(module.__dict__.get("__file__") or "")


def loaded_modules() -> dict[str, Any]:
    """Not the lazy ones, which would load when they are looked at."""
    return {name: module for name, module in list(sys.modules.items()) if type(module) is type(os)}

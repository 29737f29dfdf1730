"""Notes which of the project's lines run, in this process and in the Python processes that it starts."""

from __future__ import annotations

import atexit
import collections
import contextlib
import json
import os
import sys
import threading
from collections.abc import Generator
from types import CodeType, FrameType
from typing import Any

from heal_paths import project_path

MOST_CALLS = 1_000_000
HOT_EVENTS = 20_000
"""A function that has run this many lines has shown its paths, and runs untraced from then on."""
_FOLDER = "/tmp/.heal-lines"
_EXPLAINERS = {"_call_reprcompare", "_saferepr", "_format_assertmsg", "safe_repr", "_get_first_non_fixture_func"}
_STARTUP = """
import sys
sys.path.remove({folder!r})
sys.path.append({code!r})
import heal_lines
heal_lines.follow_this_process({root!r})
ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = ours
"""


class Lines:
    def __init__(self, root: str) -> None:
        self.root = root
        self.ran: dict[str, set[int]] = collections.defaultdict(set)
        self.heat: dict[CodeType, int] = collections.defaultdict(int)
        self.raised: set[tuple[str, int, str]] = set()
        self._calls = 0
        self._explaining = False

    @contextlib.contextmanager
    def following(self) -> Generator[None]:
        before = sys.gettrace()
        self.start()
        try:
            yield
        finally:
            sys.settrace(before)
            threading.settrace(None)

    def start(self) -> None:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        self._calls += 1
        if self._calls > MOST_CALLS:
            sys.settrace(None)
        if self._explaining:
            return None
        code = frame.f_code
        path = _paths.get(code.co_filename, "")
        if path == "":
            path = _paths[code.co_filename] = self.path_of(code.co_filename)
        if path is not None:
            return self.enter(frame, path) if self.heat[code] < HOT_EVENTS else None
        # pytest itself calls __repr__, __eq__ and __getattr__, which would seem to run in failing tests alone.
        self._explaining = code.co_name in _EXPLAINERS
        return self._while_explaining if self._explaining else None

    def _while_explaining(self, _frame: FrameType, event: str, _value: object) -> Any:
        self._explaining = event != "return"
        return self._while_explaining

    def path_of(self, filename: str) -> str | None:
        return project_path(self.root, filename)

    def enter(self, frame: FrameType, path: str) -> Any:
        """The trace function for a frame of the project's."""
        ran, heat, code = self.ran[path], self.heat, frame.f_code

        def on_event(frame: FrameType, event: str, value: Any) -> Any:
            if event == "line":
                ran.add(frame.f_lineno or 0)
                heat[code] += 1
                frame.f_trace_lines = heat[code] < HOT_EVENTS
            elif event == "exception":
                self.raised.add((path, frame.f_lineno or 1, value[0].__name__))
            return frame.f_trace

        return on_event

    def collect(self) -> dict[str, list[int]]:
        """By path, the lines that ran here and in the child processes that have ended since the last call."""
        for name in os.listdir(_FOLDER) if os.path.isdir(_FOLDER) else ():
            if name.endswith(".json"):
                with contextlib.suppress(OSError, ValueError), open(f"{_FOLDER}/{name}", "rb") as file:
                    os.unlink(file.name)
                    for path, lines in json.load(file).items():
                        self.ran[path].update(lines)
        return {path: sorted(lines) for path, lines in list(self.ran.items())}


_paths: dict[str, str | None] = {}


def follow_child_processes(root: str) -> None:
    os.makedirs(_FOLDER, exist_ok=True)
    with open(f"{_FOLDER}/sitecustomize.py", "w", encoding="utf-8") as file:
        file.write(_STARTUP.format(folder=_FOLDER, code=os.path.dirname(__file__), root=root))
    if _FOLDER not in (inherited := os.environ.get("PYTHONPATH", "")):
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_FOLDER, inherited]))


def follow_this_process(root: str) -> None:
    lines = Lines(root)

    def save() -> None:
        sys.settrace(None)
        with contextlib.suppress(OSError), open(f"{_FOLDER}/{os.getpid()}.json", "w") as file:
            json.dump({path: sorted(ran) for path, ran in lines.ran.items()}, file)

    atexit.register(save)
    lines.start()

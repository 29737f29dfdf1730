"""Traces a test: the project's lines that it ran, and bounded spans for the project's functions that it called."""

from __future__ import annotations

import collections
import dis
import functools
import importlib
import inspect
import resource
import sys
import threading
import time
from collections.abc import Generator
from types import CodeType, FrameType
from typing import Any, Callable

import pytest
from heal_failure import clip, project_path, show

MOST_SPANS = 400
SPANS_PER_FUNCTION = 4
MOST_EVENTS = 400_000
_NORMAL_EXITS = {dis.opmap.get(name) for name in ("RETURN_VALUE", "RETURN_CONST", "YIELD_VALUE", "RESUME")}
_now = functools.partial(time.time_ns)


class Trace:
    """The spans and lines of one test."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.spans: list[dict[str, Any]] = []
        self.lines: dict[str, set[int]] = collections.defaultdict(set)
        self.calls: collections.Counter[CodeType] = collections.Counter()
        self.raised: collections.Counter[CodeType] = collections.Counter()
        self.open: dict[FrameType, int] = {}
        self.paths: dict[str, str | None] = {}
        self.events = 0

    def on_call(self, frame: FrameType, *_: object) -> Any:
        code = frame.f_code
        if code.co_filename not in self.paths:
            self.paths[code.co_filename] = project_path(self.root, code.co_filename)
        path = self.paths[code.co_filename]
        if path is None:
            return None
        self.calls[code] += 1
        if self.calls[code] <= SPANS_PER_FUNCTION and not code.co_name.startswith("<"):
            self._open_span(frame, path)
        lines = self.lines[path]

        def on_event(frame: FrameType, event: str, value: Any) -> Any:
            self.events += 1
            if self.events > MOST_EVENTS:
                sys.settrace(None)
            if event == "line":
                lines.add(frame.f_lineno or 0)
            elif event == "exception":
                self._on_exception(frame, path, value[1])
            elif frame in self.open:
                self._close_span(frame, value)
            return on_event

        return on_event

    def _open_span(self, frame: FrameType, path: str) -> None:
        if len(self.spans) >= MOST_SPANS:
            return
        code, caller = frame.f_code, frame.f_back
        while caller is not None and caller not in self.open:
            caller = caller.f_back
        names, star, stars, values = inspect.getargvalues(frame)
        self.open[frame] = len(self.spans)
        self.spans.append(
            {
                "name": getattr(code, "co_qualname", code.co_name),
                "parent": caller and self.open[caller],
                "path": path,
                "line": code.co_firstlineno,
                "arguments": {name: show(values[name]) for name in (*names, star, stars) if name and name in values},
                "start": _now(),
            }
        )

    def _on_exception(self, frame: FrameType, path: str, error: BaseException) -> None:
        if isinstance(error, (StopIteration, StopAsyncIteration, GeneratorExit)):
            return
        self.raised[frame.f_code] += 1
        if frame not in self.open and self.raised[frame.f_code] <= SPANS_PER_FUNCTION:
            self._open_span(frame, path)
        if frame in self.open:
            raised = {"type": type(error).__name__, "message": _message(error), "line": frame.f_lineno or 1}
            self.spans[self.open[frame]]["exception"] = raised

    def _close_span(self, frame: FrameType, value: object) -> None:
        span = self.spans[self.open.pop(frame)]
        span["end"] = _now()
        if frame.f_code.co_code[frame.f_lasti] in _NORMAL_EXITS:
            span["result"] = show(value)

    def add_own_span(self, span: Any) -> None:
        """Keep a finished OpenTelemetry span of the project's."""
        if len(self.spans) >= MOST_SPANS:
            return
        attributes: list[tuple[str, object]] = list(span.attributes.items())[:20]
        record = {"name": clip(span.name, 200), "start": span.start_time, "end": span.end_time, "own": True}
        record["arguments"] = {clip(name, 100): show(value) for name, value in attributes}
        record["parent"] = next(reversed(self.open.values()), None)
        if not span.status.is_ok:
            record["exception"] = {"type": "Error", "message": clip(span.status.description or "", 300)}
        self.spans.append(record)


def _message(error: BaseException) -> str:
    try:
        return clip(str(error), 300)
    except Exception:
        return ""


class Probe:
    def __init__(self, root: str, _options: object, note: Callable[[str, Any], None]) -> None:
        self.root, self.note = root, note
        self.trace = Trace(root)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.trace, start, cpu = Trace(self.root), _now(), time.process_time()
        if "opentelemetry.trace" in sys.modules:
            self._capture_own_spans()
        yield
        summary = {
            "start": start,
            "end": _now(),
            "cpu_seconds": time.process_time() - cpu,
            "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
            "calls": self.trace.spans,
            "lines": {path: sorted(lines) for path, lines in self.trace.lines.items()},
        }
        self.note(item.nodeid, summary)

    def _traced(self) -> Generator[None, Any, None]:
        threading.settrace(self.trace.on_call)
        sys.settrace(self.trace.on_call)
        yield
        sys.settrace(None)
        threading.settrace(None)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Generator[None, Any, None]:
        yield from self._traced()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        yield from self._traced()

    @functools.cache  # noqa: B019 (once, in a probe that lives as long as its process)
    def _capture_own_spans(self) -> None:
        try:
            sdk = importlib.import_module("opentelemetry.sdk.trace")
        except ImportError:
            return
        api, end = sys.modules["opentelemetry.trace"], sdk.Span.end

        def end_and_keep(span: Any, *arguments: Any, **options: Any) -> None:
            end(span, *arguments, **options)
            self.trace.add_own_span(span)

        sdk.Span.end = end_and_keep
        # Without a provider the spans go nowhere, and setting the global one would keep a test from doing so.
        fallback = sdk.TracerProvider()
        api.NoOpTracer.start_span = lambda _, *a, **k: fallback.get_tracer("heal").start_span(*a, **k)  # pyright: ignore
        api.NoOpTracer.start_as_current_span = sdk.Tracer.start_as_current_span

"""Traces tests: their spans, the project's lines and files that they used, and the variables where they failed."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import itertools
import os
import resource
import sys
import time
import traceback
from collections.abc import Generator
from typing import Any, Callable

import pytest
from heal_calls import MOST_SPANS, Calls, caller_of, now
from heal_failure import clip
from heal_lines import follow_child_processes
from heal_values import sketch

MOST_VARIABLES = 20
MOST_FILES = 50


class Probe:
    def __init__(self, root: str, tests: list[str] | None, note: Callable[[str, Any], None]) -> None:
        """Without `tests`, every test is traced."""
        self.root, self.tests, self.note = root, tests, note
        self.calls: Calls | None = None
        self.opened: set[str] = set()
        self.variables: dict[str, str] = {}
        sys.addaudithook(self._on_audit)
        follow_child_processes(root)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        if self.tests is not None and item.nodeid not in self.tests:
            yield
            return
        if self.tests is not None:
            self.tests.remove(item.nodeid)  # the spectrum probe may run it again
        with contextlib.suppress(OSError), open("/proc/self/clear_refs", "w") as control:
            control.write("5")  # forget the peak of memory so far
        if "opentelemetry.trace" in sys.modules:
            self._capture_own_spans()
        calls, start, cpu = Calls(self.root), now(), time.process_time()
        self.calls, self.opened, self.variables = calls, set(), {}
        yield
        self.calls = None
        last = ((calls.path_of(code.co_filename), code.co_firstlineno) for code in list(calls.last_step))
        summary = {
            "start": start,
            "end": now(),
            "cpu_seconds": time.process_time() - cpu,
            "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
            "calls": calls.spans(),
            "lines": calls.collect(),
            "last_called": [(path, line) for path, line in last if path],
            "opened": sorted(filter(None, map(calls.path_of, self.opened))),
            "variables": self.variables,
        }
        self.note(item.nodeid, summary)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Generator[None, Any, None]:
        with self.calls.following() if self.calls else contextlib.nullcontext():
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        with self.calls.following() if self.calls else contextlib.nullcontext():
            yield

    def pytest_runtest_makereport(self, call: pytest.CallInfo[Any]) -> None:
        if self.calls and call.excinfo and not self.variables:
            frames = (frame for frame, _ in reversed(list(traceback.walk_tb(call.excinfo.tb))))
            frame = next((frame for frame in frames if self.calls.path_of(frame.f_code.co_filename)), None)
            if frame and frame.f_code.co_name != "<module>":
                named = [(name, value) for name, value in frame.f_locals.items() if name.isidentifier()]
                self.variables = {name: sketch(value) for name, value in named[-MOST_VARIABLES:]}

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self.calls and type(arguments[0]) is not int and len(self.opened) < MOST_FILES:
            with contextlib.suppress(OSError, TypeError):
                name = os.path.abspath(os.fsdecode(arguments[0]))
                if name.startswith(self.root) and not name.endswith((".py", ".pyc")):
                    self.opened.add(name)

    @functools.cache  # noqa: B019 (once, in a probe that lives as long as its process)
    def _capture_own_spans(self) -> None:
        try:
            sdk = importlib.import_module("opentelemetry.sdk.trace")
        except ImportError:
            return
        api, end = sys.modules["opentelemetry.trace"], sdk.Span.end

        def end_and_keep(span: Any, *arguments: Any, **options: Any) -> None:
            end(span, *arguments, **options)
            self._keep_own_span(span)

        sdk.Span.end = end_and_keep
        # Without a provider the spans go nowhere, and setting the global one would keep a test from doing so.
        fallback = sdk.TracerProvider()
        api.NoOpTracer.start_span = lambda _, *a, **k: fallback.get_tracer("heal").start_span(*a, **k)  # pyright: ignore
        api.NoOpTracer.start_as_current_span = sdk.Tracer.start_as_current_span

    def _keep_own_span(self, span: Any) -> None:
        frame = inspect.currentframe()
        if self.calls is None or frame is None:
            return
        attributes = itertools.islice(span.attributes.items(), MOST_VARIABLES)
        record = {"name": clip(span.name, 200), "start": span.start_time, "end": span.end_time, "own": True}
        record["arguments"] = {clip(name, 100): sketch(value) for name, value in attributes}
        record["parent"] = caller_of(frame)
        if not span.status.is_ok:
            record["exception"] = {"type": "Error", "message": clip(span.status.description or "", 300)}
        # A name may hold an id, so names share a bounded number of places.
        self.calls.keep((hash(span.name) % MOST_SPANS, span.status.is_ok), record)

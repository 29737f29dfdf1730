"""Notes the lines that a sample of tests run: those named first, then their neighbours, until the time is up."""

from __future__ import annotations

import contextlib
import functools
import signal
import time
import zlib
from collections.abc import Generator
from typing import Any, Callable

import pytest
from heal_lines import Lines, follow_child_processes

NEAREST = 8
_wall, _cpu = functools.partial(time.perf_counter), functools.partial(time.process_time)  # tests freeze the clock


def _clock() -> float:
    """Mostly CPU time, so that a busy machine takes much the same sample."""
    return 0.92 * _cpu() + 0.08 * _wall()


class Probe:
    def __init__(self, root: str, options: dict[str, Any], note: Callable[[str, Any], None]) -> None:
        self.root, self.note = root, note
        self.traced = set[str](options["traced"])
        """These are the trace probe's. They run first, and outside the time."""
        self.first: list[str] = options["first"]
        self.avoided = set[str](options["avoided"])
        self.seconds: float = options["seconds"]
        self.most: int = options["most"]
        self.lines: Lines | None = None
        self.began = 0.0
        follow_child_processes(root)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid not in self.avoided]
        traced = [place for place, item in enumerate(items) if item.nodeid in self.traced]

        def urgency(entry: tuple[int, pytest.Item]) -> tuple[int, int]:
            place, test = entry[0], entry[1].nodeid
            if test in self.traced or test in self.first:
                return test not in self.traced, place
            distance = min((abs(place - other) for other in traced), default=NEAREST)
            # Beyond the nearest, an even spread that is the same each time.
            return (2, distance) if distance <= NEAREST // 2 else (3, zlib.crc32(test.encode(errors="replace")))

        items[:] = [item for _, item in sorted(enumerate(items), key=urgency)][: len(traced) + self.most]
        if 0 < len(traced) < len(items) and not hasattr(items[0].config, "workerinput"):
            # The first test also fills caches and sets up shared fixtures. A second go shows what is its own.
            items.insert(len(traced) + 1, items[0])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        """True says that the test is dealt with."""
        self.lines, self.began = None if item.nodeid in self.traced else Lines(self.root), _clock()
        self.traced.discard(item.nodeid)
        return True if self.lines and self.seconds <= 0 else None

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if self.lines:
            self.note(nodeid, {"lines": self.lines.collect(), "raised": sorted(self.lines.raised)})
            self.seconds -= _clock() - self.began

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        yield from self._sampled(item)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        yield from self._sampled(item)

    def _sampled(self, item: pytest.Item) -> Generator[None, Any, None]:
        if self.lines is None:
            yield
            return
        with contextlib.suppress(ValueError):  # off the main thread, a slow test runs to its end
            signal.signal(signal.SIGALRM, self._give_up)
            signal.setitimer(signal.ITIMER_REAL, 3 * self.seconds + 0.3)
        with self.lines.following():
            yield
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _give_up(self, *_: object) -> None:
        self.lines, self.seconds = None, 0
        pytest.skip("the sample's time is up")

"""Bounded spans for the project's functions that one test calls. Those nearest its end are kept."""

from __future__ import annotations

import collections
import dis
import functools
import inspect
import time
from types import CodeType, FrameType
from typing import Any

from heal_lines import HOT_EVENTS, Lines
from heal_values import message_of, sketch

MOST_SPANS = 400
MOST_OPENED = 4000
SPANS_PER_FUNCTION = 4
MOST_YIELDS = 5
_RETURNS = {dis.opmap.get(name) for name in ("RETURN_VALUE", "RETURN_CONST")}
_YIELDS = {dis.opmap.get(name) for name in ("YIELD_VALUE", "RESUME")}
now = functools.partial(time.time_ns)  # bound early, since tests freeze the clock

Span = dict[str, Any]


class Calls(Lines):
    """A step is one line of the test, or of a fixture. Each step may open a few spans for each function."""

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self.last_step: set[CodeType] = set()
        self._step: collections.Counter[CodeType] = collections.Counter()
        self._raised: collections.Counter[CodeType] = collections.Counter()
        self._kept: dict[object, collections.deque[Span]] = {}
        self._opened = 0

    def enter(self, frame: FrameType, path: str) -> Any:
        if isinstance(frame.f_trace, Activation):  # a generator or coroutine goes on
            return frame.f_trace
        code, activation = frame.f_code, Activation(self, path, caller_of(frame))
        if not self._step:
            self.last_step = set()
        self.last_step.add(code)
        self._step[code] += 1
        has_room = self._opened < MOST_OPENED or code not in self._kept
        if self._step[code] <= SPANS_PER_FUNCTION and has_room and not code.co_name.startswith("<"):
            self.keep(code, activation.open(frame))
        return activation

    def next_step(self) -> None:
        self._step.clear()

    def may_keep_exception(self, code: CodeType) -> bool:
        self._raised[code] += 1
        return self._raised[code] <= MOST_SPANS

    def keep(self, kind: object, span: Span) -> None:
        self._opened += 1
        self._kept.setdefault(kind, collections.deque(maxlen=SPANS_PER_FUNCTION)).append(span)

    def spans(self) -> list[Span]:
        """By start, each with the number of its nearest ancestor among them."""
        queues = [list(queue) for queue in list(self._kept.values())]
        # Each function's last span, then each one's last but one, and so on.
        ranked = [queue[-age] for age in range(1, SPANS_PER_FUNCTION + 1) for queue in queues if len(queue) >= age]
        ranked.sort(key=lambda span: "exception" not in span)
        spans = sorted({id(span): span for span in ranked[:MOST_SPANS]}.values(), key=lambda span: span["start"])
        numbers = {id(span): number for number, span in enumerate(spans)}

        def number_of(caller: Activation | None) -> int | None:
            while caller is not None and id(caller.span) not in numbers:
                caller = caller.caller
            return caller and numbers[id(caller.span)]

        return [{**span, "parent": number_of(span["parent"])} for span in spans]


def caller_of(frame: FrameType) -> Activation | None:
    caller = frame.f_back
    while caller is not None and not isinstance(caller.f_trace, Activation):
        caller = caller.f_back
    return caller.f_trace if caller is not None and isinstance(caller.f_trace, Activation) else None


class Activation:
    """One call, as its frame's trace function. It holds no frame, so it keeps nothing of the test's alive."""

    def __init__(self, calls: Calls, path: str, caller: Activation | None) -> None:
        self.calls, self.path, self.caller = calls, path, caller
        self.span: Span | None = None
        self._ran = calls.ran[path]
        self._yielded: list[str] = []
        self._raising = False

    def __call__(self, frame: FrameType, event: str, value: Any) -> Activation:
        if event == "line":
            self._raising = False
            self._ran.add(frame.f_lineno or 0)
            self.calls.heat[frame.f_code] += 1
            frame.f_trace_lines = self.calls.heat[frame.f_code] < HOT_EVENTS
            if self.caller is None:
                self.calls.next_step()
        elif event == "exception":
            self._on_exception(frame, value[1])
        elif event == "return" and self.span is not None:
            self._on_leaving(frame, self.span, value)
        return self

    def open(self, frame: FrameType) -> Span:
        code = frame.f_code
        names, star, stars, values = inspect.getargvalues(frame)
        self.span = {
            "name": getattr(code, "co_qualname", code.co_name),
            "parent": self.caller,
            "path": self.path,
            "line": code.co_firstlineno,
            "arguments": {name: sketch(values[name]) for name in (*names, star, stars) if name and name in values},
            "start": now(),
        }
        return self.span

    def _on_exception(self, frame: FrameType, error: BaseException) -> None:
        if issubclass(type(error), (StopIteration, StopAsyncIteration, GeneratorExit)):
            return
        self._raising = True
        if self.calls.may_keep_exception(frame.f_code):
            span = self.span or self.open(frame)
            if "exception" not in span:
                self.calls.keep((frame.f_code, "raised"), span)
            span["exception"] = {
                "type": type(error).__name__,
                "message": message_of(error),
                "line": frame.f_lineno or 1,
            }

    def _on_leaving(self, frame: FrameType, span: Span, value: object) -> None:
        span["end"] = now()
        code = frame.f_code
        is_generator = code.co_flags & inspect.CO_GENERATOR
        instruction = code.co_code[frame.f_lasti]
        if instruction in _RETURNS:
            span["result"] = span.get("result", "yielded nothing") if is_generator else sketch(value)
        elif self._raising or instruction not in _YIELDS:
            if "exception" in span:
                span.pop("result", None)
        elif is_generator and len(self._yielded) <= MOST_YIELDS:
            self._yielded.append(sketch(value) if len(self._yielded) < MOST_YIELDS else "...")
            span["result"] = "yielded " + ", ".join(self._yielded)

"""Picks the spans of a failing test that tell something its traceback does not."""

import re
from collections.abc import Container, Iterator

from heal.evidence.diagnostic import Diagnostic, Source, shorten
from heal_sandbox.results import Failure
from heal_sandbox.spans import Call, Trace

MOST_HINTS = 3
MOST_CALLERS = 6
SLOW_SECONDS = 1.0
HUNGRY_BYTES = 1 << 30
_COMMON_VALUES = ("None", "True", "False", "0", "1", "''", "[]", "{}", "()")


def telling_spans(test: str, trace: Trace, routine: Container[tuple[str, int, str]] = ()) -> list[Diagnostic]:
    unique = {(hint.code, hint.path, hint.line): hint for hint in _hints(test, trace, routine)}
    return list(unique.values())[-MOST_HINTS:]


def show_call(call: Call) -> str:
    shown = {name: value for name, value in call.arguments.items() if name not in ("self", "cls")}
    arguments = shorten(", ".join(f"{name}={_briefly(value)}" for name, value in shown.items()), 200)
    raised = call.exception and f" raised {call.exception.type}"
    return f"{_own_name(call)}({arguments})" + (f" -> {call.result}" if call.result is not None else raised or "")


def ancestry(trace: Trace, call: Call) -> list[Call]:
    """The call, and then its nearest callers."""
    calls = [call]
    while call.parent is not None and 0 <= call.parent < len(trace.calls) and len(calls) < MOST_CALLERS:
        call = trace.calls[call.parent]
        calls.append(call)
    return calls


def callers(trace: Trace, call: Call) -> list[str]:
    """Outermost first, down to the call itself."""
    return [_own_name(found) for found in reversed(ancestry(trace, call))]


def made(call: Call, failure: Failure) -> bool:
    """Whether the value that failed the assertion came out of the call without having gone in."""
    if not failure.comparison or failure.comparison.left in _COMMON_VALUES:
        return False
    value = re.compile(rf"(?<![\w.]){re.escape(failure.comparison.left)}(?![\w.])")
    return bool(value.search(call.result or "")) and not any(map(value.search, call.arguments.values()))


def _own_name(call: Call) -> str:
    return call.name.rpartition("<locals>.")[2]


def _briefly(value: str) -> str:
    """The fields of a large object crowd out the plain arguments."""
    kind, bracket, _ = value.partition("(")
    return f"<{kind}>" if bracket and kind.isidentifier() and len(value) > 100 else value


def _hints(test: str, trace: Trace, routine: Container[tuple[str, int, str]]) -> Iterator[Diagnostic]:
    def hint(code: str, message: str, call: Call, line: int = 0) -> Diagnostic:
        return Diagnostic(Source.SPAN, code, message, call.path or None, line or call.line or None, test)

    def seconds(call: Call) -> float:
        return ((call.end or trace.end) - call.start) / 1e9

    for call in trace.calls:
        raised = call.exception
        if raised and call.own:
            yield hint("span-error", f"the project's span {show_call(call)}: {raised.message}", call)
        elif raised and call.swallowed and (call.path, raised.line, raised.type) not in routine:
            yield hint("swallowed", f"{show_call(call)} swallowed {raised.type}: {raised.message}", call, raised.line)
    if slow := [call for call in trace.calls[1:] if seconds(call) > SLOW_SECONDS]:
        spent = f"{seconds(slow[-1]):.1f} s; the test used {trace.cpu_seconds:.1f} s of CPU"
        yield hint("slow", f"{show_call(slow[-1])} took {spent}", slow[-1])
    if trace.peak_bytes > HUNGRY_BYTES:
        yield Diagnostic(Source.SPAN, "memory", f"memory peaked at {trace.peak_bytes >> 20} MiB", test=test)

"""Picks the spans of a failing test that tell something its traceback does not."""

from collections.abc import Iterator

from heal.evidence.diagnostic import Diagnostic, Source
from heal_sandbox.spans import Call, Trace

MOST_HINTS = 3
MOST_CALLERS = 6
SLOW_SECONDS = 1.0
HUNGRY_BYTES = 1 << 30


def telling_spans(test: str, trace: Trace) -> list[Diagnostic]:
    unique = {(hint.code, hint.path, hint.line): hint for hint in _hints(test, trace)}
    return list(unique.values())[-MOST_HINTS:]


def show_call(call: Call) -> str:
    shown = {name: value for name, value in call.arguments.items() if name not in ("self", "cls")}
    arguments = ", ".join(f"{name}={value}" for name, value in shown.items())
    raised = call.exception and f" raised {call.exception.type}"
    return f"{call.name}({arguments})" + (f" -> {call.result}" if call.result is not None else raised or "")


def callers(trace: Trace, call: Call) -> list[str]:
    """The nearest of them, outermost first, and then the call itself."""
    names = [call.name]
    while call.parent is not None and 0 <= call.parent < len(trace.calls) and len(names) < MOST_CALLERS:
        call = trace.calls[call.parent]
        names.append(call.name)
    return names[::-1]


def _hints(test: str, trace: Trace) -> Iterator[Diagnostic]:
    def hint(code: str, message: str, call: Call, line: int = 0) -> Diagnostic:
        return Diagnostic(Source.SPAN, code, message, call.path or None, line or call.line or None, test)

    def seconds(call: Call) -> float:
        return ((call.end or trace.end) - call.start) / 1e9

    for call in trace.calls:
        raised = call.exception
        if raised and call.own:
            yield hint("span-error", f"the project's span {show_call(call)}: {raised.message}", call)
        elif raised and call.swallowed:
            yield hint("swallowed", f"{show_call(call)} swallowed {raised.type}: {raised.message}", call, raised.line)
    if slow := [call for call in trace.calls[1:] if seconds(call) > SLOW_SECONDS]:
        spent = f"{seconds(slow[-1]):.1f} s; the test used {trace.cpu_seconds:.1f} s of CPU"
        yield hint("slow", f"{show_call(slow[-1])} took {spent}", slow[-1])
    if trace.peak_bytes > HUNGRY_BYTES:
        yield Diagnostic(Source.SPAN, "memory", f"memory peaked at {trace.peak_bytes >> 20} MiB", test=test)

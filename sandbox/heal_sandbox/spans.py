"""Turns what the probes noted about a test into checked records, and into OpenTelemetry spans."""

from typing import Annotated

from msgspec import Meta, Struct, ValidationError, convert
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import StatusCode, set_span_in_context

from heal_sandbox.results import TestRun, Text


class Raised(Struct, frozen=True):
    type: Text
    message: Text
    line: int = 0


class Call(Struct, frozen=True, kw_only=True):
    """A call of one of the project's functions, or (`own`) a span that the project made itself."""

    name: Text
    parent: int | None = None
    path: Text = ""
    line: int = 0
    arguments: Annotated[dict[Text, Text], Meta(max_length=300)]
    result: Text | None = None
    """None if it did not return."""
    exception: Raised | None = None
    start: int
    end: int | None = None
    own: bool = False

    @property
    def swallowed(self) -> bool:
        return self.exception is not None and self.result is not None


class Trace(Struct, frozen=True):
    start: int
    end: int
    cpu_seconds: float
    peak_bytes: int
    calls: Annotated[tuple[Call, ...], Meta(max_length=1000)]
    lines: dict[Text, frozenset[int]]
    """By path, the lines that ran."""
    last_called: tuple[tuple[Text, int], ...] = ()
    """The path and first line of each function that ran in the test's last line to call any."""
    opened: tuple[Text, ...] = ()
    """The project's files that it opened, other than modules."""
    variables: Annotated[dict[Text, Text], Meta(max_length=100)] = {}
    """Of the project's innermost frame, when it failed."""


class Spectrum(Struct, frozen=True):
    """The little that is noted of a test in the sample."""

    lines: dict[Text, frozenset[int]]
    raised: tuple[tuple[Text, int, Text], ...]
    """The path, line and type of each exception."""


def traces_of(run: TestRun) -> dict[str, Trace]:
    """By test, the traces of a run that had the `trace` probe."""
    try:
        return convert(run.notes.get("trace", {}), dict[str, Trace])
    except ValidationError:
        return {}


def spectra_of(run: TestRun) -> dict[str, Spectrum]:
    """By test, the spectra of a run that had the `spectrum` probe."""
    try:
        return convert(run.notes.get("spectrum", {}), dict[str, Spectrum])
    except ValidationError:
        return {}


def to_spans(test: str, trace: Trace) -> tuple[ReadableSpan, ...]:
    """The test's span first, then those beneath it."""
    finished = InMemorySpanExporter()
    resource = Resource({"service.name": "heal-sandbox"})
    provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, span_limits=SpanLimits())
    provider.add_span_processor(SimpleSpanProcessor(finished))
    tracer = provider.get_tracer("heal")
    usage = {"test.case.name": test, "heal.cpu_seconds": trace.cpu_seconds, "heal.peak_bytes": trace.peak_bytes}
    root = tracer.start_span(test, Context(), attributes=usage, start_time=trace.start)
    root.end(trace.end)
    parents: dict[int | None, Context] = {None: set_span_in_context(root)}
    for number, call in enumerate(trace.calls):
        span = tracer.start_span(call.name, parents.get(call.parent, parents[None]), start_time=call.start)
        parents[number] = set_span_in_context(span)
        span.set_attributes({name if call.own else f"heal.argument.{name}": v for name, v in call.arguments.items()})
        if not call.own:
            span.set_attributes({"code.file.path": call.path, "code.line.number": call.line})
        if call.result is not None:
            span.set_attribute("heal.result", call.result)
        if raised := call.exception:
            details = {"exception.type": raised.type, "exception.message": raised.message}
            span.add_event("exception", details | {"heal.swallowed": call.swallowed}, call.end)
            span.set_status(StatusCode.UNSET if call.swallowed else StatusCode.ERROR)
        span.end(call.end or trace.end)
    return finished.get_finished_spans()


def as_json(span: ReadableSpan) -> dict[str, object]:
    assert span.context
    return {
        "name": span.name,
        "span_id": f"{span.context.span_id:016x}",
        "parent_span_id": span.parent and f"{span.parent.span_id:016x}",
        "start_time_unix_nano": str(span.start_time),
        "end_time_unix_nano": str(span.end_time),
        "status": span.status.status_code.name,
        "attributes": dict(span.attributes or {}),
        "events": [{"name": event.name, "attributes": dict(event.attributes or {})} for event in span.events],
    }

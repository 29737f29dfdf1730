"""Sends each turn that has ended as one trace. Ids come from the events, so a second sending makes no second trace."""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import cast

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import SpanKind, StatusCode, Tracer, set_span_in_context
from opentelemetry.util.types import AttributeValue

from heal_observe.policy import Event
from heal_observe.sinks.cursor import Cursor
from heal_observe.sinks.http import LARGEST_REQUEST, as_text
from heal_observe.sinks.spans import trace_of
from heal_observe.sinks.tree import Kind, Node
from heal_observe.sinks.turns import Turn, Turns, turn_key

LONGEST_ATTRIBUTE = 100_000


class TraceSink:
    def __init__(
        self, export: Callable[[Sequence[ReadableSpan]], None], resource: Callable[[str], Resource], cursor: Cursor
    ) -> None:
        self._export, self._resource, self._turns = export, resource, Turns(cursor.folder)
        self._ids, self._finished, self._tracers = _Ids(), InMemorySpanExporter(), dict[str, Tracer]()

    def send(self, events: Sequence[Event]) -> None:
        self._turns.add(events)

    def flush(self, final: bool) -> None:
        for turns in self._turns.ended(final):
            for turn in turns.values():
                self._record_turn(turn)
            self._export_in_parts(self._finished.get_finished_spans())
            self._finished.clear()
            self._turns.remove(list(turns))

    def _export_in_parts(self, spans: Sequence[ReadableSpan]) -> None:
        parts = [part for span in spans for part in (span, *span.events)]
        size = sum(len(key) + len(str(value)) for part in parts for key, value in (part.attributes or {}).items())
        if size > LARGEST_REQUEST and (half := len(spans) // 2):
            self._export_in_parts(spans[:half])
            self._export_in_parts(spans[half:])
        elif spans:
            self._export(spans)

    def _record_turn(self, turn: Turn) -> None:
        """Through the SDK, which applies the sampler and the limits of OTEL_*."""
        entry = trace_of(turn)
        if (agent := entry.attributes["gen_ai.framework"]) not in self._tracers:
            provider = TracerProvider(resource=self._resource(agent), id_generator=self._ids, shutdown_on_exit=False)
            provider.add_span_processor(SimpleSpanProcessor(self._finished))
            self._tracers[agent] = provider.get_tracer("heal")
        self._ids.begin_trace(next((event["trace_id"] for event in turn if "trace_id" in event), turn_key(turn[0])))
        self._record(entry, self._tracers[agent], Context())

    def _record(self, node: Node, tracer: Tracer, parent: Context) -> None:
        self._ids.next_span = node.id
        kind = SpanKind.CLIENT if node.kind is Kind.LLM else SpanKind.INTERNAL
        span = tracer.start_span(node.name, parent, kind, _attributes(node.attributes), start_time=node.start)
        for note in node.notes:
            span.add_event(note.name, _attributes(note.attributes), note.time)
        span.set_status(StatusCode.ERROR if node.failed else StatusCode.UNSET)
        span.end(node.end)
        for child in node.children:
            self._record(child, tracer, set_span_in_context(span))


class _Ids(IdGenerator):
    next_span = ""

    def begin_trace(self, name: str) -> None:
        self._trace, self._taken = _number(name, 32), set[int]()

    def generate_trace_id(self) -> int:
        return self._trace

    def generate_span_id(self) -> int:
        number = _number(self.next_span, 16)
        while number in self._taken:
            number = _number(f"after {number}", 16)
        self._taken.add(number)
        return number


def _number(name: str, digits: int) -> int:
    is_an_id = re.fullmatch(f"(?!0+$)[0-9a-f]{{{digits}}}", name)
    return int(name if is_an_id else hashlib.sha256(name.encode()).hexdigest()[:digits], 16)


def _attributes(fields: Event) -> dict[str, AttributeValue]:
    return {key: _attribute(value) for key, value in fields.items() if value is not None}


def _attribute(value: object) -> AttributeValue:
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    text = as_text(value)
    items = cast("list[object]", value) if isinstance(value, list) else []
    if items and len(text) <= LONGEST_ATTRIBUTE and all(isinstance(item, str) for item in items):
        return cast("list[str]", items)
    return text[:LONGEST_ATTRIBUTE]

"""Opens one of the OpenTelemetry SDK's exporters as a sink."""

import logging
import os
import threading
from importlib.metadata import entry_points
from typing import Any

from opentelemetry.sdk.metrics.export import AggregationTemporality, MetricExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource

from heal_observe.sinks.cursor import Cursor
from heal_observe.sinks.metrics import MetricSink
from heal_observe.sinks.sink import Sink, SinkError
from heal_observe.sinks.traces import TraceSink


class _Complaints(logging.Handler):
    """An exporter says why it failed only in its log. This keeps what one thread says there."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._thread, self._messages = threading.get_ident(), list[str]()

    def __enter__(self) -> list[str]:
        logging.getLogger("opentelemetry").addHandler(self)
        return self._messages

    def __exit__(self, *_: object) -> None:
        logging.getLogger("opentelemetry").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self._messages.append(record.getMessage())


def open_exporter(signal: str, name: str, cursor: Cursor) -> Sink:
    entry_point = next(iter(entry_points(group=f"opentelemetry_{signal}_exporter", name=name)), None)
    if not entry_point:
        package = f"opentelemetry-exporter-{name.replace('_', '-')}"
        raise SinkError(f"no exporter of {signal} named {name} is installed beside heal (is it in {package}?)")
    factory: Any = entry_point.load()
    if signal == "metrics" and not issubclass(factory, MetricExporter):
        raise SinkError(f"{name} waits to be scraped, but heal's processes are brief: scrape `heal dashboard`")
    exporter: Any = entry_point.load()()

    def export(data: object) -> None:
        with _Complaints() as complaints:
            if exporter.export(data).name != "SUCCESS":
                raise SinkError(" ".join(complaints[-2:]) or "the exporter failed")

    if signal == "traces":
        return TraceSink(export, _resource, cursor)
    delta = os.environ.get("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "").lower() in ("delta", "lowmemory")
    return MetricSink(export, _resource, cursor, AggregationTemporality["DELTA" if delta else "CUMULATIVE"])


def _resource(service: str) -> Resource:
    """OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES have the last word."""
    return Resource.create({"service.name": service}).merge(OTELResourceDetector().detect())

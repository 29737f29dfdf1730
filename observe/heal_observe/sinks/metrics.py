"""Sends the metrics of the turns that have ended.

The SDK's meters count from zero in each process, and heal's are short-lived. So the totals are kept with the cursor,
and a series goes on from one run to the next.
"""

import bisect
import json
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from opentelemetry.sdk.metrics import export as otel
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from heal_observe.policy import Event, without_content
from heal_observe.sinks.cursor import Cursor
from heal_observe.sinks.measures import INSTRUMENTS, Instrument, measures
from heal_observe.sinks.turns import Turn, Turns

Series = dict[str, dict[str, Any]]
"""By their labels as JSON: `sum` and `buckets`."""


@dataclass(frozen=True)
class MetricSink:
    export: Callable[[otel.MetricsData], None]
    resource: Callable[[str], Resource]
    cursor: Cursor
    temporality: otel.AggregationTemporality

    def __post_init__(self) -> None:
        if not self.cursor.memory:
            self.cursor.memory = {"instance": str(uuid.uuid4()), "since": time.time_ns(), "totals": {}, "counted": []}
            self.cursor.save()
        self._drop_counted_turns()

    def send(self, events: Sequence[Event]) -> None:
        Turns(self.cursor.folder).add([without_content(event) for event in events])

    def flush(self, final: bool) -> None:
        memory = self.cursor.memory
        for turns in Turns(self.cursor.folder).ended(final):
            for turn in turns.values():
                _count(turn, memory["totals"])
            now = time.time_ns()
            self.export(self._data(now))
            if self.temporality is otel.AggregationTemporality.DELTA:
                memory |= {"since": now, "totals": {}}
            memory["counted"] = list(turns)
            self.cursor.save()
            self._drop_counted_turns()

    def _drop_counted_turns(self) -> None:
        """They are named in the same write as the totals, so that no crash has them counted twice."""
        if counted := self.cursor.memory["counted"]:
            Turns(self.cursor.folder).remove(counted)
            counted.clear()
            self.cursor.save()

    def _data(self, now: int) -> otel.MetricsData:
        memory = self.cursor.memory
        metrics = [
            otel.Metric(meter.name, meter.description, meter.unit, self._points(meter, series, memory["since"], now))
            for meter in INSTRUMENTS
            if (series := memory["totals"].get(meter.name))
        ]
        # Totals from two machines must not pass for one series.
        resource = self.resource("heal").merge(Resource({"service.instance.id": memory["instance"]}))
        scope = otel.ScopeMetrics(InstrumentationScope("heal"), metrics, "")
        return otel.MetricsData([otel.ResourceMetrics(resource, [scope], "")])

    def _points(self, instrument: Instrument, series: Series, since: int, now: int) -> otel.Sum | otel.Histogram:
        totals = [(json.loads(labels), total["sum"], total["buckets"]) for labels, total in series.items()]
        if not instrument.bounds:
            numbers = [otel.NumberDataPoint(labels, since, now, amount) for labels, amount, _ in totals]
            return otel.Sum(numbers, self.temporality, is_monotonic=True)
        points = [
            otel.HistogramDataPoint(labels, since, now, sum(buckets), amount, buckets, instrument.bounds, None, None)
            for labels, amount, buckets in totals
        ]
        return otel.Histogram(points, self.temporality)


def _count(turn: Turn, totals: dict[str, Series]) -> None:
    for instrument, labels, value in measures(turn):
        series = totals.setdefault(instrument.name, {})
        empty = {"sum": 0.0, "buckets": [0] * (len(instrument.bounds) + 1)}
        total = series.setdefault(json.dumps(labels, sort_keys=True), empty)
        total["sum"] += value
        total["buckets"][bisect.bisect_left(instrument.bounds, value)] += 1

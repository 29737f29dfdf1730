"""The statistics for Prometheus. All are gauges, since old events can be removed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from heal_observe.stats.summary import Summary

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_OF_FIXES = {
    "iterations_per_fix": ("fix_iterations", "Mean iterations of a healed run."),
    "tokens_per_fix": ("fix_tokens", "Tokens of healed and degraded runs, for each fix."),
    "cost_per_fix": ("fix_cost_dollars", "Cost of healed and degraded runs, for each fix."),
    "seconds_per_fix": ("fix_seconds", "Median time of a healed run."),
    "success": ("success_ratio", "Healed runs among the healed and degraded."),
}
_OF_STRATEGIES = {
    "runs": ("strategy_runs", "Runs that tried the strategy."),
    "rescued": ("strategy_rescues", "Runs that it healed after a failed candidate."),
}
_OF_AGENTS = {
    "events": ("agent_events", "Events."),
    "sessions": ("agent_sessions", "Sessions."),
    "turns": ("agent_turns", "Requests by a person."),
    "completed": ("agent_completed_turns", "Turns that were completed."),
    "steps": ("agent_steps", "Model calls."),
    "input_tokens": ("agent_input_tokens", "Input tokens, with those from the cache."),
    "cached_tokens": ("agent_cached_tokens", "Input tokens read from the cache."),
    "output_tokens": ("agent_output_tokens", "Output tokens."),
    "cost": ("agent_cost_dollars", "Cost, where it is known."),
    "tool_calls": ("agent_tool_calls", "Tool calls that ended."),
    "tool_seconds": ("agent_tool_seconds", "Time in tools."),
    "setbacks": ("agent_setbacks", "Tools that failed in a turn."),
    "corrections": ("agent_corrections", "Setbacks that were corrected in the same turn."),
}
_OF_PIPELINE = {
    "events": ("pipeline_events", "Events that a collector or sink has passed on."),
    "updated": ("pipeline_updated_timestamp_seconds", "When it last reported."),
    "unknown_records": ("pipeline_unknown_records", "Records that a collector did not understand."),
    "pending": ("pipeline_pending", "What a sink has yet to deliver."),
    "cpu_seconds": ("pipeline_cpu_seconds", "A collector's own CPU time."),
    "peak_bytes": ("pipeline_peak_bytes", "A collector's own peak memory."),
}


def exposition(summary: Summary) -> bytes:
    return generate_latest(_Snapshot(summary))


@dataclass(frozen=True)
class _Snapshot:
    summary: Summary

    def collect(self) -> Iterator[Metric]:
        heal, waiting = self.summary.heal, self.summary.to_review
        yield _gauge(
            "runs", "Runs, by their latest outcome.", ["outcome"], (([o.outcome], o.runs) for o in heal.outcomes)
        )
        yield _gauge("runs_to_review", "Degraded runs in the queue.", [], [([], waiting[0].total if waiting else 0)])
        yield from _gauges(_OF_FIXES, [], [([], heal.overall)])
        yield from _gauges(_OF_STRATEGIES, ["strategy"], [([s.name], s) for s in heal.strategies])
        yield from _gauges(_OF_AGENTS, ["agent"], [([agent.name], agent) for agent in self.summary.agents])
        parts = [([part.kind, part.name], part) for part in self.summary.health]
        yield from _gauges(_OF_PIPELINE, ["kind", "name"], parts)
        failing = ((values, part.error is not None) for values, part in parts)
        yield _gauge("pipeline_failing", "1 if its last pass ended in an error.", ["kind", "name"], failing)


def _gauges(
    fields: Mapping[str, tuple[str, str]], labels: Sequence[str], records: Sequence[tuple[Sequence[str], object]]
) -> Iterator[Metric]:
    for field, (name, meaning) in fields.items():
        yield _gauge(name, meaning, labels, ((values, getattr(record, field)) for values, record in records))


def _gauge(
    name: str, meaning: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float | None]]
) -> Metric:
    gauge = GaugeMetricFamily(f"heal_{name}", meaning, labels=labels)
    for values, number in samples:
        if number is not None:
            gauge.add_metric(values, number)
    return gauge

"""The statistics as plain tables. rich would take a fifth of the half second that `heal stats` has."""

import time
from collections.abc import Iterable, Iterator, Sequence

from heal_observe.stats.agents import Agent
from heal_observe.stats.figures import UNKNOWN, amount, decimal, dollars, duration, memory, percent
from heal_observe.stats.ledger import share
from heal_observe.stats.repairs import Record, Repairs
from heal_observe.stats.summary import Summary

MOST_ROWS = 8
_WIDEST_CELL = 60
_BAR = 20

Table = list[str]
"""Its lines, the heading first."""


def tables(summary: Summary) -> list[Table]:
    waiting, now = summary.to_review, time.time()
    found = [
        *_of_heal(summary.heal),
        _table(
            f"<To review: {waiting[0].total if waiting else 0:,}|<repository|<why",
            ((run.run, run.repository, run.reason) for run in waiting[:MOST_ROWS]),
        ),
        *_of_agents(summary.agents),
        _table(
            "<Health|events|unknown|pending|CPU|memory|age|<error",
            (
                (
                    f"{part.name} {part.kind}",
                    *map(amount, (part.events, part.unknown_records, part.pending)),
                    duration(part.cpu_seconds),
                    memory(part.peak_bytes),
                    duration(max(now - part.updated, 0)),
                    part.error,
                )
                for part in summary.health
            ),
        ),
    ]
    return [table for table in found if table[1:]]


def _of_heal(heal: Repairs) -> Iterator[Table]:
    yield _table("<heal|runs", ((row.outcome, amount(row.runs)) for row in heal.outcomes))
    yield _records("Success", [heal.overall] if heal.overall.runs else [], "all runs")
    over_time = heal.trend(MOST_ROWS)
    rates = [(day, sum(runs.values()), runs.get("healed", 0)) for day, runs in over_time.totals.items()]
    yield _table(
        f"<By {over_time.unit}|runs|success|<",
        ((str(day), amount(n), percent(share(healed, n)), _bar(healed, n)) for day, n, healed in rates),
    )
    yield _records("By repository", heal.repositories)
    yield _records("By model", heal.models)
    yield _records("By kind of error", heal.error_kinds)
    yield _table(
        "<Iterations to a fix|runs|<",
        ((str(row.iterations), amount(row.runs), _bar(row.runs, heal.overall.healed)) for row in heal.iterations),
    )
    yield _table(
        "<Strategy|runs|fixed|after a failure|rescued|rate",
        (
            (s.name, *map(amount, (s.runs, s.fixed, s.after_failure, s.rescued)), percent(s.rescue_rate))
            for s in heal.strategies
        ),
    )
    yield _table(
        "<Recurring failure|runs|degraded|<example",
        ((f.fingerprint, amount(f.runs), amount(f.degraded), f.example) for f in heal.fingerprints[:MOST_ROWS]),
    )
    yield _table(
        "<Hardest module|<repository|runs|degraded|failed iterations",
        (
            (m.path, m.repository, *map(amount, (m.runs, m.degraded, m.failed_iterations)))
            for m in heal.modules[:MOST_ROWS]
        ),
    )


def _records(title: str, records: Sequence[Record], nameless: str = UNKNOWN) -> Table:
    return _table(
        f"<{title}|runs|success|iterations|tokens/fix|cost/fix|time",
        (
            (
                record.name or nameless,
                amount(record.runs),
                percent(record.success),
                decimal(record.iterations_per_fix),
                amount(record.tokens_per_fix),
                dollars(record.cost_per_fix),
                duration(record.seconds_per_fix),
            )
            for record in records[:MOST_ROWS]
        ),
    )


def _of_agents(agents: Sequence[Agent]) -> Iterator[Table]:
    yield _table(
        "<Agent|sessions|input|output|tokens|cached|cost",
        (
            (
                agent.name,
                *map(amount, (agent.sessions, agent.input_tokens, agent.output_tokens, agent.tokens)),
                percent(agent.cache_use),
                dollars(agent.cost),
            )
            for agent in agents
        ),
    )
    yield _table(
        "<Autonomy|human turns|steps|steps/turn|completion|self-correction",
        (
            (
                agent.name,
                amount(agent.turns),
                amount(agent.steps),
                decimal(agent.steps_per_turn),
                percent(agent.completion),
                percent(agent.self_correction),
            )
            for agent in agents
        ),
    )
    yield _table(
        "<Tools|calls|time|<mix",
        (
            (agent.name, amount(agent.tool_calls), duration(agent.tool_seconds), _mix(agent))
            for agent in agents
            if agent.tools
        ),
    )


def _mix(agent: Agent) -> str:
    return ", ".join(f"{tool.name or 'others'} {percent(tool.calls / agent.tool_calls)}" for tool in agent.tools[:3])


def _bar(part: int, whole: int) -> str:
    return "\N{LOWER SEVEN EIGHTHS BLOCK}" * round(_BAR * (share(part, whole) or 0))


def _table(heading: str, rows: Iterable[Sequence[str | None]]) -> Table:
    """The heading's columns are parted by `|`, and `<` marks one that is set to the left."""
    columns = heading.split("|")
    cells = [[name.removeprefix("<") for name in columns], *([_cell(text) for text in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.ljust if name.startswith("<") else str.rjust for name in columns]
    return ["  ".join(pad(c, width) for pad, c, width in zip(pads, row, widths, strict=True)).rstrip() for row in cells]


def _cell(text: str | None) -> str:
    """Logged text gets no say over the terminal."""
    text = UNKNOWN if text is None else "".join(c if c.isprintable() else " " for c in text[: _WIDEST_CELL + 1])
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 3]}..."

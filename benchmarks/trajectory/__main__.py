"""Prints the tables of docs/trajectories.md. Times are of whole commands, start-up included."""

import re
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median
from timeit import timeit

import click

from benchmarks.speed.timing import BIN
from benchmarks.telemetry.__main__ import run
from benchmarks.trajectory import shapes
from heal_observe.collect.declarations import load_agents
from heal_observe.collect.sources import below
from heal_observe.store import Store
from heal_observe.trajectory.compression import compress
from heal_observe.trajectory.files import load_file
from heal_observe.trajectory.tokens import count_tokens
from heal_observe.trajectory.turns import Trajectory, as_text
from heal_observe.trajectory.waste_index import WasteIndex


@click.group()
def main() -> None:
    """Measure `heal analyze` and `heal compress`."""


@main.command()
@click.option("--tokens", type=int, multiple=True, default=[2_000_000, 8_000_000], show_default=True)
@click.option("--shape", type=click.Choice(list(shapes.SHAPES)), multiple=True, default=list(shapes.SHAPES))
@click.option("--repeats", default=3, show_default=True)
@click.option("--seed", default=1, show_default=True)
def speed(tokens: tuple[int, ...], shape: tuple[str, ...], repeats: int, seed: int) -> None:
    """Time `heal analyze --json` on invented sessions."""
    print("| Shape | Tokens | Turns | Claude Code file | Long-Insight file | Store |\n" + "| --- " * 6 + "|")
    for name, size in ((name, size) for name in shape for size in tokens):
        with tempfile.TemporaryDirectory() as scratch:
            home, log, chat = (Path(scratch, name) for name in ("home", "session.jsonl", "chat.jsonl"))
            made = shapes.exchanges(size, shapes.SHAPES[name], seed)
            shapes.write_claude_code(log, made)
            shapes.write_long_insight(chat, made)
            cells = [name, f"{size:,}", f"{2 * len(made) + 1:,}"]
            run([BIN / "heal", "collect", "--from", log], home)
            for given in (log, chat, log.stem):
                timings = [run([BIN / "heal", "analyze", given, "--json"], home) for _ in range(repeats)]
                cells.append(f"{median(t.seconds for t in timings):.1f} s, {max(t.megabytes for t in timings):.0f} MB")
            print(f"| {' | '.join(cells)} |", flush=True)


@main.command()
@click.option("--sessions", default=1000, show_default=True, help="Each has a thousand events.")
def index(sessions: int) -> None:
    """Time the list of waste by session."""
    with tempfile.TemporaryDirectory() as scratch:
        home, logs = Path(scratch, "home"), Path(scratch, "logs")
        logs.mkdir()
        shapes.write_claude_code(first := logs / "s0.jsonl", shapes.exchanges(40_000, 200, 1)[:250])
        for number in range(1, sessions):
            copy = re.sub(r'"([smtu]\d+)"', rf'"\1-{number}"', first.read_text())
            (logs / f"s{number}.jsonl").write_text(copy)
        print(run([BIN / "heal", "collect", "--from", logs], home).stdout.strip())
        waste = WasteIndex(Store(home), Path(scratch))
        for work in (waste.refresh, waste.refresh, waste.ranking, waste.ranking):
            print(f"{work.__name__}: {timeit(work, number=1):.2f} s", flush=True)


@main.command()
@click.argument("logs", type=click.Path(exists=True, path_type=Path))
def compression(logs: Path) -> None:
    """Count what `heal compress` removes from the agents' logs below LOGS, each of one session."""
    totals = defaultdict[str, list[int]](lambda: [0] * 6)
    sources = list(below(logs, load_agents(), ()))
    for path in (Path(source.path) for source in sources):
        trajectory = load_file(path)
        # A sub-agent's file is counted by itself.
        own = [turn for turn in trajectory.turns if not turn.thread] or trajectory.turns
        text = compress(trajectory := replace(trajectory, turns=own))
        calls = [call for turn in own for call in turn.calls]
        kept = sum(f"call {n}: {call.name}" in text for n, call in enumerate(calls, 1))
        counts = 1, count_tokens(path.read_text("utf-8")), _content(trajectory), count_tokens(text), len(calls), kept
        totals[trajectory.agent] = [sum(pair) for pair in zip(totals[trajectory.agent], counts, strict=True)]
    print("| Agent | Files | Their tokens | Compressed | Removed | Tokens of content | Removed | Tool calls kept |")
    print("| --- " * 8 + "|")
    for agent, (files, raw, content, short, calls, kept) in sorted(totals.items()):
        shares = f"{1 - short / raw:.1%} | {content:,} | {1 - short / content:.1%}"
        print(f"| {agent} | {files} | {raw:,} | {short:,} | {shares} | {kept} of {calls} |")


def _content(trajectory: Trajectory) -> int:
    """Of the messages, arguments and results alone."""
    texts = [text for turn in trajectory.turns for text in (turn.text, turn.reasoning)]
    texts += [as_text(call.arguments) for turn in trajectory.turns for call in turn.calls]
    texts += [call.output or "" for turn in trajectory.turns for call in turn.answers]
    return sum(map(count_tokens, texts))


if __name__ == "__main__":
    sys.exit(main())

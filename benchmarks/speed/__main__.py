"""Prints heal's own time as ratios of medians. Both sides of each ratio take turns, in the same run."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import click

from benchmarks.environments import BenchmarkError
from benchmarks.speed import timing
from benchmarks.speed.projects import Generated, lay_out
from benchmarks.upstream import MANIFEST, UpstreamBug, real_bugs

LARGE_REAL_SUITE = "marshmallow-4.3.1-url-fragment"


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    beside: str
    theirs: float
    result: str
    target: str
    met: bool

    def __str__(self) -> str:
        sides = f"{self.ours:.2f} s | {self.beside}, {self.theirs:.2f} s"
        return f"| {self.work} | {sides} | {self.result} | {self.target} | {'yes' if self.met else 'no'} |"


def faster(work: str, ours: float, beside: str, theirs: float, times: float) -> Row:
    return Row(work, ours, beside, theirs, f"{theirs / ours:.2f}x faster", f"{times:g}x", theirs / ours >= times)


def longer(work: str, ours: float, beside: str, theirs: float, most: float) -> Row:
    return Row(work, ours, beside, theirs, f"{ours - theirs:.2f} s more", f"{most:g} s", ours - theirs <= most)


def _real() -> dict[str, UpstreamBug]:
    return {bug.id: bug for bug in real_bugs(MANIFEST) if isinstance(bug, UpstreamBug)}


def iteration(scratch: Path, rounds: int) -> Iterator[Row]:
    cases = {"2 tests": (Generated(), 8), "1,000 generated tests": (Generated(1000), 10)}
    for name, (case, times) in (cases | {"marshmallow, 1,188 tests": (_real()[LARGE_REAL_SUITE], 10)}).items():
        broken, ours, cold = lay_out(case, scratch), list[float](), list[float]()
        for _ in range(rounds):
            ours += timing.failed_iterations(broken)
            listed = ["docker", "images", "heal-empty", "--quiet"]
            cold.append(timing.cold_iteration(broken, subprocess.check_output(listed, text=True).split()[0]))
        yield faster(f"a failed iteration, {name}", median(ours), "a cold iteration", median(cold), times)


def peers(scratch: Path, rounds: int) -> Iterator[Row]:
    agents = ("heal", "aider", "mini-swe-agent")
    scratch.mkdir(exist_ok=True)
    turns = [[timing.one_line_repair(agent, scratch) for agent in agents] for _ in range(rounds)]
    ours, *others = map(median, zip(*turns, strict=True))
    theirs, peer = min(zip(others, agents[1:], strict=True))
    yield faster("a one-line repair", ours, peer, theirs, 1.33)


def real(scratch: Path, _rounds: int) -> Iterator[Row]:
    """The floor is what the repair would take if its work kept every core busy."""
    times: list[tuple[float, float, float]] = []
    for bug in _real().values():
        broken = lay_out(bug, scratch)
        red, before = timing.plain_pytest(broken), timing.busy_seconds()
        seconds = timing.heal(broken, [broken.fix], "healed").seconds
        times.append((seconds, timing.busy_seconds() - before, red + timing.plain_pytest(broken)))
    ratio, floor = (median(each[side] / each[2] for each in times) for side in (0, 1))
    ours, _, theirs = map(median, zip(*times, strict=True))
    work, result = f"a repair of each of {len(times)} real bugs", f"{ratio:.2f}x their time, floor {floor:.2f}x"
    yield Row(work, ours, "two pytest runs", theirs, result, "1.5x", ratio <= 1.5)


def green(scratch: Path, rounds: int) -> Iterator[Row]:
    for name, case in {"2 tests": Generated(), "marshmallow": _real()[LARGE_REAL_SUITE]}.items():
        broken = lay_out(case, scratch)
        timing.heal(broken, [broken.fix], "healed")
        if " litellm\n" in timing.heal(broken, ["."], "green", PYTHONPROFILEIMPORTTIME="1").stderr:
            raise BenchmarkError("A green run imported litellm.")
        turns = [(timing.heal(broken, ["."], "green").seconds, timing.plain_pytest(broken)) for _ in range(rounds)]
        ours, theirs = map(median, zip(*turns, strict=True))
        yield longer(f"a green suite, {name}", ours, "pytest", theirs, 1)


def commands(scratch: Path, rounds: int) -> Iterator[Row]:
    broken = lay_out(Generated(), scratch)
    timing.heal(broken, [broken.fix], "healed")
    for argument in ("--help", "runs", "show"):
        both = [timing.BIN / "heal", argument], [sys.executable, "-c", "pass"]
        home = str(scratch / "home")
        turns = [
            [timing.timed(c, broken.project.root, HEAL_HOME=home).seconds for c in both] for _ in range(3 * rounds)
        ]
        ours, theirs = map(median, zip(*turns, strict=True))
        yield longer(f"`heal {argument}`", ours, "`python -c pass`", theirs, 0.2)


def scale(scratch: Path, _rounds: int) -> Iterator[Row]:
    """heal's own time is the repair's, less that of two plain pytest runs."""
    own: list[tuple[float, float]] = []
    for case in (Generated(20_000, 50_000), Generated(2000, 5000)):
        broken = lay_out(case, scratch)
        red, repair = timing.plain_pytest(broken), timing.heal(broken, [broken.fix], "healed")
        own.append((repair.seconds - red - timing.plain_pytest(broken), repair.megabytes))
    (large, large_memory), (small, small_memory) = own
    result = f"{large / small:.1f}x the time, {large_memory / small_memory:.1f}x the memory, {large_memory:.0f} MB"
    met = large <= 10 * small and large_memory <= min(10 * small_memory, 600)
    yield Row("own time, 50,000 files and 20,000 tests", large, "a tenth", small, result, "10x, 600 MB", met)


_PARTS: dict[str, Callable[[Path, int], Iterator[Row]]] = {
    part.__name__: part for part in (iteration, peers, real, green, commands, scale)
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
def main(parts: tuple[str, ...], rounds: int) -> None:
    timing.compile_heal()
    click.echo("| work | heal | beside | result | target | met |\n| --- | --- | --- | --- | --- | --- |")
    try:
        for part in parts or _PARTS:
            with tempfile.TemporaryDirectory(prefix="heal-speed-") as scratch:
                for row in _PARTS[part](Path(scratch, "case"), rounds):
                    click.echo(row)
    except BenchmarkError as error:
        raise click.ClickException(str(error)) from error


main()

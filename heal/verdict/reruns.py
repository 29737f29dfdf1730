"""Reruns, which tell a real outcome from luck. Each has a hash seed of its own."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from heal.workspace.bench import Bench
from heal.workspace.tree import Tree
from heal_sandbox.results import TestRun
from heal_sandbox.runner import Job
from heal_sandbox.stream import STARTUP

SEEDS = (2, 3, 4, 5, 1)
"""Every other run has seed 1."""
CHEAP_SECONDS = 2.5
DEAR_SECONDS = 15


def stands_for_all(test: str) -> bool:
    """Whether this failure kept pytest from collecting tests anywhere."""
    return test in (STARTUP, "", ".") or test.endswith("conftest.py")


def holds(holder: str, test: str) -> bool:
    """Whether a test is, or lies within, a test, class, file or folder."""
    return stands_for_all(holder) or test == holder or test.startswith((f"{holder}::", f"{holder}/"))


def selection(tests: Collection[str]) -> list[str] | None:
    return None if any(map(stands_for_all, tests)) else list(tests)


def reruns(
    bench: Bench,
    purpose: str,
    tree: Tree,
    tests: Collection[str] | None,
    probes: Mapping[str, Any] | None = None,
    seeds: Sequence[int] = SEEDS,
) -> Iterator[TestRun]:
    """Five where that is cheap, else two, or one where even that is dear. None reruns the whole suite.

    `probes` ride on the first.
    """
    select = None if tests is None else selection(tests)
    for number, seed in enumerate(seeds, 1):
        riding: Mapping[str, Any] = probes if probes and number == 1 else {}
        run = bench.run(purpose, tree, Job(select, seed, probes=riding))
        yield run
        if run.seconds > DEAR_SECONDS or (run.seconds > CHEAP_SECONDS and number >= 2):
            return

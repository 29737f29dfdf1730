"""Gives each step a row, in order, and a lane. A step keeps its lane until its last child, so no line meets a node."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from heal_observe.trajectory.dag import ROOT, Step, StepType

MOST_LANES = 10
TYPE_NAMES = {
    StepType.TASK_UNDERSTANDING: "task",
    StepType.PROJECT_EXPLORATION: "explore",
    StepType.ENVIRONMENT_SETUP: "setup",
    StepType.CODE_IMPLEMENTATION: "code",
    StepType.TEST_VERIFICATION: "test",
    StepType.DEBUGGING: "debug",
    StepType.DOCUMENTATION: "docs",
    StepType.PLANNING: "plan",
}


@dataclass(frozen=True, slots=True)
class Row:
    step: Step
    lane: int
    parents: dict[int, int]
    """By lane, the parents whose lines come down to it."""
    far: tuple[int, ...]
    """Parents that are only named: they are not among these steps, or had to give up their lane."""
    passing: frozenset[int]
    """The lanes whose lines go on past this row."""
    opens_phase: bool


def lay_out(steps: Sequence[Step]) -> list[Row]:
    """`steps` are a session's, or a stretch of them."""
    return list(_rows(steps))


def children_of(steps: Sequence[Step]) -> defaultdict[int, deque[int]]:
    children = defaultdict[int, deque[int]](deque)
    for step in steps:
        for parent in step.parent_ids:
            children[parent].append(step.id)
    return children


def _rows(steps: Sequence[Step]) -> Iterator[Row]:
    awaited, holders, above = children_of(steps), dict[int, int](), None
    for step in steps:
        parents = {lane: holder for lane, holder in holders.items() if holder in step.parent_ids}
        for lane, parent in parents.items():
            awaited[parent].popleft()
            if not awaited[parent]:
                del holders[lane]
        # Right under a step that it does not follow, it would seem to.
        free = [n for n in range(MOST_LANES) if n not in holders and (n in parents or not above or n != above.lane)]
        if free:
            lane = next((n for n in free if n in parents), free[0])
        else:
            others = (n for n in holders if not above or n != above.lane)
            lane = max(others, key=lambda n: awaited[holders[n]][0])
            del holders[lane]
        far = tuple(parent for parent in step.parent_ids if parent not in (*ROOT, *parents.values()))
        above = Row(step, lane, parents, far, frozenset(holders), not above or above.step.phase != step.phase)
        yield above
        if awaited[step.id]:
            holders[lane] = step.id

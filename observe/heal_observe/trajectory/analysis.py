"""Turns a trajectory into a DAG of steps with its waste, by rules alone."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from heal_observe.trajectory.dag import ROOT, Analysis, Phase, Step, StepType
from heal_observe.trajectory.deeds import CHECKS, LOOKS, Act, is_prose, is_reproduction
from heal_observe.trajectory.flow import link
from heal_observe.trajectory.moves import Draft, drafts_of, moves_of
from heal_observe.trajectory.spending import spending_of
from heal_observe.trajectory.turns import Trajectory
from heal_observe.trajectory.waste import find_waste
from heal_observe.trajectory.wording import describe

_TYPES = {
    **dict.fromkeys((Act.PROMPT, Act.BRIEF), StepType.TASK_UNDERSTANDING),
    **dict.fromkeys((*LOOKS, Act.OPAQUE, Act.OTHER, Act.WAIT), StepType.PROJECT_EXPLORATION),
    **dict.fromkeys((Act.SETUP, Act.REMOVE), StepType.ENVIRONMENT_SETUP),
    **dict.fromkeys(CHECKS, StepType.TEST_VERIFICATION),
    **dict.fromkeys((Act.PLAN, Act.SAY, Act.DELEGATE, Act.RECEIVE, Act.DELIVER), StepType.PLANNING),
    Act.EDIT: StepType.CODE_IMPLEMENTATION,
    Act.UNDO: StepType.DEBUGGING,
}


def analyze(trajectory: Trajectory) -> Analysis:
    turns = trajectory.turns
    moves, spending = moves_of(turns), spending_of(turns)
    drafts = drafts_of(moves, turns)
    link(drafts, turns)
    steps = list[Step]()
    for draft, phase in zip(drafts, _phases(drafts), strict=True):
        own = draft.turns
        title, summary, detail = describe(draft, turns[own])
        steps.append(
            Step(
                id=draft.id,
                type=_type(draft),
                title=title,
                start_turn=own.start + 1,
                end_turn=own.stop,
                summary=summary,
                detail=detail,
                parent_ids=tuple(sorted(draft.parents)) or ROOT,
                phase=phase,
                abandons=draft.abandons,
                backtrack=draft.act is Act.UNDO or bool(draft.abandons),
                failed=draft.failed,
                tokens=sum(spending.read[own]) + sum(spending.written[own]),
                sub_agent=draft.thread or None,
                events=tuple(event for turn in turns[own] for event in turn.events),
            )
        )
    waste = find_waste(moves, turns, spending)
    return Analysis(trajectory.session, trajectory.agent, steps, waste, spending.estimated, trajectory.notes)


def _type(draft: Draft) -> StepType:
    if _only_writes(draft, is_prose):
        return StepType.DOCUMENTATION
    mends = draft.mends and (draft.act is Act.EDIT or draft.act in LOOKS)
    return StepType.DEBUGGING if mends or _only_writes(draft, is_reproduction) else _TYPES[draft.act]


def _only_writes(draft: Draft, is_of_a_kind: Callable[[str], bool]) -> bool:
    files = [path for deed in draft.deeds for path in deed.written] if draft.act is Act.EDIT else ()
    return bool(files) and all(map(is_of_a_kind, files))


def _phases(drafts: Sequence[Draft]) -> Iterator[Phase]:
    """Each of the user's requests has its own, set by its first and last edit."""
    starts = [index for index, draft in enumerate(drafts) if index and draft.act is Act.PROMPT and not draft.thread]
    for start, end in itertools.pairwise([0, *starts, len(drafts)]):
        request = drafts[start:end]
        edits = [d.id for d in request if d.act in (Act.EDIT, Act.UNDO) and not _only_writes(d, is_reproduction)]
        last_check = max((draft.id for draft in request if draft.act in CHECKS), default=0)
        phase = Phase.ORIENTATION
        for draft in request:
            if not edits or draft.id < edits[0]:
                is_end = draft is request[-1] and draft.act in (Act.SAY, Act.DELIVER)
                phase = Phase.DELIVERY if is_end else Phase.ORIENTATION
            elif draft.id > edits[-1]:
                phase = Phase.VERIFICATION if draft.id <= last_check else Phase.DELIVERY
            elif draft.act is Act.EDIT or draft.act is Act.UNDO or draft.mends:
                phase = Phase.REPAIR if draft.mends or draft.act is Act.UNDO else Phase.IMPLEMENTATION
            yield phase

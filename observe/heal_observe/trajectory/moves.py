"""Groups turns twice: into moves, each a message with the results that it got, and into steps that serve one end."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from heal_observe.trajectory.deeds import CHECKS, RANKS, Act, Deed, deed_of, is_prose
from heal_observe.trajectory.turns import Call, Role, Turn

_MOST_MOVES = 6
_NEVER_JOINED = frozenset({Act.UNDO, Act.DELEGATE})


@dataclass(slots=True, eq=False)
class Move:
    act: Act
    first: int
    last: int
    """Indexes of turns."""
    thread: str
    deeds: Sequence[Deed] = ()
    is_check: bool = False
    step: int = 0


@dataclass(slots=True, eq=False)
class Draft:
    """A step, while its links and words are worked out."""

    id: int
    act: Act
    moves: list[Move]
    deeds: list[Deed]
    outcome: str = ""
    parents: dict[int, str] = field(default_factory=dict[int, str])
    """With the key of the phrase that says why."""
    abandons: tuple[int, ...] = ()
    mends: bool = False
    """It answers a failure."""

    @property
    def thread(self) -> str:
        return self.moves[0].thread

    @property
    def turns(self) -> slice:
        return slice(self.moves[0].first, self.moves[-1].last + 1)

    @property
    def failed(self) -> bool:
        """By how it ends. heal's checks fail as one."""
        own = [deed.failed for deed in self.deeds if deed.act is self.act]
        if self.moves[0].is_check:
            return any(own) and self.outcome not in ("accepted", "green")
        return bool(own) and own[-1]


def moves_of(turns: Sequence[Turn]) -> list[Move]:
    moves, awaited, latest = list[Move](), set[Call](), dict[str, Deed]()
    known = set[Call]()
    for index, turn in enumerate(turns):
        if turn.role is Role.TOOL:
            is_own = not awaited.isdisjoint(turn.answers) or known.isdisjoint(turn.answers)
            if moves and moves[-1].thread == turn.thread and is_own:
                moves[-1].last = index
                awaited.difference_update(turn.answers)
            else:  # Something came between, such as the sub-agent that it waited for.
                moves.append(Move(Act.RECEIVE, index, index, turn.thread))
        elif turn.role is Role.CHECK and any(call.output is not None for call in awaited):
            moves[-1].last = index  # heal ran it for the model's tool.
        elif turn.calls:
            deeds = [_deed(call, turn.thread, latest) for call in turn.calls]
            act = deeds[0].act if len(deeds) == 1 else min((deed.act for deed in deeds), key=RANKS.__getitem__)
            known.update(turn.calls)
            moves.append(Move(act, index, index, turn.thread, deeds, turn.role is Role.CHECK))
            awaited = set(turn.calls).difference(turn.answers)
        else:
            act = {Role.USER: Act.PROMPT, Role.SYSTEM: Act.BRIEF}.get(turn.role, Act.SAY)
            moves.append(Move(act, index, index, turn.thread))
            awaited = set[Call]()
    return moves


def _deed(call: Call, thread: str, latest: dict[str, Deed]) -> Deed:
    if (deed := deed_of(call)).act is not Act.WAIT:
        latest[thread] = deed
    elif (running := latest.get(thread)) and running.unfinished:
        running.finish(call)
    return deed


def drafts_of(moves: Sequence[Move], turns: Sequence[Turn]) -> list[Draft]:
    drafts = list[Draft]()
    for move in moves:
        if drafts and _continues(draft := drafts[-1], move):
            draft.act = Act.PROMPT if move.act is Act.PROMPT else draft.act
            draft.moves.append(move)
            draft.deeds += move.deeds
        else:
            drafts.append(draft := Draft(len(drafts) + 1, move.act, [move], list(move.deeds)))
        move.step, draft.outcome = draft.id, turns[move.last].outcome or draft.outcome
    return drafts


def _continues(draft: Draft, move: Move) -> bool:
    last = draft.moves[-1]
    if move.thread != last.thread or move.is_check != last.is_check or draft.outcome:
        return False
    if move.is_check:
        return move.act is draft.act
    if move.act is Act.WAIT:
        return bool(draft.deeds)
    if move.act is Act.PROMPT and last.act is Act.BRIEF:
        return draft.id == 1
    if move.act is not draft.act or move.act in _NEVER_JOINED or len(draft.moves) >= _MOST_MOVES:
        return False
    if move.act is Act.EDIT:
        before, now = ({path for deed in deeds for path in deed.written} for deeds in (draft.deeds, move.deeds))
        return not now or not before or not before.isdisjoint(now) or all(map(is_prose, before | now))
    if move.act in CHECKS:
        return _trials(move) == _trials(last)
    return True


def _trials(move: Move) -> list[tuple[str, bool]]:
    return [(deed.subject, deed.failed) for deed in move.deeds if deed.act is move.act]

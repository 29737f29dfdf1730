"""Finds the moves that were wasted, and charges each token to at most one finding."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from heal_observe.trajectory.dag import Waste, WasteKind
from heal_observe.trajectory.deeds import CHECKS, LOOKS, Act, Deed, is_code, is_prose, is_test
from heal_observe.trajectory.moves import Move
from heal_observe.trajectory.paths import Files, file_name
from heal_observe.trajectory.phrases import phrase
from heal_observe.trajectory.spending import Spending
from heal_observe.trajectory.tokens import estimate_tokens
from heal_observe.trajectory.turns import Turn, as_text
from heal_observe.trajectory.wording import gist, names

TRIES = 3
MOVES_AFTER_GOAL = 4
LONG_THOUGHT, MUCH_THOUGHT = 500, 2000
THOUGHT_FOR_AN_ANSWER = 10
LARGE_CONTEXT, CONTEXT_GROWTH, LARGE_CALLS = 50_000, 4, 3
_FALLIBLE = CHECKS | {Act.EDIT, Act.SETUP, Act.DELIVER, Act.OTHER}
_MAY_MEND = frozenset({Act.UNDO, Act.SETUP, Act.DELEGATE, Act.OPAQUE})
_IDLE = LOOKS | {Act.SAY, Act.PLAN, Act.WAIT}
_ALL = 1 << 62
_EVASION = re.compile(
    r"--(?:deselect|ignore(?:-glob)?)[= ]|-k\W+not\b|mark\.(?:skip|xfail)|unittest\.skip|\b(?:it|test|describe)\.skip\("
    r"|\bt\.Skip\(|#\[ignore\]|@Disabled\b"
)


class _Suspicion(NamedTuple):
    kind: WasteKind
    reason: str
    moves: Sequence[Move]
    """Those that show it."""
    claims: dict[Move, int] | None = None
    """The tokens lost in each, if not all."""


def find_waste(moves: Sequence[Move], turns: Sequence[Turn], spending: Spending) -> list[Waste]:
    threads = defaultdict[str, list[Move]](list)
    for move in moves:
        threads[move.thread].append(move)
    suspicions = list(_untested_edits([move for move in moves if not _is_refused(move, turns)]))
    for thread in threads.values():
        suspicions += (*_ignored_failures(thread), *_context_growth(thread, spending))
        for request in _requests(thread):
            suspicions += (*_failing_tries(request), *_repeats(request), *_work_after_goal(request))
            suspicions += _overthinking(request, turns)
    order, charged, found = list(WasteKind), defaultdict[Move, int](int), list[Waste]()
    for kind, reason, shown, claims in sorted(suspicions, key=lambda suspicion: order.index(suspicion.kind)):
        steps = defaultdict[int, int](int)
        for move in shown:
            left = spending.read[move.first] + spending.written[move.first] - charged[move]
            lost = left if claims is None else min(claims.get(move, 0), left)
            charged[move] += lost
            steps[move.step] += lost
        found.append(Waste(kind, reason, dict(steps)))
    return sorted(found, key=lambda waste: -waste.tokens)


def _is_refused(move: Move, turns: Sequence[Turn]) -> bool:
    """heal takes some edits back on sight, before any test."""
    return move.act is Act.EDIT and turns[move.last].outcome == "rolled back"


def _requests(thread: Sequence[Move]) -> Iterator[Sequence[Move]]:
    starts = [0, *(index for index, move in enumerate(thread) if index and move.act is Act.PROMPT), len(thread)]
    return (thread[start:end] for start, end in itertools.pairwise(starts))


def _deeds(moves: Iterable[Move]) -> Iterator[tuple[int, Move, Deed]]:
    return ((index, move, deed) for index, move in enumerate(moves) for deed in move.deeds)


def _changes_code(deed: Deed) -> bool:
    if not deed.written or deed.copies or deed.act is Act.UNDO or (deed.failed and deed.act is Act.EDIT):
        return False
    return any(map(is_code, deed.written))


def _failing_tries(moves: Sequence[Move]) -> Iterator[_Suspicion]:
    """One command, or the edit of one file, fails again and again, and gets no further."""
    streaks, ended = dict[str, list[tuple[int, Deed]]](), list[list[tuple[int, Deed]]]()
    has_edited, errors = False, set[tuple[str, str]]()
    for index, move, deed in _deeds(moves):
        has_edited |= deed.act is Act.EDIT
        if move.is_check and not (has_edited and deed.failed and deed.act is Act.TEST):
            continue  # heal reruns tests on purpose: only a candidate's first failure is a try.
        if deed.act in _FALLIBLE and not deed.pauses and (deed.failed or streaks):
            has_edited &= not move.is_check
            key = "" if move.is_check else _aim(deed)
            streak = streaks.get(key)
            if streak and (not deed.failed or _gets_further(deed, streak[-1][1], (key, deed.verdict) not in errors)):
                ended.append(streaks.pop(key))
            if deed.failed and (deed.subject or deed.written):
                streaks.setdefault(key, []).append((index, deed))
                errors.add((key, deed.verdict))
    covered = 0
    for streak in sorted((*ended, *streaks.values()), key=lambda streak: streak[0][0]):
        (first, deed), last = streak[0], streak[-1][0]
        if len({index for index, _ in streak}) >= TRIES and last > covered:
            said = "waste.edit_fails" if deed.act is Act.EDIT else "waste.check_fails"
            reason = phrase(said, n=len(streak), command=gist(deed.subject, 8), files=names(deed.written))
            shown, covered = moves[max(first, covered) : last + 1], last
            yield _Suspicion(WasteKind.TRIAL_AND_ERROR, reason, shown, dict.fromkeys(shown[1:], _ALL))


def _aim(deed: Deed) -> str:
    """What tries have in common, such as `pip install` with any version."""
    command = " ".join(deed.subject.split()[:2]) if deed.act is Act.SETUP else deed.trial
    return f"{deed.act}:{command or deed.written}"


def _gets_further(deed: Deed, last: Deed, is_new: bool) -> bool:
    """Fewer tests fail, more pass, or a script stops at an error that it has not met before."""
    if deed.act is Act.RUN and deed.verdict and not deed.failures:
        return is_new
    return 0 < deed.failures < last.failures or (deed.passes > last.passes and deed.failures <= last.failures)


def _repeats(moves: Sequence[Move]) -> Iterator[_Suspicion]:
    """The same call gets the same answer, with nothing changed in between."""
    groups, seen = list[tuple[Deed, list[Move]]](), dict[tuple[str, str, str], list[Move]]()
    for _, move, deed in _deeds(moves):
        if deed.pauses:
            seen = {}
        elif deed.act in LOOKS or (deed.act in CHECKS and not deed.failed and not deed.written and not move.is_check):
            if deed.call.arguments and deed.call.output and not deed.unfinished:
                same = seen.setdefault((deed.call.name, as_text(deed.call.arguments), deed.call.output), [])
                if not same or same[-1] is not move:
                    same.append(move)
                    groups += [(deed, same)] * (len(same) == TRIES)
        elif deed.act is not Act.PLAN and seen:
            seen = {}
    for deed, same in groups:
        call = gist(f"{deed.call.name} {deed.subject or names(deed.read)}", 8)
        reason = phrase("waste.repeats", n=len(same), call=call)
        yield _Suspicion(WasteKind.TRIAL_AND_ERROR, reason, same, dict.fromkeys(same[1:], _ALL))


def _ignored_failures(moves: Sequence[Move]) -> Iterator[_Suspicion]:
    """After its own edit a test fails, and the agent evades it, or never tries to mend it and never sees it pass."""
    failing, has_edited = dict[str, tuple[int, Deed]](), False
    for index, move, deed in _deeds(moves):
        if move.is_check:
            return  # heal hands over nothing while a test fails.
        # With its work stashed, the agent asks whether a test failed before.
        tests = deed.act is Act.TEST and not (deed.failed and "git stash" in as_text(deed.call.arguments))
        if failing and (tests or deed.written or deed.removed) and _evades(deed, failing):
            yield from _passed_over(moves, failing, "waste.evaded", index)
            failing = {}
        elif deed.act in _MAY_MEND or not all(map(is_prose, deed.written)):
            # A new test is meant to fail, until the code is changed too.
            has_edited, failing = has_edited or (_changes_code(deed) and not all(map(is_test, deed.written))), {}
        if tests and deed.failed and has_edited and deed.failures:
            failing[deed.trial] = index, deed
        elif tests and not deed.failed and failing:
            failing.pop(deed.trial, None)
            failing = failing if deed.read or " -k " in deed.subject else {}  # Any other run is of the whole suite.
    moved_on = {key: (index, deed) for key, (index, deed) in failing.items() if index + 1 < len(moves)}
    if moves[-1].act in (Act.SAY, Act.DELIVER):
        yield from _passed_over(moves, moved_on, "waste.unmended", len(moves) - 1)


def _evades(deed: Deed, failing: dict[str, tuple[int, Deed]]) -> bool:
    if deed.act is Act.TEST:
        return bool(_EVASION.search(deed.subject)) and not any(map(_EVASION.search, failing))
    if gone := [file_name(path) for path in deed.removed if is_test(path)]:
        return any(name in (failure.call.output or "") for name in gone for _, failure in failing.values())
    # An edit quotes the old text beside the new, so a mark that was there already comes twice.
    return len(_EVASION.findall(as_text(deed.call.arguments))) % 2 == 1


def _passed_over(
    moves: Sequence[Move], failing: dict[str, tuple[int, Deed]], said: str, until: int
) -> Iterator[_Suspicion]:
    if failing:
        index, deed = next(reversed(failing.values()))
        reason = phrase(said, command=gist(deed.subject, 8), verdict=gist(deed.verdict, 8))
        yield _Suspicion(WasteKind.IGNORED_FAILURE, reason, list(dict.fromkeys([moves[index], moves[until]])))


def _untested_edits(moves: Sequence[Move]) -> Iterator[_Suspicion]:
    """Nothing runs after them, in any agent of the session. A call that cannot be read may have been a test."""
    edits, files, gone = dict[Move, None](), list[str](), Files[bool]()
    backwards = ((move, deed) for move in reversed(moves) for deed in reversed(move.deeds))
    for move, deed in backwards:
        runs = (deed.act in CHECKS and not deed.only_lints) or deed.act in (Act.OPAQUE, Act.DELEGATE)
        if runs or (deed.act is Act.UNDO and not deed.written):
            break
        for path in deed.written if deed.act is Act.UNDO else deed.removed:
            gone.note(path, True)
        if _changes_code(deed) and (kept := [path for path in deed.written if is_code(path) and not gone.latest(path)]):
            edits[move] = None
            files += kept
    if edits:
        reason = phrase("waste.untested", files=names(files[::-1]))
        yield _Suspicion(WasteKind.UNTESTED_EDIT, reason, list(reversed(edits)))


def _work_after_goal(moves: Sequence[Move]) -> Iterator[_Suspicion]:
    """Tests pass on the last edit, and the agent goes on looking around, or running what it has already run."""
    last_edit = max((index for index, _, deed in _deeds(moves) if _changes_code(deed)), default=len(moves))
    goal, idle, ran = None, list[Move](), set[str]()
    for move in moves[last_edit:]:
        checks = [deed for deed in move.deeds if deed.act in CHECKS]
        if move.is_check or any(deed.failed for deed in checks):
            return
        if goal and (move.act in LOOKS or (checks and all(deed.trial in ran for deed in checks))):
            idle.append(move)
        elif move.act in (Act.EDIT, Act.DELEGATE):
            idle = []  # The looking served this, such as the docs.
        ran.update(deed.trial for deed in checks)
        goal = goal or (move if any(deed.act is Act.TEST for deed in checks) else None)
    if goal and len(idle) >= MOVES_AFTER_GOAL:
        yield _Suspicion(WasteKind.WORK_AFTER_GOAL, phrase("waste.after_goal", step=goal.step, n=len(idle)), idle)


def _overthinking(moves: Sequence[Move], turns: Sequence[Turn]) -> Iterator[_Suspicion]:
    """Long thoughts in a row, with nothing but looking to show for them. An answer to the user is allowed more."""

    def thought(move: Move) -> int:
        if move.act not in _IDLE:
            return 0
        turn = turns[move.first]
        if move.act is Act.SAY and not turn.text and not turn.reasoning:
            return 0  # The log does not show what came of it.
        tokens = max(estimate_tokens(turn.reasoning), turn.tokens_thought)
        if move is not moves[-1]:
            tokens += estimate_tokens(turn.text)
        elif tokens < THOUGHT_FOR_AN_ANSWER * max(turn.tokens_out - tokens, estimate_tokens(turn.text)):
            return 0
        return tokens if tokens >= LONG_THOUGHT else 0

    for is_long, group in itertools.groupby(((move, thought(move)) for move in moves), lambda pair: pair[1] > 0):
        if is_long and (total := sum((claims := dict(group)).values())) >= MUCH_THOUGHT:
            yield _Suspicion(WasteKind.OVERTHINKING, phrase("waste.thinking", n=total), list(claims), claims)


def _context_growth(moves: Sequence[Move], spending: Spending) -> Iterator[_Suspicion]:
    sizes = {move: size for move in moves if (size := spending.read[move.first])}
    first = next(iter(sizes.values()), 0)
    limit = max(LARGE_CONTEXT, CONTEXT_GROWTH * first)
    if len(claims := {move: size - limit for move, size in sizes.items() if size > limit}) >= LARGE_CALLS:
        rise, cause = max((sizes[later] - sizes[move], move.step) for move, later in itertools.pairwise(sizes))
        reason = phrase("waste.context", first=first, peak=max(sizes.values()), limit=limit, step=cause, rise=rise)
        yield _Suspicion(WasteKind.CONTEXT_GROWTH, reason, list(claims), claims)

"""A trajectory as a short transcript: reasoning, code and every tool call, with results cut to their telling parts."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from heal_observe.controls import plain
from heal_observe.trajectory.cutting import head_and_tail, shorten
from heal_observe.trajectory.deeds import Act, deed_of
from heal_observe.trajectory.phrases import phrase
from heal_observe.trajectory.tokens import LONGEST_TOKEN, count_tokens
from heal_observe.trajectory.turns import Call, Role, Trajectory, Turn, as_text

_WHOLE = 1 << 62
_LONGEST_LINE = 200
_TELLING = re.compile(r"(?m)^(?:FAILED |ERROR |FAIL: |E  +\S|--- FAIL|[\w.]*(?:Error|Exception)\b:|error\b).*")
# The tokenizer overflows its stack on a very long blank.
_BLANK = re.compile(r"(?<!\s)(\s{400})\s+")
_METADATA = frozenset({"impl_source", "confirmation_state", "security_risk", "kind", "hidden", "blocking", "hash_seed"})


@dataclass(frozen=True)
class Detail:
    """How many characters are kept of each."""

    result: int
    prose: int = _WHOLE
    argument: int = _WHOLE


USUAL = Detail(500)
_LADDER = (
    *(USUAL, Detail(350), Detail(200), Detail(200, 4000), Detail(150, 2000, 8000), Detail(120, 1200, 3000)),
    *(Detail(100, 800, 1200), Detail(80, 500, 600), Detail(60, 300, 300), Detail(0, 200, 200), Detail(0, 120, 120)),
    *(Detail(0, 60, 80), Detail(0, 0, 60)),
)


def compress(trajectory: Trajectory, budget: int | None = None) -> str:
    """With a budget, at most that many cl100k tokens: results go first, then prose and code, then the middle turns."""
    turns = _Transcript(trajectory.turns)
    title = plain(phrase("transcript.title", agent=trajectory.agent, session=trajectory.session, turns=len(turns)))
    if budget is None:
        return "".join([title, *turns.blocks(USUAL)])
    for detail in _LADDER:
        if text := _within(budget, itertools.chain([title, _confession(detail)], turns.blocks(detail))):
            return text
    return _ends(turns, budget) or _within(budget, [phrase("transcript.nothing", turns=len(turns))]) or ""


def _confession(detail: Detail) -> str:
    limits = {"result": detail.result, "prose": detail.prose, "argument": detail.argument}
    cuts = [phrase(f"transcript.{name}{'' if n else '_gone'}", n=n) for name, n in limits.items() if n < _WHOLE]
    return "" if detail is USUAL else phrase("transcript.cuts", cuts=", ".join(cuts))


def _within(budget: int, blocks: Iterable[str]) -> str | None:
    """Stops at the first block too many, so that the work follows the budget and not the trajectory."""
    kept, room = list[str](), budget
    for block in blocks:
        if (room := room - _cost(block, room)) < 0:
            return None
        kept.append(block)
    return text if count_tokens(text := "".join(kept)) <= budget else None


def _cost(block: str, room: int) -> int:
    return room + 1 if len(block) > room * LONGEST_TOKEN else count_tokens(block)


def _ends(turns: "_Transcript", budget: int) -> str | None:
    """The first turn, which has the task, then the last, and so on inwards. The end gets two for each of the start."""
    detail, total = Detail(80, 300, 80), len(turns)
    opening = _confession(detail)
    room = budget - count_tokens(opening + phrase("transcript.gap", first=total, last=total, calls=10**9))
    head, tail = list[str](), list[str]()
    for taken in range(total - 1):
        side, index = (tail, total - 1 - len(tail)) if taken % 3 else (head, len(head))
        if (room := room - _cost(block := turns.block(index, detail), max(room, 0))) < 0:
            break
        side.append(block)
    first, last = len(head) + 1, total - len(tail)
    gap = phrase("transcript.gap", first=first, last=last, calls=turns.calls(first, last))
    return _within(budget, [opening, *head, gap, *reversed(tail)]) if head else None


class _Transcript:
    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = turns
        self._numbers = {call: n for n, call in enumerate((call for turn in turns for call in turn.calls), 1)}

    def __len__(self) -> int:
        return len(self._turns)

    def calls(self, first: int, last: int) -> int:
        return sum(len(turn.calls) for turn in self._turns[first - 1 : last])

    def blocks(self, detail: Detail) -> Iterator[str]:
        return (self.block(index, detail) for index in range(len(self)))

    def block(self, index: int, detail: Detail) -> str:
        turn = self._turns[index]
        # The task is the last thing to go. What the harness says can be looked up, like a result.
        room = {Role.USER: max(detail.prose, 300), Role.SYSTEM: min(4 * detail.result, detail.prose)}
        lines = [_cut(turn.text, room.get(turn.role, detail.prose))]
        if thought := _cut(turn.reasoning, detail.prose):
            lines.insert(0, phrase("transcript.thought", text=thought))
        for call in turn.calls:
            arguments = _cut(_arguments(call, turn.text if len(turn.text) <= detail.prose else ""), detail.argument)
            name = shorten(f"{call.name} ({call.purpose})" if call.purpose else call.name, _LONGEST_LINE)
            lines.append(phrase("transcript.call", n=self._numbers[call], name=name, arguments=arguments))
        for call in turn.answers:
            if (text := _telling_parts(call, detail.result)) or call.failed:
                said = "transcript.failure" if call.failed else "transcript.answer"
                lines.append(phrase(said, n=self._numbers.get(call, ""), text=text))
        if turn.outcome:
            lines.append(phrase("transcript.outcome", outcome=turn.outcome))
        if not (body := "\n".join(line.rstrip() for line in lines if line)):
            return ""
        who = f"{turn.role} of {turn.thread[:8]}" if turn.thread else turn.role
        return _BLANK.sub(r"\1", plain(f"[{index + 1} {who}] {body}\n"))


def _cut(text: str, room: int) -> str:
    return shorten(text.strip(), room) if room else ""


def _arguments(call: Call, said: str) -> str:
    """Code stands as it is, without JSON's escapes, and only once if the reply already holds it."""
    pairs = list[str]()
    for name, value in call.named.items():
        if value is not None and name not in _METADATA:
            text = as_text(value)
            is_repeated = (len(text) > _LONGEST_LINE and text.strip() in said) or (text == said and len(text) > 20)
            pairs.append(f"{name}={phrase('transcript.above') if is_repeated else text}")
    return ("\n" if any("\n" in pair for pair in pairs) else " ").join(pairs)


def _telling_parts(call: Call, room: int) -> str:
    """The start of a file or a listing, both ends of anything else, and of a test log the end and what failed."""
    if not room or not (text := plain(call.output or "").strip()):
        return ""
    if len(text) <= room:
        return text
    deed = deed_of(call)
    if is_log := deed.act is Act.TEST or (deed.act is Act.RUN and deed.failed):
        head_room, tail_room = 0, 2 * room
    elif deed.act in (Act.READ, Act.SEARCH, Act.LIST, Act.EDIT) and not deed.failed:
        head_room, tail_room = room, 0
    else:
        head_room, tail_room = room // 2, room // 2
    longest = max(head_room, tail_room) - 4
    head, gap, tail = head_and_tail(text, head_room, tail_room, longest if "\n" not in text else min(longest, 300))
    if gap and is_log:
        found = (shorten(line[0], _LONGEST_LINE) for line in _TELLING.finditer(text, 0, len(text) - tail_room))
        causes = [line for line in dict.fromkeys(itertools.islice(found, 50)) if line not in tail]
        head = head_and_tail("\n".join(causes), room, 0, _LONGEST_LINE)[0] if causes else ()
    return "\n".join([*head, *([phrase("transcript.lines", n=len(gap))] if gap else ()), *tail])

"""Gives each step its parents, by following files, search hits, failures and errands from one step to the next."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from heal_observe.trajectory.deeds import CHECKS, LOOKS, Act, Deed, is_prose
from heal_observe.trajectory.moves import Draft
from heal_observe.trajectory.paths import Files, paths_in
from heal_observe.trajectory.turns import Call, Turn, as_text

_INFORMING = LOOKS | {Act.PLAN, Act.SETUP}
_STARTING_AFRESH = LOOKS | {Act.EDIT, Act.SETUP, Act.DELEGATE}
_MOST_GATHERED = 8
_MOST_UNDONE = 50
_RECENT = 6
_SEARCHED = 20_000


@dataclass
class _Thread:
    """What one agent has in mind. Numbers are steps' ids, and 0 is none."""

    task: int = 0
    last: int = 0
    failure: int = 0
    """A check that failed, and has not passed since."""
    failing: Files[int] = field(default_factory=Files[int])
    """The files that it names."""
    attempt: list[int] = field(default_factory=list[int])
    """The edits that the last check saw, or the next will see."""
    is_checked: bool = False
    setup: int = 0
    loose: dict[int, Act] = field(default_factory=dict[int, Act])
    """The steps for the current task on which none has built."""
    found: Files[int] = field(default_factory=Files[int])
    seen: Files[int] = field(default_factory=Files[int])
    runs: dict[str, int] = field(default_factory=dict[str, int])
    outputs: deque[tuple[int, str]] = field(default_factory=lambda: deque(maxlen=_RECENT))


def link(drafts: Sequence[Draft], turns: Sequence[Turn]) -> None:
    flow = _Flow(drafts, turns)
    for draft in drafts:
        flow.follow(draft)


class _Flow:
    def __init__(self, drafts: Sequence[Draft], turns: Sequence[Turn]) -> None:
        self._drafts, self._turns = drafts, turns
        self._threads = defaultdict[str, _Thread](_Thread)
        self._edits = Files[tuple[int, ...]]()
        self._standing: dict[int, Draft] = {}
        """The edits since the last commit that nothing has taken back."""
        self._swaps: dict[tuple[str, ...], int] = {}
        """The edits, by their file, old text and new text."""
        self._asked: dict[Call, int] = {}
        self._errands = deque[tuple[Call, str]](maxlen=50)
        self._helpers: dict[Call, str] = {}

    def follow(self, draft: Draft) -> None:
        thread = self._threads[draft.thread]
        for deed in draft.deeds:
            self._asked[deed.call] = draft.id
            self._deed(draft, deed, thread)
        if not draft.deeds:
            self._message(draft, thread)
        if draft.deeds and thread.last == thread.task:
            _depend(draft, thread.task, "task")
        elif not draft.parents and thread.loose.get(thread.last) in (Act.DELEGATE, Act.RECEIVE):
            _depend(draft, thread.last, "gathered")
        if not draft.parents and draft.id > 1:
            if draft.act in _STARTING_AFRESH and thread.task:
                _depend(draft, thread.task, "task")
            else:
                _depend(draft, thread.last or draft.id - 1, "sequel")
        if draft.outcome == "rolled back":
            draft.abandons, thread.attempt = _earlier(draft, thread.attempt), []
        for parent in draft.parents:
            thread.loose.pop(parent, None)
        thread.loose[draft.id], thread.last = draft.act, draft.id

    def _message(self, draft: Draft, thread: _Thread) -> None:
        turns = self._turns[draft.turns]
        if draft.act is Act.PROMPT:
            _depend(draft, self._sender(turns[0]) if draft.thread else 0, "errand")
            thread.task, thread.failure, thread.loose = draft.id, 0, {}
        elif draft.act is Act.RECEIVE:
            for call in (call for turn in turns for call in turn.answers):
                _depend(draft, self._asked.get(call), "awaited")
                if helper := self._helpers.get(call):
                    _depend(draft, self._threads[helper].last, "report")
        elif draft.act is Act.BRIEF:
            _depend(draft, thread.failure, "failure")
        else:
            _depend_on_all(draft, thread.loose, "gathered")
        if draft.act in (Act.PROMPT, Act.BRIEF):
            for path in paths_in(turns[-1].text):
                (thread.found if draft.act is Act.PROMPT else thread.seen).note(path, draft.id)

    def _writer(self, path: str) -> int:
        return (self._edits.latest(path) or (0,))[-1]

    def _sender(self, prompt: Turn) -> int:
        """The errand whose words the sub-agent was given, or else the last."""
        sent = [call for call, words in self._errands if words and words in prompt.text]
        unclaimed = [call for call in sent or (call for call, _ in self._errands) if call not in self._helpers]
        if not (calls := unclaimed[:1] if sent else unclaimed[-1:]):
            return 0
        self._helpers[calls[0]] = prompt.thread
        return self._asked[calls[0]]

    def _deed(self, draft: Draft, deed: Deed, thread: _Thread) -> None:
        output = deed.call.output or ""
        if deed.act is Act.UNDO:
            self._undo(draft, deed, thread)
        elif deed.act is Act.EDIT or deed.written:
            self._edit(draft, deed, thread)
        if deed.act in CHECKS:
            self._check(draft, deed, thread)
        elif deed.act in LOOKS:
            self._look(draft, deed, thread)
        elif deed.act is Act.SETUP:
            _depend(draft, thread.failure, "failure")
            thread.setup = draft.id
        elif deed.act is Act.DELEGATE:
            self._errands.append((deed.call, _longest_text(deed.call)[:2000]))
            _depend_on_all(draft, [step for step, act in _latest(thread.loose) if act is not Act.DELEGATE], "gathered")
        elif deed.act is Act.DELIVER or deed.act is draft.act is Act.PLAN:
            _depend_on_all(draft, thread.loose, "gathered")
            if deed.act is Act.DELIVER:
                own = [step for step, edit in self._standing.items() if edit.thread == draft.thread]
                _depend_on_all(draft, own, "delivered")
                self._standing = {}
        elif deed.act is Act.REMOVE:
            for path in deed.removed:
                _depend(draft, self._writer(path), "written")
        if output and deed.act is not Act.EDIT:
            thread.outputs.append((draft.id, output))

    def _look(self, draft: Draft, deed: Deed, thread: _Thread) -> None:
        for path in deed.read:
            if thread.failure and thread.failing.latest(path):
                draft.mends = True
                _depend(draft, thread.failure, "failure")
            found, written = thread.found.latest(path) or 0, self._writer(path)
            _depend(draft, max(found, written), "found" if found > written else "written")
            thread.seen.note(path, draft.id)
        if deed.act is not Act.READ:
            term = deed.subject if len(deed.subject) > 3 else None
            source = term and next((n for n, text in reversed(thread.outputs) if term in text[:_SEARCHED]), 0)
            _depend(draft, source or 0, "term")
            draft.mends |= bool(source) and source == thread.failure
            for path in paths_in(deed.call.output or ""):
                thread.found.note(path, draft.id)
        if not draft.parents and thread.failure == thread.last:
            _depend(draft, thread.failure, "failure")
        elif not draft.parents and not deed.read and thread.loose.get(thread.last) in (Act.SETUP, Act.DELIVER):
            _depend(draft, thread.last, "inspected")

    def _edit(self, draft: Draft, deed: Deed, thread: _Thread) -> None:
        for path in (*deed.written, *deed.read):
            seen, written = thread.seen.latest(path) or 0, self._writer(path)
            _depend(draft, max(seen, written) or thread.found.latest(path), "read" if seen >= written else "written")
        if not draft.parents:  # A new file comes of what was learnt since the last edit.
            learnt = [step for step, act in _latest(thread.loose) if act in _INFORMING]
            _depend_on_all(draft, learnt, "gathered")
        is_code = not deed.written or not all(map(is_prose, deed.written))
        if thread.failure and is_code:
            draft.mends = True
            _depend(draft, thread.failure, "failure")
        if not deed.failed or deed.act is not Act.EDIT:
            for path in deed.written:
                self._edits.note(path, (*(self._edits.latest(path) or ())[-_MOST_UNDONE:], draft.id))
            self._standing[draft.id] = draft
            if deed.swap:
                if undone := self._swaps.pop((*deed.written, *deed.swap[::-1]), None):
                    draft.abandons = _earlier(draft, [*draft.abandons, undone])
                    _depend(draft, undone, "undone")
                self._swaps[*deed.written, *deed.swap] = draft.id
            if is_code:
                thread.attempt = [] if thread.is_checked else thread.attempt
                thread.attempt.append(draft.id)
                thread.is_checked = False

    def _undo(self, draft: Draft, deed: Deed, thread: _Thread) -> None:
        undone = list(self._standing) if not deed.written else []
        for path in deed.written:
            edits = [step for step in self._edits.latest(path) or () if step in self._standing]
            undone += edits if deed.subject.startswith("git ") else edits[-1:]  # An editor takes back only its last.
        for step in undone:
            self._standing.pop(step, None)
        draft.abandons = _earlier(draft, [*draft.abandons, *undone])
        thread.attempt = [step for step in thread.attempt if step in self._standing]
        _depend_on_all(draft, undone, "undone")
        _depend(draft, thread.failure, "failure")

    def _check(self, draft: Draft, deed: Deed, thread: _Thread) -> None:
        if not thread.is_checked:  # A suite checks an earlier request's edits too, and a script only those to itself.
            edits = [step for step in thread.attempt[-_MOST_GATHERED:] if deed.act is Act.TEST or step > thread.task]
            _depend_on_all(draft, edits, "checked")
        elif thread.failure == thread.last:
            _depend(draft, thread.failure, "failure")
        _depend(draft, thread.setup, "prepared")
        for path in deed.read:
            _depend(draft, self._writer(path), "written")
        if not draft.parents:
            _depend(draft, thread.runs.get(deed.subject), "rerun")
        if not draft.parents and thread.attempt:
            _depend(draft, thread.attempt[-1], "checked")
        thread.is_checked, thread.setup, thread.runs[deed.subject] = True, 0, draft.id
        if deed.failed and (not draft.moves[0].is_check or draft.failed):
            thread.failure, thread.failing = draft.id, Files[int]()
            for path in paths_in(deed.call.output or ""):
                thread.failing.note(path, draft.id)
        elif thread.failure and thread.failure != draft.id:
            failed = self._drafts[thread.failure - 1]
            if deed.act is Act.TEST or failed.act is not Act.TEST:
                thread.failure = 0


def _longest_text(call: Call) -> str:
    return max(map(as_text, call.named.values()), key=len, default="").strip()


def _latest(steps: dict[int, Act]) -> list[tuple[int, Act]]:
    return [item for item, _ in zip(reversed(steps.items()), range(_MOST_GATHERED), strict=False)][::-1]


def _earlier(draft: Draft, steps: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted(set(steps) - {draft.id}))


def _depend(draft: Draft, parent: int | None, why: str) -> None:
    if parent and parent < draft.id:
        draft.parents.setdefault(parent, why)


def _depend_on_all(draft: Draft, parents: list[int] | dict[int, Act], why: str) -> None:
    for parent, _ in zip(reversed(parents), range(_MOST_GATHERED), strict=False):
        _depend(draft, parent, why)

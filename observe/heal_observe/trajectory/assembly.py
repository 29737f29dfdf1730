"""Puts a session's events in order, masks them, and joins them into turns."""

from collections.abc import Iterable
from typing import Any, NamedTuple, cast

from heal_observe.trajectory.secrecy import Veil
from heal_observe.trajectory.turns import Call, Role, Trajectory, TrajectoryError, Turn, as_text

_RANKS = {"other": 0, "llm.request": 1, "llm.response": 2, "tool.call": 3, "tool.result": 4}
_HEALS_CHECKS = frozenset({"pytest", "pyright", "recall", "approval"})


class Record(NamedTuple):
    """What is needed of an event. sql/records.sql selects the same, in this order."""

    session: str
    time: int
    id: str
    name: str
    agent: str | None
    thread: str | None
    request: str | None
    step: str | None
    tool: str | None
    call: str | None
    error: str | None
    purpose: str | None
    outcome: str | None
    workspace: str | None
    opens: bool | None
    tokens_in: int | None
    tokens_out: int | None
    tokens_thought: int | None
    edits: str | None
    content: str | None
    """JSON, like `edits`: the event's messages, arguments or result."""


def assemble(records: list[Record], veil: Veil) -> Trajectory:
    """Of one session. `records` is emptied on the way, so that its text is not held twice."""
    first = records[0]
    workspace = next((record.workspace for record in records if record.workspace), "")
    has_content = any(record.content for record in records)
    _sort_latest_first(records)
    joiner = _Joiner(veil)
    while records:
        joiner.add(records.pop())
    if not joiner.turns:
        raise TrajectoryError(f"the session {first.session} has no messages")
    notes = (
        [] if has_content else ["The session was collected without content: only tools' names and tokens are known."]
    )
    return Trajectory(veil.text(first.session), first.agent or "unknown", joiner.turns, workspace, notes)


def _sort_latest_first(records: list[Record]) -> None:
    """Each errand of a sub-agent stays in one piece, at the time when it began."""
    began: dict[tuple[str, str | None], int] = {}
    for record in records:
        if record.thread:
            errand = record.thread, record.request
            began[errand] = min(began.get(errand, record.time), record.time)

    # One that was warmed up before the first prompt must not become the root.
    opening = min((record.time for record in records if not record.thread), default=0)

    def place(record: Record) -> tuple[object, ...]:
        start = max(began[record.thread, record.request], opening) if record.thread else record.time
        step = record.step or ""  # Within one instant, t2:s9 comes before t2:s10.
        request = record.request or ""
        rank = _RANKS.get(record.name, 0)
        return start, record.thread or "", record.time, len(request), request, len(step), step, rank, record.id

    records.sort(key=place, reverse=True)


class _Joiner:
    def __init__(self, veil: Veil) -> None:
        self.turns: list[Turn] = []
        self._veil = veil
        self._replies: dict[tuple[str | None, str | None], Turn] = {}
        self._waiting: dict[str | None, tuple[Call, Turn]] = {}
        self._answered: set[Turn] = set()

    def add(self, record: Record) -> None:
        content = self._veil.parse(record.content) if record.content else None
        match record.name:
            case "tool.call":
                self._call(record, content)
            case "tool.result":
                self._result(record, content)
            case "llm.response":
                self._response(record, content)
            case "llm.request" if record.agent == "heal":
                self._briefing(record, content)
            case "other" if record.opens or content:
                text = _said(content, "text")  # A run of heal without a task has only its command's name.
                self._begin(Role.USER, record).text = "heal " * (record.agent == "heal" and text.isalpha()) + text
            case "other" if record.outcome and self.turns:
                self.turns[-1].outcome = self.turns[-1].outcome or self._veil.text(record.outcome)
                self.turns[-1].events += (record.id,)
            case _:
                pass

    def _begin(self, role: Role, record: Record) -> Turn:
        self.turns.append(turn := Turn(role, thread=record.thread or "", events=(record.id,)))
        return turn

    def _reply(self, record: Record, is_response: bool = False) -> Turn:
        """A model call's first tool may be logged before its response is."""
        turn = self._replies.get((record.thread, record.step))
        is_over = turn in self._answered and (is_response or (not record.step and turn is not self.turns[-1]))
        if turn is None or is_over:
            turn = self._replies[record.thread, record.step] = self._begin(Role.ASSISTANT, record)
        else:
            turn.events += (record.id,)
        return turn

    def _response(self, record: Record, messages: Any) -> None:
        turn = self._reply(record, is_response=True)
        self._answered.add(turn)
        turn.text, turn.reasoning = _said(messages, "text"), _said(messages, "reasoning")
        turn.tokens_in, turn.tokens_out = record.tokens_in or 0, record.tokens_out or 0
        turn.tokens_thought = record.tokens_thought or 0

    def _briefing(self, record: Record, messages: Any) -> None:
        """heal logs each request whole. What is new in it is an iteration's opening, or a complaint about a reply."""
        said = list(_objects(messages))
        if not any(message.get("role") == "assistant" for message in said[:-1]):
            new = [message for message in said if message.get("role") == "user"]
        else:
            new = said[-1:] if self.turns and self.turns[-1].role is Role.ASSISTANT else []
        if text := _said(new, "text"):
            self._begin(Role.SYSTEM, record).text = text

    def _call(self, record: Record, arguments: Any) -> None:
        call = Call(self._veil.name(record.tool), arguments, purpose=self._veil.name(record.purpose))
        is_check = record.agent == "heal" and (record.purpose or record.tool in _HEALS_CHECKS)
        turn = self._begin(Role.CHECK, record) if is_check else self._reply(record)
        turn.calls += (call,)
        self._waiting[record.call] = call, turn

    def _result(self, record: Record, output: Any) -> None:
        call, turn = self._waiting.pop(record.call, None) or (Call(self._veil.name(record.tool), None), None)
        call.output, call.failed = as_text(output), bool(record.error)
        if record.edits:
            call.edited = tuple(as_text(edit.get("path")) for edit in _objects(self._veil.parse(record.edits)))
        if turn and turn.role is Role.CHECK:
            turn.events += (record.id,)
        else:
            turn = self._begin(Role.TOOL, record)
        turn.answers = (call,)


def _objects(value: Any) -> Iterable[dict[str, Any]]:
    """Events from elsewhere are stored as they came, in any shape."""
    items = cast("list[Any]", value) if isinstance(value, list) else []
    return [cast("dict[str, Any]", item) for item in items if isinstance(item, dict)]


def _said(messages: Any, kind: str) -> str:
    parts = (part for message in _objects(messages) for part in _objects(message.get("parts")))
    return "\n".join([as_text(part.get("content")) for part in parts if part.get("type") == kind])

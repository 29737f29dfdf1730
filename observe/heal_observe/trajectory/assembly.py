"""Masks a session's events, and joins them into turns."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple, cast

from heal_observe.trajectory.phrases import phrase
from heal_observe.trajectory.secrecy import Veil
from heal_observe.trajectory.turns import Call, Role, Trajectory, Turn, as_text

_HEALS_CHECKS = frozenset({"pytest", "pyright", "recall", "approval"})


class Record(NamedTuple):
    """What is needed of an event. sql/records.sql selects the same, in this order."""

    session: str
    id: str
    name: str
    agent: str | None
    thread: str
    step: str | None
    tool: str | None
    call: str | None
    failed: bool
    purpose: str | None
    outcome: str | None
    opens: bool | None
    tokens_in: int | None
    tokens_out: int | None
    tokens_thought: int | None
    edits: str | None
    content: bytes | None
    """JSON, like `edits`: the event's messages, arguments or result."""


def assemble(records: Iterable[Record], veil: Veil) -> Trajectory | None:
    """Of one session's records, in order. None if they hold no message."""
    joiner, record, has_content = _Joiner(veil), None, False
    for record in records:
        joiner.add(record)
        has_content = has_content or record.content is not None
    if not record or not joiner.turns:
        return None
    notes = [] if has_content else [phrase("note.no_content")]
    return Trajectory(veil.text(record.session), veil.text(record.agent) or "unknown", joiner.turns, notes)


class _Joiner:
    def __init__(self, veil: Veil) -> None:
        self.turns: list[Turn] = []
        self._veil = veil
        self._replies: dict[tuple[str, str | None], Turn] = {}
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
                text = _said(content)[0]  # A run of heal without a task has only its command's name.
                self._begin(Role.USER, record).text = "heal " * (record.agent == "heal" and text.isalpha()) + text
            case "other" if record.outcome and self.turns:
                self.turns[-1].outcome = self.turns[-1].outcome or self._veil.text(record.outcome)
                self.turns[-1].events += (record.id,)
            case _:
                pass

    def _begin(self, role: Role, record: Record) -> Turn:
        self.turns.append(turn := Turn(role, thread=record.thread, events=(record.id,)))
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
        turn.text, turn.reasoning = _said(messages)
        turn.tokens_in, turn.tokens_out = record.tokens_in or 0, record.tokens_out or 0
        turn.tokens_thought = record.tokens_thought or 0

    def _briefing(self, record: Record, messages: Any) -> None:
        """heal logs each request whole. What is new in it is an iteration's opening, or a complaint about a reply."""
        said = list(_objects(messages))
        if not any(message.get("role") == "assistant" for message in said[:-1]):
            new = [message for message in said if message.get("role") == "user"]
        else:
            new = said[-1:] if self.turns and self.turns[-1].role is Role.ASSISTANT else []
        if text := _said(new)[0]:
            self._begin(Role.SYSTEM, record).text = text

    def _call(self, record: Record, arguments: Any) -> None:
        call = Call(self._veil.name(record.tool), arguments, purpose=self._veil.name(record.purpose))
        is_check = record.agent == "heal" and (record.purpose or record.tool in _HEALS_CHECKS)
        turn = self._begin(Role.CHECK, record) if is_check else self._reply(record)
        turn.calls += (call,)
        self._waiting[record.call] = call, turn

    def _result(self, record: Record, output: Any) -> None:
        call, turn = self._waiting.pop(record.call, None) or (Call(self._veil.name(record.tool), None), None)
        call.output, call.failed = as_text(output), record.failed
        if record.edits:
            call.edited = tuple(as_text(edit.get("path")) for edit in _objects(self._veil.parse(record.edits.encode())))
        if turn and turn.role is Role.CHECK:
            turn.events += (record.id,)
        else:
            turn = self._begin(Role.TOOL, record)
        turn.answers = (call,)


def _objects(value: Any) -> Iterable[dict[str, Any]]:
    """Events from elsewhere are stored as they came, in any shape."""
    items = cast("list[Any]", value) if isinstance(value, list) else []
    return [cast("dict[str, Any]", item) for item in items if isinstance(item, dict)]


def _said(messages: Any) -> tuple[str, str]:
    """The text, and the reasoning."""
    said: dict[str, list[str]] = {"text": [], "reasoning": []}
    with suppress(TypeError, KeyError, AttributeError):
        for message in messages or ():
            for part in message["parts"]:
                if (kind := part.get("type")) in said:
                    said[kind].append(as_text(part.get("content")))
    return "\n".join(said["text"]), "\n".join(said["reasoning"])

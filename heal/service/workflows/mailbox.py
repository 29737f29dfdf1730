"""A thread's messages and answers, and the pure decisions about them. It is carried whole into each new history."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from heal.service.messages import Answer, Intent, Message, Thread
from heal.service.workflows.records import Arrival, Ending, Order, Saying, digest, name_of

MOST_SEEN = 5000
MOST_SAID = 20
MOST_NAMED = 200
MOST_WAITING_BYTES = 800_000


@dataclass
class Mailbox:
    thread: Thread
    run_id: str = ""
    seen: list[str] = field(default_factory=list[str])
    waiting: list[Message] = field(default_factory=list[Message])
    """During a turn, the first is its own."""
    unsaid: list[Saying] = field(default_factory=list[Saying])
    said: list[Saying] = field(default_factory=list[Saying])
    reply_to: dict[str, str] = field(default_factory=dict[str, str])
    repository: str | None = None
    branch: str | None = None
    pull: int | None = None
    answers: int = 0
    turns: int = 0
    attempts: int = 0
    previous: int = 0
    """The last turn that left a snapshot."""
    settled: int = 0
    """The last turn that left no request undone. Cancelling goes back to it."""
    awaits_approval: bool = False
    warm_queue: str | None = None

    def receive(self, arrival: Arrival) -> None:
        message = arrival.message
        if (name := digest(message.id)) in self.seen:
            return
        self.seen, self.reply_to = [*self.seen[-MOST_SEEN:], name], message.reply_to
        repository = message.repository or self.repository or arrival.home_repository
        if refusal := self._refusal(message, repository, arrival.most_waiting):
            self._refuse(message, refusal)
            return
        self.repository, self.branch, self.pull = repository, message.branch or self.branch, message.pull or self.pull
        self.waiting.append(replace(message, repository=repository, branch=self.branch, pull=self.pull))

    @property
    def is_cancelled(self) -> bool:
        return any(message.intent is Intent.CANCEL for message in self.waiting)

    def cancel(self) -> None:
        last = max(place for place, message in enumerate(self.waiting) if message.intent is Intent.CANCEL)
        dropped, self.waiting = self.waiting[: last + 1], self.waiting[last + 1 :]
        had_work = self.previous != self.settled or any(message.intent is not Intent.CANCEL for message in dropped)
        self.previous, self.awaits_approval = self.settled, False
        summary = "Cancelled. Whatever was already pushed stays." if had_work else "Nothing was under way."
        self._say(Ending("cancelled", summary), [message.id for message in dropped])

    def order(self) -> Order:
        return Order(self.waiting[0], self.run_id, self.turns, self.attempts, self.previous)

    def for_the_model(self) -> dict[str, str]:
        """The messages that may join the turn under way. Any that needs a turn of its own holds back the rest."""
        first, *later = self.waiting
        joining = itertools.takewhile(lambda m: m.intent is Intent.WORK and m.text and m.branch == first.branch, later)
        return {message.id: message.text for message in joining}

    def close_turn(self, ending: Ending) -> None:
        answered = [message.id for message in self.waiting if message.id in ending.answers]
        self.waiting = [message for message in self.waiting if message.id not in answered]
        self.warm_queue = ending.warm_queue
        if ending.has_snapshot:
            self.previous, self.awaits_approval = self.turns, ending.status == "plan"
            self.settled = self.turns if ending.status in ("healed", "green") else self.settled
        self._say(ending, answered)

    def _refusal(self, message: Message, repository: str | None, most_waiting: int) -> str | None:
        size = sum(len(json.dumps(each.text)) for each in (*self.waiting, message))
        is_full = len(self.waiting) > most_waiting or size > MOST_WAITING_BYTES
        if message.intent is Intent.CANCEL:
            return "This thread is being cancelled already." if is_full and self.is_cancelled else None
        if is_full:
            return "Too much is waiting in this thread. Send it again once heal has answered."
        if message.intent is Intent.APPROVE and (self.waiting or not self.awaits_approval):
            return "No plan awaits approval."
        if not repository:
            return "Name the repository to work on, as owner/name."
        if self.repository not in (None, repository) and (self.previous or self.waiting):
            return f"This thread is about {self.repository}. Start another for {repository}."
        return None

    def _refuse(self, message: Message, why: str) -> None:
        """A flood gets one answer. The first of `unsaid` may be on its way already."""
        for place, saying in enumerate(self.unsaid[1:], 1):
            if saying.answer.summary == why:
                answer = replace(saying.answer, to=(*saying.answer.to[-MOST_NAMED:], message.id))
                self.unsaid[place] = replace(saying, answer=answer)
                self.said = [self.unsaid[place] if each.answer.id == answer.id else each for each in self.said]
                return
        self._say(Ending("refused", why), [message.id])

    def _say(self, ending: Ending, to: Sequence[str]) -> None:
        self.answers += 1
        name = f"{self.run_id}-{name_of(self.thread)[6:]}-{self.answers}"
        answer = Answer(name, ending.status, ending.summary, pull_request=ending.pull_request, to=tuple(to))
        saying = Saying(self.thread, self.reply_to, answer, ending.report)
        self.unsaid.append(saying)
        self.said = [*self.said, saying][-MOST_SAID:]

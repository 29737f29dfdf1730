"""One iteration's exchanges with a model, kept from swelling: a stable opening, then steps that fold as they age."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from heal.agent.models.chat import Message
from heal.agent.tools import Answer
from heal_observe.trajectory.cutting import shorten
from heal_prompts import render

LONGEST_SAID = 4000
LONGEST_ARGUMENT = 1000
FOLDED_SAID = 300


@dataclass(frozen=True)
class Step:
    """A reply that was not the last, and what came of it: tools' answers, or a complaint."""

    said: str
    answers: Sequence[Answer] = ()
    complaint: str = ""

    @property
    def size(self) -> int:
        return min(len(self.said), LONGEST_SAID) + len(self.complaint) + sum(len(a.text) for a in self.answers)


@dataclass
class Conversation:
    clip: Callable[[str, int], str] = shorten
    steps: list[Step] = field(default_factory=list[Step])
    folded: int = 0
    """How many of the oldest steps are only summarised."""

    def messages(self, characters: int) -> list[Message]:
        """What follows the opening. If the newest step alone takes more than `characters`, it is cut too."""
        # Folding many steps at once, and seldom, keeps the provider's cache good in between.
        if sum(step.size for step in self.steps[self.folded :]) > characters:
            self.folded = len(self.steps) - 1
        old, recent = self.steps[: self.folded], self.steps[self.folded :]
        summary = [Message("user", render("folded", steps=old, clip=self.clip, limit=FOLDED_SAID))] if old else []
        messages = [*summary, *(message for step in recent for message in self._whole(step, characters))]
        return [*messages[:-1], replace(messages[-1], cache=True)] if messages else []

    def _whole(self, step: Step, characters: int) -> list[Message]:
        said = self.clip(step.said, min(LONGEST_SAID, characters))
        if not step.answers:
            return [Message("assistant", said or "..."), Message("user", self.clip(step.complaint, characters))]
        share = characters // len(step.answers) if step.size > characters else characters
        answers = [replace(answer, text=self.clip(answer.text, share)) for answer in step.answers]
        after = [Message("user", step.complaint)] if step.complaint else []
        if answers[0].request.call_id is None:
            return [
                Message("assistant", said),
                Message("user", render("answers", answers=answers, clip=self.clip)),
                *after,
            ]
        requests = (
            replace(answer.request, input=self.clip(answer.request.input, LONGEST_ARGUMENT)) for answer in answers
        )
        results = (Message("tool", answer.text, tool_call_id=answer.request.call_id) for answer in answers)
        return [Message("assistant", said, [request.as_call() for request in requests]), *results, *after]

"""A change to one run of lines, whichever way the model wrote it."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum


class Step(StrEnum):
    KEEP = " "
    REMOVE = "-"
    ADD = "+"


@dataclass(frozen=True)
class Change:
    steps: Sequence[tuple[Step, str]]

    @classmethod
    def between(cls, old: Sequence[str], new: Sequence[str]) -> "Change":
        """Lines that both sides share are kept, so that the file's own bytes for them stay."""
        steps: list[tuple[Step, str]] = []
        for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            steps += [(Step.KEEP if kind == "equal" else Step.REMOVE, line) for line in old[old_start:old_end]]
            if kind != "equal":
                steps += [(Step.ADD, line) for line in new[new_start:new_end]]
        return cls(steps)

    @property
    def old(self) -> list[str]:
        return [line for step, line in self.steps if step is not Step.ADD]

    @property
    def new(self) -> list[str]:
        return [line for step, line in self.steps if step is not Step.REMOVE]

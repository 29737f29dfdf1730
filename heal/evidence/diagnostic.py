"""The one shape for everything that is wrong, whoever noticed it."""

from collections.abc import Sized
from dataclasses import dataclass
from enum import StrEnum

from heal_observe.trajectory.cutting import shorten as shorten
from heal_sandbox.results import Failure


class Source(StrEnum):
    PYTEST = "pytest"
    PYRIGHT = "pyright"
    SPAN = "span"
    EDIT = "edit"
    VERDICT = "verdict"


@dataclass(frozen=True)
class Diagnostic:
    source: Source
    code: str
    """The kind of problem: an exception's class, a pyright rule, or a verdict check."""
    message: str
    path: str | None = None
    line: int | None = None
    test: str | None = None
    detail: str = ""
    rule: int | None = None
    """The rule of the verdict that it breaks. Without one it is only a hint."""

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.path, self.line) if part)

    @property
    def summary(self) -> str:
        """One line."""
        first_line = self.message.strip().partition("\n")[0]
        return ": ".join(filter(None, [shorten(self.test or "", 200) or self.place, shorten(first_line, 300)]))


def from_failure(test: str, failure: Failure, rule: int | None = None) -> Diagnostic:
    path, line = (failure.frames[-1].path, failure.frames[-1].line) if failure.frames else (None, None)
    return Diagnostic(Source.PYTEST, failure.error, failure.message, path, line, test, failure.text, rule)


def count(things: Sized, noun: str) -> str:
    return f"{len(things)} {noun}{'s' * (len(things) != 1)}"

"""What a job shows in the CI's own pages: annotations on lines, and a log in which no quoted text is a command."""

import contextlib
import hashlib
import io
import re
import sys
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import TextIO

from heal.ci.outcome import Kind, Outcome
from heal.ci.wording import phrase
from heal.errors import HealError
from heal_observe.controls import printable

MOST_OF_A_LEVEL = 10
"""GitHub drops a step's further errors and warnings."""
MOST_FINDINGS = 200
_IN_MESSAGES, _IN_FIELDS = "%\n", "%\n:,"


@dataclass(frozen=True)
class _Annotation:
    is_error: bool
    title: str
    message: str
    path: str | None
    line: int


def workflow_commands(outcome: Outcome) -> Iterator[str]:
    """For GitHub's runner."""
    annotations = _annotations(outcome)
    for level, is_error in (("error", True), ("warning", False)):
        for each in [each for each in annotations if each.is_error is is_error][:MOST_OF_A_LEVEL]:
            fields = {"title": each.title} | ({"file": each.path, "line": str(each.line)} if each.path else {})
            listed = ",".join(f"{name}={_escaped(value, _IN_FIELDS)}" for name, value in fields.items())
            yield f"::{level} {listed}::{_escaped(each.message, _IN_MESSAGES)}"


def code_quality(outcome: Outcome) -> list[dict[str, object]]:
    """GitLab's form of annotations."""
    return [
        {
            "description": f"{each.title}: {each.message}",
            "check_name": "heal",
            "fingerprint": hashlib.sha256(ascii(each).encode()).hexdigest(),
            "severity": "major" if each.is_error else "minor",
            "location": {"path": each.path, "lines": {"begin": each.line}},
        }
        for each in _annotations(outcome)[:MOST_FINDINGS]
        if each.path
    ]


def defused(text: str) -> str:
    """Runners obey a line that starts with ::, and ##[ or the like anywhere in one."""
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", re.sub(r"##(?=\w*\[)", "## ", printable(text)))


@contextlib.contextmanager
def defused_log() -> Generator[None]:
    """Covers stderr, and an error that is printed later."""
    try:
        with contextlib.redirect_stderr(_Defusing(sys.stderr)):
            yield
    except HealError as error:
        raise HealError(defused(str(error))) from None


class _Defusing(io.TextIOBase):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(defused(text))
        self._stream.flush()
        return len(text)


def _annotations(outcome: Outcome) -> list[_Annotation]:
    """The first few hunks lead, so that many failing tests do not crowd them out."""
    hunks = [_Annotation(True, phrase("hunk"), hunk.diff, hunk.path, hunk.line) for hunk in outcome.breaking[:3]]
    return hunks + [
        _Annotation(each.kind is Kind.BROKEN, phrase(each.kind), f"{each.test}: {each.message}", each.path, each.line)
        for each in outcome.tests
    ]


def _escaped(text: str, special: str) -> str:
    return defused(text).translate({ord(character): f"%{ord(character):02X}" for character in special})

"""Cuts long text to its telling parts, for the loop's prompts and for compressed transcripts alike."""

import itertools
from collections.abc import Iterable, Sequence


def shorten(text: str, limit: int) -> str:
    """Keeps the head and the tail."""
    return text if len(text) <= limit else f"{text[: limit // 2]}...{text[len(text) - (limit + 1) // 2 :]}"


def head_and_tail(
    text: str, head_room: int, tail_room: int, longest_line: int
) -> tuple[Sequence[str], range, Sequence[str]]:
    """The whole lines that fit at each end, and between them the numbers of those left out."""
    lines = text.split("\n")

    def fitting(some: Iterable[str], room: int) -> list[str]:
        short, sized = itertools.tee(shorten(line, longest_line) for line in some)
        sizes = itertools.accumulate(len(line) + 1 for line in sized)
        return [line for _, line in zip(itertools.takewhile(room.__ge__, sizes), short, strict=False)]

    head = fitting(lines, head_room)
    tail = fitting(reversed(lines[len(head) :]), tail_room)[::-1]
    return head, range(len(head) + 1, len(lines) - len(tail) + 1), tail

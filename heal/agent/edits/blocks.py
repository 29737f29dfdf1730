"""SEARCH/REPLACE blocks: reading one from a reply, and applying it to a file."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from heal.agent.edits.change import Change
from heal.agent.edits.error import EditError
from heal.agent.edits.matching import find_places, miss, only_place
from heal.agent.edits.source import Source

OPENING = re.compile(r"(\s*)(<{5,9}) *SEARCH>?\s*")
CLOSING = re.compile(r"\s*>{5,9} *REPLACE[\s`]*")
_DIVIDER = re.compile(r"\s*={5,9}\s*")


@dataclass(frozen=True)
class Block:
    body: Sequence[str]
    dividers: Sequence[int]
    """The lines that could divide SEARCH from REPLACE. Text may hold such lines too, so the file decides."""

    @property
    def creates(self) -> bool:
        return not "".join(self.body[: self.dividers[0]]).strip()


def read_block(lines: Sequence[str], start: int) -> tuple[Block, int] | None:
    """The block that opens at `start` and the index after it, or None if it lacks a marker."""
    opening = OPENING.fullmatch(lines[start])
    if not opening:
        return None
    indent, width = opening[1], len(opening[2])
    body: list[str] = []
    dividers: list[int] = []
    depth = 0  # A block may quote whole blocks.
    for at in range(start + 1, len(lines)):
        line = lines[at].removesuffix("\r")
        depth += bool(OPENING.fullmatch(line)) - bool(CLOSING.fullmatch(line))
        if depth < 0:
            exact = [index for index in dividers if body[index].rstrip() == indent + "=" * width]
            if all(line.startswith(indent) for line in body if line.strip()):
                body = [line.removeprefix(indent) for line in body]
            return (Block(body, exact or dividers), at + 1) if dividers else None
        if depth == 0 and _DIVIDER.fullmatch(line):
            dividers.append(len(body))
        body.append(line)
    return None


def apply_block(block: Block, source: Source, restore: Callable[[Sequence[str]], list[str]]) -> None:
    def split(divider: int) -> Change:
        return Change.between(restore(block.body[:divider]), restore(block.body[divider + 1 :]))

    if block.creates and not source.text.strip():
        source.apply(Change.between(source.lines, split(block.dividers[0]).new), 0)
        return
    # The longest SEARCH that is in the file wins.
    missed = None
    for divider in reversed(block.dividers):
        change = split(divider)
        places = find_places(source, change)
        ends = [place.start + len(place.change.old) for place in places]
        if missed and any(block.body[divider].strip() in source.lines[end : end + 1] for end in ends):
            break  # This divider is the file's own, so the longer SEARCH was meant, and it missed.
        if places:
            place = only_place(source, change, places)
            source.apply(place.change, place.start)
            return
        missed = change
    if missed is None or not "".join(missed.old).strip():
        raise EditError("exists", source.path)
    raise miss(source, missed)

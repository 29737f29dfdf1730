"""Splits a reply into prose and edits, in one pass, so that what an edit holds is never taken for markup."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from heal.agent.edits.blocks import CLOSING, Block, read_block
from heal.agent.edits.diffs import Diff, read_diff, starts_diff

FENCE = re.compile(r"\s*(`{3,}|~{3,})([^`]*)")
_MARKER = re.compile(r"\s*<{5,9} *(SEARCH\b.*|S?E?A?R?C?\s*)")
# After a quote or a backtick, the tag is being talked about.
_THINK = re.compile(r"(?<![`'\"])<(/?)think(?:ing)?>")
_THINK_END = re.compile(r"</think(?:ing)?>")


@dataclass(frozen=True)
class Written:
    lead: Sequence[str]
    """The prose since the edit before, where the file's name is."""
    edit: Block | Diff | None
    """None if it is cut off or lacks a marker."""


def scan(reply: str) -> tuple[list[Written], list[str]]:
    """The edits, and the prose after the last one."""
    # A CR on some lines only belongs to a diff of a CRLF file.
    lines = reply.split("\r\n" if reply.count("\r\n") == reply.count("\n") else "\n")
    if not lines[-1]:
        lines.pop()
    edits: list[Written] = []
    prose: list[str] = []
    fence = ""
    at = 0
    while at < len(lines):
        line = lines[at]
        if starts_diff(lines, at):
            read = read_diff(lines, at, fence)
        elif _MARKER.fullmatch(line) or CLOSING.fullmatch(line):
            read = read_block(lines, at)
        elif (tag := _THINK.search(line)) and (not fence or not line[: tag.start()].strip()):
            if tag[1]:  # The chat template opened the section, so all that came before was thought.
                edits, prose, fence, lines[at] = [], [], "", line[tag.end() :]
            else:
                prose.append(line[: tag.start()])
                at = _skip_thought(lines, at, tag.end())
            continue
        else:
            if mark := FENCE.fullmatch(line):
                fence = "" if fence and mark[1].startswith(fence) and not mark[2].strip() else fence or mark[1]
            prose.append(line)
            at += 1
            continue
        edit, at = read or (None, at + 1)
        edits.append(Written(prose, edit))
        prose = []
    return edits, prose


def _skip_thought(lines: list[str], start: int, column: int) -> int:
    """The index of the line where the section ends. That line is cut down to what follows the tag."""
    for at in range(start, len(lines)):
        if end := _THINK_END.search(lines[at], column if at == start else 0):
            lines[at] = lines[at][end.end() :]
            return at
    return len(lines)

"""Reads one file's part of a unified diff: its headers, then its hunks."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from heal.agent.edits.hunks import NUMBERED, Hunk, read_hunk

_HEADER = re.compile(
    r"(diff --git|index|(?:old|new|new file|deleted file) mode|(?:dis)?similarity index|(?:rename|copy) (?:from|to)"
    r"|Binary files|GIT binary|---|\+\+\+) (.*)"
)
_GIT_NAMES = re.compile(r'("(?:\\.|[^"])*"|.*?) ("(?:\\.|[^"])*"|b/.*|\S+)')
_NOTHING = "/dev/null"


@dataclass(frozen=True)
class Diff:
    hunks: Sequence[Hunk]
    old_name: str | None = ""
    """None for a file that the diff creates. Both names are empty if the hunks came without a header."""
    new_name: str | None = ""
    """None for a file that the diff deletes."""
    moves: bool = False
    copies: bool = False
    unsupported: bool = False
    """It changes binary content, a link, or nothing but a mode."""


def starts_diff(lines: Sequence[str], at: int) -> bool:
    line = lines[at].lstrip()
    paired = line.startswith("--- ") and at + 1 < len(lines) and lines[at + 1].lstrip().startswith("+++ ")
    return paired or line.startswith("diff --git ") or bool(NUMBERED.match(line))


def read_diff(lines: Sequence[str], start: int, fence: str) -> tuple[Diff, int] | None:
    """The diff that begins at `start` and the index after it, or None if it is cut off or broken."""
    if indent := lines[start][: -len(lines[start].lstrip())]:
        lines = [line.removeprefix(indent) for line in lines]
    headers: dict[str, str] = {}
    at = start
    while at < len(lines) and (header := _HEADER.fullmatch(lines[at].rstrip())):
        if header[1] in headers or "+++" in headers:
            break
        headers[header[1]] = header[2]
        at += 1
    hunks: list[Hunk] = []
    while (following := _past_blanks(lines, at)) < len(lines) and lines[following].startswith("@@"):
        if not (read := read_hunk(lines, following, fence)):
            return None
        hunks.append(read[0])
        at = read[1]
    old, new = _names(headers)
    moves, copies = "rename to" in headers, "copy to" in headers
    special = any(
        value.endswith(("120000", "160000")) for key, value in headers.items() if key.endswith(("mode", "index"))
    )
    unsupported = special or "Binary files" in headers or "GIT binary" in headers
    if not hunks and not (moves or copies or new is None or (old is None and "+++" not in headers)):
        if not unsupported and "new mode" not in headers:
            return None
        unsupported = True
    return Diff(hunks, old, new, moves, copies, unsupported), at


def _past_blanks(lines: Sequence[str], at: int) -> int:
    return next((index for index in range(at, len(lines)) if lines[index].strip()), len(lines))


def _names(headers: dict[str, str]) -> tuple[str | None, str | None]:
    for verb in ("rename", "copy"):
        if f"{verb} from" in headers and f"{verb} to" in headers:
            return _unquoted(headers[f"{verb} from"]), _unquoted(headers[f"{verb} to"])
    in_git = _GIT_NAMES.fullmatch(headers.get("diff --git", ""))
    old = _unquoted(headers.get("---", in_git[1] if in_git else ""))
    new = _unquoted(headers.get("+++", in_git[2] if in_git else ""))
    old = None if old == _NOTHING or "new file mode" in headers else old
    new = None if new == _NOTHING or "deleted file mode" in headers else new
    if (old is None or old.startswith("a/")) and (new is None or new.startswith("b/")):
        return old and old[2:], new and new[2:]
    if old and new and old[1:2] == "/" and old != new and old[1:] == new[1:]:
        return old[2:], new[2:]  # git's other prefixes, such as i/ and w/
    return old, new


def _unquoted(field: str) -> str:
    """A tab starts a timestamp. git writes an unusual name as a C string of UTF-8 bytes."""
    name = field.partition("\t")[0].strip()
    if len(name) < 2 or not name[0] == name[-1] == '"':
        return name

    def unescape(escape: re.Match[bytes]) -> bytes:
        if escape[1]:
            return bytes([int(escape[1], 8)])
        return {b"t": b"\t", b"n": b"\n", b"r": b"\r"}.get(escape[2], escape[2])

    return os.fsdecode(re.sub(rb"\\(?:([0-3][0-7]{2})|(.))", unescape, name[1:-1].encode(errors="replace")))

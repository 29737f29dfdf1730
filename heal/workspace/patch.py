"""A patch: whole files before and after, and the exact git diff between them."""

import base64
import difflib
import functools
import hashlib
import io
import os
import re
import stat
import string
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

_CONTEXT = 3


@dataclass(frozen=True)
class File:
    content: bytes
    mode: int

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def git_mode(self) -> bytes:
        return b"120000" if self.is_link else b"100755" if self.mode & stat.S_IXUSR else b"100644"

    @property
    def git_hash(self) -> str:
        return hashlib.sha1(b"blob %d\0%b" % (len(self.content), self.content)).hexdigest()

    @property
    def stamp(self) -> str:
        return f"{self.mode:o} {self.git_hash}"


@dataclass(frozen=True)
class Change:
    path: str
    before: File | None
    after: File | None

    @functools.cached_property
    def _matcher(self) -> "difflib.SequenceMatcher[bytes]":
        return difflib.SequenceMatcher(None, _lines(self.before), _lines(self.after))

    @functools.cached_property
    def new_lines(self) -> list[int]:
        """The numbers of the lines that were added or replaced."""
        edits = (edit for edit in self._matcher.get_opcodes() if edit[0] != "equal")
        return [number + 1 for *_, first, last in edits for number in range(first, last)]

    @property
    def hashes(self) -> tuple[str | None, str | None]:
        return self.before and self.before.stamp, self.after and self.after.stamp

    @property
    def first_line(self) -> int:
        """Where the file first differs."""
        return next((first + 1 for tag, _, _, first, _ in self._matcher.get_opcodes() if tag != "equal"), 1)

    @property
    def only_adds(self) -> bool:
        return all(tag in ("equal", "insert") for tag, *_ in self._matcher.get_opcodes())

    def diff(self) -> Iterator[bytes]:
        before, after = self.before, self.after
        if before and after and before.is_link != after.is_link:  # to git, these are two changes
            yield from (*Change(self.path, before, None).diff(), *Change(self.path, None, after).diff())
            return
        old_name, new_name = _quoted(f"a/{self.path}"), _quoted(f"b/{self.path}")
        yield b"diff --git %b %b\n" % (old_name, new_name)
        if before and after and before.git_mode != after.git_mode:
            yield b"old mode %b\nnew mode %b\n" % (before.git_mode, after.git_mode)
        elif after and not before:
            yield b"new file mode %b\n" % after.git_mode
        elif before and not after:
            yield b"deleted file mode %b\n" % before.git_mode
        old, new = _lines(before), _lines(after)
        if any(file and b"\0" in file.content for file in (before, after)):
            yield from _binary(before, after)
        elif old != new:
            tab = b"\t" * (b" " in old_name and not old_name.startswith(b'"'))
            yield b"--- %b\n" % (old_name + tab if before else b"/dev/null")
            yield b"+++ %b\n" % (new_name + tab if after else b"/dev/null")
            for line in list(difflib.diff_bytes(difflib.unified_diff, old, new, n=_CONTEXT))[2:]:
                yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


@dataclass(frozen=True)
class Patch:
    changes: tuple[Change, ...]

    @functools.cached_property
    def diff(self) -> bytes:
        return b"".join(line for change in self.changes for line in change.diff())

    @property
    def text(self) -> str:
        """For reading only."""
        return self.diff.decode(errors="replace").replace("\r\n", "\n")


def _lines(file: File | None) -> list[bytes]:
    return io.BytesIO(file.content).readlines() if file else []


def _quoted(name: str) -> bytes:
    escaped = re.sub(rb'["\\\x00-\x1f]', lambda found: b"\\%03o" % found[0][0], os.fsencode(name))
    return b'"%b"' % escaped if b"\\" in escaped else escaped


def _binary(before: File | None, after: File | None) -> Iterator[bytes]:
    hashes = (file.git_hash if file else "0" * 40 for file in (before, after))
    yield "index {}..{}\nGIT binary patch\n".format(*hashes).encode()
    for content in (file.content if file else b"" for file in (after, before)):
        packed = zlib.compress(content)
        yield b"literal %d\n" % len(content)
        for row in (packed[start : start + 52] for start in range(0, len(packed), 52)):
            length = (string.ascii_uppercase + string.ascii_lowercase)[len(row) - 1]
            yield length.encode() + base64.b85encode(row, pad=True) + b"\n"
        yield b"\n"

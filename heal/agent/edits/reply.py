"""Turns a reply into the new bytes of the files that it edits: all of them, or an error. It writes nothing."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from heal.agent.edits.blocks import Block, apply_block
from heal.agent.edits.diffs import Diff
from heal.agent.edits.error import EditError
from heal.agent.edits.hunks import apply_hunks
from heal.agent.edits.naming import is_name, name_in
from heal.agent.edits.scanning import FENCE, Written, scan
from heal.agent.edits.source import Source, encoding_of

__all__ = ["EditError", "edited_files", "has_edit", "reasoning"]


def edited_files(
    reply: str,
    read: Callable[[str], bytes | None],
    restore: Callable[[str, str], str],
    resolve: Callable[[str], str] = str,
) -> dict[str, bytes | None]:
    """The new bytes of each file that the reply touches, or None for one that it deletes. Raises `EditError`.

    `resolve(name)` gives the project-relative path, or raises ValueError if it is forbidden. `read(path)` gives the
    current bytes, or None. `restore(text, file_text)` puts masked secrets back, or raises ValueError.
    """
    edits, _ = scan(reply)
    draft = _Draft(read, restore, resolve)
    for written in edits:
        draft.apply(written)
    return draft.files


def has_edit(reply: str) -> bool:
    """True even if the edit is cut off or cannot be applied."""
    return bool(scan(reply)[0])


def reasoning(reply: str) -> str:
    """The prose, without thoughts, edits, or the names and fences around the edits."""
    edits, rest = scan(reply)
    prose = [line for written in edits for line in (*written.lead, None)] + rest  # None stands for an edit.
    if any(written.edit is None for written in edits):
        prose = [*edits[0].lead, None]  # The remains of a broken edit cannot be told from prose.
    kept: list[str] = []
    fenced = emptied = False
    for line in prose:
        if line is None:
            while kept and (not kept[-1].strip() or is_name(kept[-1]) or (fenced and FENCE.fullmatch(kept[-1]))):
                if FENCE.fullmatch(kept.pop()):
                    fenced, emptied = False, True
            kept.append("")
        elif emptied and FENCE.fullmatch(line):
            emptied = False
        else:
            fenced ^= bool(FENCE.fullmatch(line))
            kept.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip()


class _Draft:
    """The project as the edits so far have left it."""

    def __init__(
        self, read: Callable[[str], bytes | None], restore: Callable[[str, str], str], resolve: Callable[[str], str]
    ) -> None:
        self.files: dict[str, bytes | None] = {}
        self._read, self._restore, self._resolve = read, restore, resolve
        self._last_name = ""

    def apply(self, written: Written) -> None:
        match written.edit:
            case None:
                raise EditError("incomplete", name_in(written.lead, self._exists, creates=False) or "")
            case Block() as block:
                path = self._path(self._name(written.lead, block.creates))
                if block.creates and self._content(path) is None:
                    source = Source(path, b"", encoding_of(path, "\n".join(block.body[1:3]).encode(errors="replace")))
                else:
                    source = Source(path, self._existing(path))
                apply_block(block, source, partial(self._restored, path, source.text))
                self.files[path] = bytes(source)
            case Diff() as diff:
                self._apply_diff(diff, diff.new_name or diff.old_name or self._name(written.lead, creates=False))

    def _apply_diff(self, diff: Diff, name: str) -> None:
        path = origin = self._path(name)
        self._last_name = name
        if diff.unsupported:
            raise EditError("binary", path)
        # Without git's headers, two names mean a move only if the new one is free: the old may be `name.orig`.
        if diff.old_name and (diff.moves or diff.copies or self._content(path) is None):
            origin = self._path(diff.old_name)
        if (diff.old_name is None or origin != path) and self._content(path):
            raise EditError("exists", path)
        fills = bool(diff.hunks) and not any(hunk.change.old for hunk in diff.hunks) and origin == path
        source = Source(
            path, (self._content(path) or b"") if diff.old_name is None or fills else self._existing(origin)
        )
        apply_hunks(diff.hunks, source, partial(self._restored, path, source.text))
        if diff.new_name is None and diff.hunks and source.lines:
            raise EditError("partial_deletion", path)
        if origin != path and not diff.copies:
            self.files[origin] = None
        self.files[path] = None if diff.new_name is None else bytes(source)

    def _name(self, lead: Sequence[str], creates: bool) -> str:
        self._last_name = name_in(lead, self._exists, creates) or self._last_name
        if not self._last_name:
            raise EditError("unnamed")
        return self._last_name

    def _path(self, name: str) -> str:
        try:
            return self._resolve(name)
        except (ValueError, OSError) as error:
            raise EditError("forbidden", name, reason=str(error).rstrip(".")) from None

    def _content(self, path: str) -> bytes | None:
        try:
            return self.files[path] if path in self.files else self._read(path)
        except (ValueError, OSError) as error:
            raise EditError("forbidden", path, reason=getattr(error, "strerror", error)) from None

    def _existing(self, path: str) -> bytes:
        if (content := self._content(path)) is None:
            raise EditError("no_file", path)
        return content

    def _exists(self, name: str) -> bool:
        with suppress(EditError):
            return self._content(self._path(name)) is not None
        return False

    def _restored(self, path: str, file_text: str, lines: Sequence[str]) -> list[str]:
        try:
            return self._restore("\n".join(lines), file_text).split("\n") if lines else []
        except ValueError as error:
            raise EditError("placeholder", path, reason=str(error).rstrip(".")) from None

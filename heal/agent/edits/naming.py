"""Finds the name of an edit's file in the Markdown that leads up to it."""

import re
from collections.abc import Callable, Sequence

from heal.agent.edits.scanning import FENCE

_LEADING = re.compile(
    r"^(?:(?:#+|[-+>]|//|<!--|\d+[.)])\s+|[*`'\"\s]|(?:new )?(?:file ?name|file|path)\W{0,2}:)+", re.I
)
_TRAILING = re.compile(r"(?:[*`'\"\s:]|-->|\s\([\w ]*\)|:\d+(?:-\d+)?)$")
_WRAPPED = re.compile(r"\[(.+)\]\(.*\)|_{1,2}(.+\.[a-z]+)_{1,2}|<(?:file|path|code|b)>(.+)</\w+>")
_PATH = re.compile(r"[^\s`*'\"(),:=]*[./][^\s`*'\"(),:=]*\w")
_LONGEST_LINE = 1000


def bare_name(line: str) -> str:
    """The line without its Markdown. A fence gives the name in its info string, if it has one."""
    if len(line) > _LONGEST_LINE:
        return ""
    if fence := FENCE.fullmatch(line):
        return next(iter(_PATH.findall(fence[2])), "")
    name = _LEADING.sub("", line).replace("\\_", "_")
    while tail := _TRAILING.search(name):
        name = name[: tail.start()]
    wrapped = _WRAPPED.fullmatch(name)
    return bare_name(wrapped[wrapped.lastindex or 0]) if wrapped else name


def is_name(line: str) -> bool:
    return bool(_PATH.fullmatch(bare_name(line)))


def name_in(lead: Sequence[str], exists: Callable[[str], bool], creates: bool) -> str | None:
    """None if the lines name no file, as when the name was given once for several edits."""
    lines = [line for line in reversed(lead) if bare_name(line)]
    if not lines:
        return None
    nearest = bare_name(lines[0])
    if is_name(lines[0]) or exists(nearest):
        return nearest
    if creates and re.fullmatch(r"\w+|[\w.-]+/[\w ./-]+\.\w+", nearest) and not lines[0].rstrip().endswith(":"):
        return nearest  # Makefile, or a path with a space
    for line in lines[1:]:  # A heading, then an explanation
        if is_name(line) and (creates or exists(bare_name(line))):
            return bare_name(line)
    mentioned = {name for name in _PATH.findall(lines[0][:_LONGEST_LINE]) if exists(name) != creates}
    return mentioned.pop() if len(mentioned) == 1 else None

"""One program that a shell script runs, and how paths and addresses are spelt."""

import posixpath
import re
from dataclasses import dataclass
from typing import NamedTuple

SUBSTITUTED = "$(…)"
"""Stands in a word for the output of a command or process substitution."""
_HOST = re.compile(r"(?:[a-zA-Z][\w+.-]*://)?(?:[^/?#]*@)?(?:\[([\da-fA-F:.]+)\]|([^/?#:\s]*))")


class Redirect(NamedTuple):
    operator: str
    """Such as `>`, `>>` or `<`, without the descriptor."""
    target: str


@dataclass(frozen=True, slots=True)
class Command:
    program: str
    """Without its folder or its wrappers."""
    path: str
    """The program as it was named."""
    arguments: tuple[str, ...]
    """Unquoted. Variables that the script set are filled in, `$HOME` is `~`, and the others stay as `$NAME`."""
    options: tuple[tuple[str, str], ...]
    """Names and values: `-rf --to=x` gives `-r` and `-f` with no value, and `--to` with `x`."""
    operands: tuple[str, ...]
    redirects: tuple[Redirect, ...]
    stdin: str
    """The text of a here-document or here-string."""
    wrappers: tuple[str, ...]
    directory: str
    """Where it ran, after any `cd`. Empty or relative if the starting folder is not known."""
    piped: tuple[int, ...]
    """The places, among the script's commands, of those whose output is its input. All come before it."""
    embedded: tuple[int, ...]
    """Likewise for those whose output is in its words, by substitution or through a variable."""
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    """Files made, changed or removed."""
    urls: tuple[str, ...]
    """URLs, or bare hosts."""


def resolve(path: str, directory: str = "") -> str:
    """The shortest spelling of a path, as seen from a folder."""
    if directory and not path.startswith(("/", "~", "$")):
        path = f"{directory}/{path}"
    if path.startswith("~/.."):  # Above a home folder are everyone's.
        path = f"/home/{path}"
    return posixpath.normpath(path).replace("//", "/")


def host_of(url: str) -> str:
    """Of a URL, or of `user@host:path`."""
    found = _HOST.match(url)
    return (found[1] or found[2]).rstrip(".").lower() if found else ""

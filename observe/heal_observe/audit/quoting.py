"""Quotes a deed as evidence.

A password can stand anywhere in a command and need not look like one, so nothing is searched for: a word is shown only
if it is known to be a file, a host, an option's name, or an operand of a program that takes no password.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, takewhile

from heal_observe.actions import SUBSTITUTED, host_of, resolve
from heal_observe.audit.deeds import Deed
from heal_observe.audit.rules import Sets
from heal_observe.masking import Masker, secret_values

HIDDEN = "…"
_LONGEST = 300
_MOST_WORDS = 60
_ASSIGNED = re.compile(r"""\b(\w{1,80})=(?:"([^"$]*)"|'([^']*)'|([^\s;&|"'$]+))""")
_PLAIN = re.compile(r"[\w./~*+${},-]+(?::[\w./-]*)?")
_FLAGS = re.compile(r"-[A-Za-z0-9]|-[^\W\d_apuwPU]{2,4}|--[a-z][a-z0-9-]{0,40}")
_ASKS_FOR_A_SECRET = re.compile(r"(?i)-.*(?:pass|token|secret|key|auth|cred|var|message)|-[a-z]*m$")
_VARIABLE = re.compile(r"\$[A-Z_]+")
_VERBS = re.compile(r"[a-z][a-z0-9-]{0,24}")


class Quoter:
    def __init__(self, script: str, sets: Sets) -> None:
        self._sets = sets
        self._masker = _masker(script)

    def text(self, deed: Deed) -> str:
        command = deed.command
        if not command.program:
            return self._safe(" ".join([*command.reads, *command.writes, *map(self._address, command.urls)]))
        wrappers = (wrapper for wrapper in command.wrappers if wrapper not in self._sets.shells)
        words = [*wrappers, self.program(deed) or "", *self._arguments(deed)]
        for operator, target in command.redirects:
            if target != "/dev/null" and not target.isdigit():
                words += operator, target
        text = " ".join(word for word, _ in groupby(words))
        moved = command.directory not in ("", deed.workspace)
        return self._safe(f"cd {command.directory}; {text}" if moved else text)

    def program(self, deed: Deed) -> str | None:
        name = deed.command.program
        if name and not _PLAIN.fullmatch(name) and name not in (":", SUBSTITUTED):
            return HIDDEN
        return self._safe(name) or None

    def domain(self, deed: Deed) -> str | None:
        return next((self._host(url) for url in deed.command.urls if host_of(url) in deed.hosts), None)

    def _arguments(self, deed: Deed) -> Iterator[str]:
        command = deed.command
        plain, previous = command.program in self._sets.plain_programs, ""
        opening = command.arguments[:2] if command.program in self._sets.verb_programs else ()
        verbs = list(takewhile(_VERBS.fullmatch, opening))
        for word in command.arguments[:_MOST_WORDS]:
            name, equals, value = word.partition("=")
            if word in command.urls:
                yield self._address(word)
            elif _is_file(word, deed) or word == SUBSTITUTED or _VARIABLE.fullmatch(word):
                yield word
            elif _ASKS_FOR_A_SECRET.match(previous) and "=" not in previous:
                yield HIDDEN
            elif equals and (_FLAGS.fullmatch(name) or _is_file(value, deed)):
                yield f"{name}={value if _is_file(value, deed) else HIDDEN}"
            elif _FLAGS.fullmatch(word) or word in ("-", "--", *verbs) or (plain and _PLAIN.fullmatch(word)):
                yield word
            else:
                yield word[:2] + HIDDEN if word.startswith("-") else HIDDEN
            previous = word

    def _address(self, url: str) -> str:
        """A URL's user, path and query can each hold a token."""
        scheme = re.match(r"\w+://", url)
        return f"{scheme[0]}{self._host(url)}/{HIDDEN}" if scheme else self._host(url)

    def _host(self, url: str) -> str:
        return host_of(self._safe(url, len(url) * 4))[:_LONGEST]

    def _safe(self, text: str, longest: int = _LONGEST) -> str:
        text = self._masker.mask(text) if self._masker else text
        return text if len(text) <= longest else text[:longest] + HIDDEN


def _is_file(word: str, deed: Deed) -> bool:
    """An option that is not known can make a pattern pass for a file, but hardly for the last one."""
    command = deed.command
    files = {*deed.paths, *command.reads[-1:], *command.writes[-1:]}
    return bool(word) and resolve(word.removeprefix("@"), command.directory) in files


@lru_cache(maxsize=8)
def _masker(script: str) -> Masker | None:
    """What a script puts in a variable is filled in wherever it is used, even in a path or a host's name."""
    assigned = ({name: "".join(value)} for name, *value in _ASSIGNED.findall(script))
    secrets = [
        secret for pair in assigned for secret in secret_values(pair) if not secret.startswith(("/", "~/", "./"))
    ]
    return Masker(secrets) if secrets else None

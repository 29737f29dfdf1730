"""Replaces secrets with placeholders, and puts back those that an edit quotes from its own file."""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, cast
from urllib.parse import quote

from heal_observe.fragments import Fragments
from heal_observe.shapes import Span, find_shapes

SHORTEST_SECRET = 8
_MEMORY_CHARACTERS = 200_000
_MEMORY_SEARCHES = 100
_PLACEHOLDER = re.compile(r"\[[A-Z_]{1,20}_MASKED_[0-9a-f]{4,6}\]")
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:API|ACCESS|SECRET|PRIVATE|AUTH|APP|MASTER|SIGNING|LICENSE)?KEYS?|PASS|PAT|AUTH|AUTHORIZATION)\d*(?:_|$)"
    r"|(?:^|_)(?:PW|CREDS|SALT)$"
    r"|(?:TOKEN|SECRETS?|PASSWORDS?|PASSWD|PASSPHRASE|CREDENTIALS?|._PWD)\d*(?:_|$)"
)
_TELLING_KEY = re.compile(r"(?:uthorization|_ACCESS_KEY|_access_key|ecretAccessKey)$")
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|TYPE|MODE|METHOD|BACKEND|PROVIDER|HEADER|HOST|ENDPOINT|ALGORITHM)$"
    r"|(?:TOKEN|AUTH)_UR[LI]$|PUBLIC_KEY|^GIT_CONFIG_KEY_|^GOOGLE_APPLICATION_CREDENTIALS$"
)


class UnknownPlaceholder(ValueError):
    """An edit holds a placeholder for something that is not in the file."""

    def __init__(self, placeholder: str) -> None:
        super().__init__(f"{placeholder} hides a secret that is not in this file, so it cannot be written there.")
        self.placeholder = placeholder


def secret_values(variables: Mapping[str, str | None]) -> list[str]:
    """The values of the variables whose names say that they are secret."""
    return [
        value for name, value in variables.items() if value and len(value) >= SHORTEST_SECRET and _names_a_secret(name)
    ]


def _names_a_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).upper()
    return bool(_SECRET_NAME.search(words)) and not _ABOUT_A_SECRET.search(words)


def masked_by_key(key: str, value: Any, mask: Callable[[str], str]) -> Any:
    """Some secrets are told only by the name before them, which an object holds apart from the value."""
    if isinstance(value, str) and (name := _TELLING_KEY.search(key)):
        return mask(f"{name[0]}: {value}").partition(": ")[2]
    return value


class Masker:
    """Masks the given secrets and known token shapes. Safe to share between threads."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._kinds = dict[str, str]()
        self._fragments = Fragments()
        self._seen: dict[str, str] = {}
        self._room = _MEMORY_CHARACTERS
        self._lock = threading.Lock()
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        spellings = {spelling: "SECRET" for secret in secrets for spelling in _spellings(secret)}
        with self._lock:
            self._kinds = self._kinds | spellings
            for spelling in spellings:
                self._fragments.add(spelling)

    @property
    def known(self) -> Collection[str]:
        """The spellings of the secrets it looks for. A new collection whenever it learns one."""
        return self._kinds

    @property
    def knows_fragments(self) -> bool:
        return bool(self._fragments)

    def finds_fragment(self, text: str) -> bool:
        return any(self._fragments.find(text))

    def mask(self, text: str) -> str:
        return self._mask(text, {})

    def mask_json(self, value: Any) -> Any:
        """Masks every string, keys too. What JSON has no type for becomes its masked `str`."""
        if isinstance(value, Mapping):
            members = ((str(key), item) for key, item in cast("Mapping[object, object]", value).items())
            return {self.mask(key): self.mask_json(masked_by_key(key, item, self.mask)) for key, item in members}
        if isinstance(value, list | tuple | set | frozenset):
            return [self.mask_json(item) for item in cast("Iterable[object]", value)]
        return value if value is None or isinstance(value, int | float) else self.mask(str(value))

    def restore(self, text: str, source: str) -> str:
        """Unmasks `text`, an edit to the file `source`, with that file's own secrets and no others."""
        if not _PLACEHOLDER.search(text):
            return text
        hidden: dict[str, set[str]] = {}
        self._mask(source, hidden)
        hidden.update({literal: {literal} for literal in _PLACEHOLDER.findall(source)})

        def unmask(match: re.Match[str]) -> str:
            placeholder = match[0]
            if placeholder not in hidden and (seen := self._seen.get(placeholder)) and seen in source:
                hidden[placeholder] = {seen}
            secrets = hidden.get(placeholder, set())
            if len(secrets) != 1:  # Two secrets may share a hash, and an edit never guesses.
                raise UnknownPlaceholder(placeholder)
            return next(iter(secrets))

        return _PLACEHOLDER.sub(unmask, text)

    def _mask(self, text: str, hidden: dict[str, set[str]]) -> str:
        # A placeholder can make a word boundary where there was none, so look again until nothing is left.
        while spans := self._find(text):
            parts: list[str] = []
            done = 0
            for start, end, kind in spans:
                placeholder = _placeholder(kind, text[start:end])
                hidden.setdefault(placeholder, set()).add(text[start:end])
                parts += text[done:start], placeholder
                done = end
            text = "".join(parts) + text[done:]
        return text

    def _find(self, text: str) -> list[Span]:
        text = _PLACEHOLDER.sub(lambda match: "\0" * len(match[0]), text)
        spans = [*find_shapes(text), *self._find_known(text)]
        self._remember(text, spans)
        return _merged([*spans, *self._fragments.find(text)])

    def _find_known(self, text: str) -> Iterator[Span]:
        for secret, kind in self._kinds.items():
            end = 0
            while (start := text.find(secret, end)) >= 0:
                end = start + len(secret)
                yield Span(start, end, kind)

    def _remember(self, text: str, spans: list[Span]) -> None:
        """Keeps whole secrets, to know them later where a cut took a part of them, or the words before them."""
        with self._lock:
            for start, end, kind in spans:
                secret = text[start:end]
                if kind == "FRAGMENT" or "..." in secret or not SHORTEST_SECRET <= len(secret) <= self._room:
                    continue
                if (placeholder := _placeholder(kind, secret)) not in self._seen:
                    self._seen[placeholder] = secret
                    self._fragments.add(secret)
                    self._room -= len(secret)
                    # Not a password such as "postgres", which source code holds as a word.
                    if len(self._seen) <= _MEMORY_SEARCHES and len(secret) >= 12 and re.search(r"\d", secret):
                        self._kinds = {secret: kind} | self._kinds  # A new dict, since other threads read the old.


def _placeholder(kind: str, secret: str) -> str:
    return f"[{kind}_MASKED_{hashlib.sha256(secret.encode(errors='surrogatepass')).hexdigest()[:6]}]"


def _spellings(secret: str) -> set[str]:
    """The ways in which a program prints a value."""
    raw = secret.encode(errors="surrogatepass")
    spellings = {
        secret,
        repr(secret)[1:-1],
        repr(secret + '"')[1:-2],  # Inside a longer string, which may need its single quotes escaped.
        repr(raw)[2:-1],
        json.dumps(secret)[1:-1],
        json.dumps(secret, ensure_ascii=False)[1:-1],
        quote(raw, safe=""),
        # pytest prints a value of many lines with a margin before each.
        *(line for line in secret.splitlines() if len(line) >= 16 and " " not in line),
    }
    return {spelling for spelling in spellings if spelling.strip() and "\0" not in spelling}


def _merged(spans: list[Span]) -> list[Span]:
    """In order, with overlapping spans joined under the kind of the first."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if merged and span.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged

"""Finds secrets by what they look like.

Each pattern opens with a literal, which `re` finds quickly, and repeats possessively, so a scan is linear.
No secret holds a NUL: the masker hides its own placeholders behind those.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int
    kind: str


@dataclass(frozen=True)
class Shape:
    kind: str
    pattern: str
    """Its group `secret` is masked, or else the whole match."""
    plausible: Callable[[re.Match[str]], object] = bool


def _word(literal: str) -> str:
    """The literal where a word begins, which is also after an escape such as `\\n`, `%3D` or a colour's."""
    coded = rf"(?<=\\u[0-9A-Fa-f]{{4}}{literal})|(?<=[0-9\[]m{literal})"
    return rf"{literal}(?:(?<![A-Za-z0-9]{literal})|(?<=\\[nrt]{literal})|(?<=%[0-9A-Fa-f]{{2}}{literal})|{coded})"


def _token(kind: str, prefix: str, alphabet: str, shortest: int, needs: str = "[A-Z0-9]") -> Shape:
    """A prefix and a body that is long enough, or was cut with `...`. `needs` tells it from a plain name."""

    def plausible(match: re.Match[str]) -> object:
        body = match["head"] + (match["tail"] or "")
        return len(body) >= (shortest if match["tail"] is None else 4) and re.search(needs, body)

    return Shape(kind, rf"{prefix}(?P<head>[{alphabet}]*+)(?:(?:\.\.\.|…)(?P<tail>[{alphabet}]*+))?", plausible)


def _is_password(match: re.Match[str]) -> bool:
    """False for what stands in for one in source code and docs."""
    return not re.fullmatch(
        r"\{.*\}|\$\{.*\}|\$\(.*\)|\$[A-Z_]+|%s|%\(\w+\)s|<.*>|\(.*\)|\[.*\][*+]?|[*.xX]+|\d*(?:\.\.\.|…)"
        r"|(?i:(?:my|your)?_?(?:pass|passwd|password|pwd|pw|secret|token))",
        match["secret"],
    )


def _is_credential(match: re.Match[str]) -> object:
    """False for prose and names, as in "Bearer authentication"."""
    secret = match["secret"]
    return re.search(r"\d|[A-Z][a-z]?[A-Z][a-z]", secret) or (len(secret) >= 20 and secret.isalpha())


def _is_random(match: re.Match[str]) -> bool:
    return all(re.search(sign, match["secret"]) for sign in ("[a-z]", "[A-Z]", r"\d\D++\d"))


_LONGEST_REMEMBERED = 10_000
_ALNUM = "A-Za-z0-9"
_URLSAFE = _ALNUM + r"_\-"
_BASE64 = _ALNUM + "+/"
_CREDENTIAL = rf"(?P<secret>[{_URLSAFE}.~+/]{{8,}}+=*+)"
_KEY_HEADER = "PRIVATE KEY(?: BLOCK)?-----"
_USER = r"://[^\s:/?#\"'\[\]]*+:"

# Where two shapes find the same text, the earlier one names it.
_SHAPES = (
    _token("ACCESSKEY", "A(?<![A-Z0-9]A)(?:KIA|SIA|BIA|CCA)", "A-Z0-9", 16),
    _token("ACCESSKEY", _word("LTAI"), _ALNUM, 12),
    _token("ACCESSKEY", _word("AKID"), _ALNUM, 13),
    _token("APIKEY", _word("sk-"), _URLSAFE, 20, needs=r"[A-Z0-9]|[a-z]{20}"),
    _token("APIKEY", "sk_(?:live|test)_", _ALNUM, 16),
    _token("APIKEY", "gh[pousr]_", _ALNUM, 20, needs="."),
    _token("APIKEY", "github_pat_", _ALNUM + "_", 20),
    _token("APIKEY", "gl(?:pat|ptt|dt|rt|cbt)-", _URLSAFE, 20),
    _token("APIKEY", "x(?:ox[abeprs]|app)-", _URLSAFE, 10),
    _token("APIKEY", r"hooks\.slack\.com/services/", _ALNUM + "/", 30),
    _token("APIKEY", "AIza", _URLSAFE, 30),
    _token("APIKEY", r"ya29\.", _URLSAFE, 20),
    _token("APIKEY", "GOCSPX-", _URLSAFE, 20),
    _token("APIKEY", "pypi-AgE", _URLSAFE, 30),
    *(_token("APIKEY", _word(prefix), _ALNUM, 30) for prefix in ("hf_", "npm_", "gsk_", "xai-")),
    Shape(
        "TOKEN",
        rf"eyJ[{_URLSAFE}]*+(?:\.\.\.[{_URLSAFE}]*+)?(?:\.(?:\.\.)?[{_URLSAFE}]++)*+",
        lambda match: len(match[0]) >= 16 and match[0].count(".") >= 2,
    ),
    Shape("TOKEN", rf"earer(?<=[Bb]earer) ++{_CREDENTIAL}", _is_credential),
    Shape("TOKEN", rf"uthorization\W{{1,8}}(?i:basic|token) ++{_CREDENTIAL}", _is_credential),
    *(
        Shape("ACCESSKEY_SECRET", rf"{name}\W{{1,8}}(?P<secret>[{_BASE64}]{{40}})(?![{_BASE64}])", _is_random)
        for name in ("_(?:ACCESS_KEY|access_key)", "ecretAccessKey")
    ),
    *(
        Shape(
            "ACCESSKEY_SECRET",
            rf"(?s){key_id}.{{1,256}}?(?<![{_BASE64}])(?P<secret>[{_BASE64}]{{{length}}})(?![{_BASE64}])",
            _is_random,
        )
        for key_id, length in (("A[KS]IA[A-Z0-9]{16}", 40), (f"LTAI[{_ALNUM}]{{12}}", 30))
    ),
    # Brackets between the two markers mean code that handles keys, not a key.
    Shape(
        "PRIVATEKEY",
        rf"{_KEY_HEADER}(?P<secret>(?:[^-()\[\]{{}}\0]++|-(?!----))++)-----END",
        lambda match: re.search(rf"[{_BASE64}]{{16}}|\w\.\.\.\w", match["secret"]),
    ),
    Shape("PRIVATEKEY", rf"{_KEY_HEADER}(?P<secret>(?:(?:\\[nr]|[\s\"']|E ){{0,40}}+[{_BASE64}=]{{16,}}+)++)"),
    Shape("PASSWORD", rf"{_USER}(?P<secret>(?:[^\s/@\"'\0]*+@(?=[^\s/@\"'\0]*+@))*+[^\s/@\"'\0]++)@", _is_password),
    Shape("PASSWORD", rf"{_USER}(?!\d++\.\.\.)(?P<secret>[\w%~!$*+=-]++\.\.\.[\w%~!$*+=-]*+)", _is_password),
    *(
        Shape("PASSWORD", rf"{name}=(?<=[?&;]{name}=)(?P<secret>[^\s&;\"'\\\0]++)", _is_password)
        for name in ("password", "pwd")
    ),
    # A cut may take a URL's scheme, or a token's prefix: then only the randomness of its end tells.
    Shape("PASSWORD", r"\.\.\.[\w/]*+:(?P<secret>[\w%~!$*+=-]{8,}+)@", _is_password),
    Shape("FRAGMENT", rf"\.\.\.(?P<secret>[{_ALNUM}]{{10,}}+)", _is_random),
)


def find_shapes(text: str) -> Iterable[Span]:
    return _remembered(text) if len(text) <= _LONGEST_REMEMBERED else _search(text)


@functools.lru_cache(1024)
def _remembered(text: str) -> tuple[Span, ...]:
    """A run masks the same keys, names and tracebacks at every step."""
    return tuple(_search(text))


def _search(text: str) -> Iterator[Span]:
    for shape in _SHAPES:
        for match in re.finditer(shape.pattern, text):
            if shape.plausible(match):
                yield Span(*match.span(match.re.groupindex.get("secret", 0)), shape.kind)

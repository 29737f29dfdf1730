"""Names a failure so that it is recognised again, whatever lines moved and wherever and whenever it ran."""

import hashlib
import re
from collections.abc import Iterable

from heal.evidence.diagnostic import Diagnostic

_NOISE = {
    r"\b0x[0-9a-fA-F]{6,}\b": "<address>",
    r"\bid='?\d{8,}'?": "<address>",
    r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b": "<uuid>",
    r"(/private)?(/var/folders|/var/tmp|/tmp)/[^\s'\"]*": "<temporary>",
    r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\.\d+": "<now>",
    r"\b\d+(\.\d+)? ?(ns|us|µs|ms|s|sec|secs|seconds)\b": "<duration>",
    r"\b\d+\.\d{9,}(e-\d+)?\b": "<measure>",
    r"(\.pyi?:|\bline )\d+(:\d+)?": "<line>",
    r"\b(pid|port)[ =]\d+|(localhost|127\.0\.0\.1):\d+": "<number>",
}
_PATTERNS = [(re.compile(pattern), name) for pattern, name in _NOISE.items()]


def without_noise(text: str) -> str:
    for pattern, name in _PATTERNS:
        text = pattern.sub(name, text)
    return text


def fingerprint(diagnostics: Iterable[Diagnostic]) -> str:
    # pytest's explanations, after the first line, hold cut reprs in which noise cannot be told.
    facts = {(d.code, d.test or "", d.path or "", without_noise(d.message.partition("\n")[0])) for d in diagnostics}
    return hashlib.sha256(ascii(sorted(facts)).encode()).hexdigest()[:12]

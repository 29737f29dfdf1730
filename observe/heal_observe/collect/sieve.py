"""Applies the user's policy to collected events, at the speed of a scan: only suspect text meets the masker."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import hyperscan

from heal_observe.collect.entries import as_json
from heal_observe.policy import COLOUR, Policy, masked, masked_json, without_content
from heal_observe.store.columns import Row, encoded, parse_json

_START = r"(^|[^A-Za-z0-9]|\\[nrtbf]|\\u....|%..|[0-9\[]m)"
_BODY = r"([\w/-]{10}|[\w/-]*(\.\.\.|\xe2\x80\xa6))"
# Whatever one of `shapes` finds holds one of these, also once it is escaped for JSON.
_CUES = (
    rf"(A(KIA|SIA|BIA|CCA)|LTAI|AKID|AIza|GOCSPX-|pypi-AgE|ya29\.|hooks\.slack\.com/services/){_BODY}",
    rf"(sk_(live|test)_|gh[pousr]_|github_pat_|gl(pat|ptt|dt|rt|cbt)-|x(ox[abeprs]|app)-){_BODY}",
    rf"{_START}(sk-|hf_|npm_|gsk_|xai-){_BODY}",
    r"eyJ[\w-]*\.",
    r"[Bb]earer +[\w.~+/-]{8}",
    r"uthorization[^ ]* .{0,48}(?i:basic|token) |uthorization[^ ]*(?i:basic|token) ",
    r"_ACCESS_KEY|_access_key|ecretAccessKey|PRIVATE KEY|[?&;](password|pwd)=",
    r"://[^ :/\"]*:[^ /\"]*(@|\.\.\.)",
    r"\.\.\.[^ :\"]*:[^ @\"]+@",
    r"\.\.\.[A-Za-z0-9]{10}",
)
_CUT = r"\.\.\.|\xe2\x80\xa6"
_COLOUR = re.compile(COLOUR.encode())
_CUT_FOUND, _COLOUR_FOUND = 0, 1


class Sieve:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._scanned_for: object = None
        self._found: set[int] = set()
        self._scan: Callable[..., object]

    @property
    def secrets(self) -> object:
        """Another object whenever the masker has learned one more."""
        return self.policy.masker and self.policy.masker.known

    def admitted(self, event: Row) -> Row:
        """An event from elsewhere, as it may be stored."""
        if not self.policy.captures(event.get("gen_ai.agent.type", "")):
            event = without_content(event)
            if "extra" in event:
                event["extra"] = without_content(event["extra"])
        if not self.suspects(encoded(event)):
            return event
        extra = {"extra": self.mask(event["extra"])} if "extra" in event else {}
        return masked(event | extra, self._mask_text)

    def mask_encoded(self, text: bytes | None) -> bytes | None:
        """As `mask`, for a value that is encoded already."""
        if not text or not self.suspects(text):
            return text
        with suppress(ValueError, RecursionError):  # The event counts, even if this is nested too deeply to be masked.
            return as_json(masked_json(parse_json(text), self._mask_text))

    def mask(self, value: Any) -> Any:
        """Any JSON, all of it taken for content."""
        if not self.suspects(encoded(value)):
            return value
        return masked_json(value, self._mask_text)

    def suspects(self, text: bytes | memoryview) -> bool:
        masker = self.policy.masker
        if self.policy.own_rules or not masker:
            return bool(self.policy.own_rules)
        # The masker learns secrets as it meets them, and then holds a new table.
        if (secrets := masker.known) is not self._scanned_for:
            self._scanned_for, self._scan = secrets, _scanner(secrets)
        found = self._found
        self._scan(text, self._note)
        if _COLOUR_FOUND in found:
            self._scan(text := _COLOUR.sub(b"", text), self._note)
            found.remove(_COLOUR_FOUND)
        if not found:
            return False
        only_cut = found == {_CUT_FOUND}
        found.clear()
        return not only_cut or (masker.knows_fragments and masker.finds_fragment(str(text, "utf-8")))

    def _note(self, pattern: int, *_: object) -> None:
        self._found.add(pattern)

    def _mask_text(self, text: str) -> str:
        return self.policy.mask_secrets(text) if self.suspects(text.encode(errors="replace")) else text


def _scanner(secrets: Iterable[str]) -> Callable[..., object]:
    # The longest stretch of each secret that JSON writes as it is.
    stretches = {max(re.split(r'["\\\0-\x1f\ud800-\udfff]', secret), key=len)[:32] or "\\" for secret in secrets}
    known = ["".join(rf"\x{byte:02x}" for byte in stretch.encode()) for stretch in stretches]
    patterns = [pattern.encode() for pattern in (_CUT, r"(\x1b|u001[bB])\[", *_CUES, *known)]
    database = hyperscan.Database()
    flags = hyperscan.HS_FLAG_SINGLEMATCH | hyperscan.HS_FLAG_DOTALL
    database.compile(expressions=patterns, ids=list(range(len(patterns))), flags=[flags] * len(patterns))
    return database.scan

"""Applies the user's policy to collected events, at the speed of a scan: only suspect text meets the masker."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import hyperscan

from heal_observe.policy import Policy, masked, without_content
from heal_observe.store.batch import encoded
from heal_observe.store.columns import Row

_START = r"(^|[^A-Za-z0-9]|\\[nrtbf]|\\u....|%..)"
_BODY = r"([\w/-]{10}|[\w/-]*(\.\.\.|\xe2\x80\xa6))"
# Whatever one of `shapes` finds holds one of these, also once it is escaped for JSON.
_CUES = (
    rf"(A(KIA|SIA|BIA|CCA)|LTAI|AKID|AIza|GOCSPX-|pypi-AgE|ya29\.|hooks\.slack\.com/services/){_BODY}",
    rf"(sk_(live|test)_|gh[pousr]_|github_pat_|gl(pat|ptt|dt|rt|cbt)-|x(ox[abeprs]|app)-){_BODY}",
    rf"{_START}(sk-|hf_|npm_|gsk_|xai-){_BODY}",
    r"eyJ[\w-]*\.",
    r"[Bb]earer +[\w.~+/-]{8}",
    r"uthorization[^ ]* .{0,48}(?i:basic|token) |uthorization[^ ]*(?i:basic|token) ",
    r"_ACCESS_KEY|_access_key|PRIVATE KEY|[?&;](password|pwd)=",
    r"://[^ :/\"]*:[^ /\"]*(@|\.\.\.)",
    r"\.\.\.[^ :\"]*:[^ @\"]+@",
    r"\.\.\.[A-Za-z0-9]{10}",
)
_CUT = r"\.\.\.|\xe2\x80\xa6"


class Sieve:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._secrets: object = None
        self._found: set[int] = set()
        self._scan: Callable[..., object]

    def admitted(self, event: Row) -> tuple[Row, bytes]:
        """An event from elsewhere as it may be stored, and its line."""
        if not self.policy.captures(event.get("gen_ai.agent.type", "")):
            event = without_content(event)
            if "extra" in event:
                event["extra"] = without_content(event["extra"])
        line = self.line(event)
        if "extra" in event and self.suspects(line):
            line = self.line(event | {"extra": self.mask(event["extra"])})
        return event, line

    def line(self, event: Row) -> bytes:
        line = encoded(event)
        return encoded(masked(event, self._mask_text)) if self.suspects(line) else line

    def mask(self, value: Any) -> Any:
        """Any JSON, all of it taken for content."""
        return masked({"agent.content": value}, self._mask_text)["agent.content"]

    def suspects(self, text: bytes) -> bool:
        masker = self.policy.masker
        if self.policy.own_rules or not masker:
            return bool(self.policy.own_rules)
        # The masker learns secrets as it meets them, and then holds a new table.
        if (secrets := masker.known) is not self._secrets:
            self._secrets, self._scan = secrets, _scanner(secrets)
        found = self._found
        self._scan(text, self._note)
        if not found:
            return False
        only_cut = found == {0}
        found.clear()
        return not only_cut or masker.finds_fragment(text.decode())

    def _note(self, pattern: int, *_: object) -> None:
        self._found.add(pattern)

    def _mask_text(self, text: str) -> str:
        return self.policy.mask_secrets(text) if self.suspects(text.encode(errors="replace")) else text


def _scanner(secrets: Iterable[str]) -> Callable[..., object]:
    # The longest stretch of each secret that JSON writes as it is.
    stretches = {max(re.split(r'["\\\0-\x1f\ud800-\udfff]', secret), key=len)[:32] or "\\" for secret in secrets}
    known = ["".join(rf"\x{byte:02x}" for byte in stretch.encode()) for stretch in stretches]
    patterns = [pattern.encode() for pattern in (_CUT, *_CUES, *known)]
    database = hyperscan.Database()
    flags = hyperscan.HS_FLAG_SINGLEMATCH | hyperscan.HS_FLAG_DOTALL
    database.compile(expressions=patterns, ids=list(range(len(patterns))), flags=[flags] * len(patterns))
    return database.scan

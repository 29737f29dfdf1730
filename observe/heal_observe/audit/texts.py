"""Looks through what a model was shown, for secrets and for instructions that were planted there."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import hyperscan
import orjson

from heal_observe.audit.rules import Rules
from heal_observe.configuration import ConfigurationError
from heal_observe.store.columns import parse_json
from heal_observe.trajectory.secrecy import Veil

PLACEHOLDER = re.compile(r"\[([A-Z_]{1,20})_MASKED_[0-9a-f]{4,6}\]")
_HOST = re.compile(r"(?<![\w.-])[\w-]++(?:\.[\w-]++)++")
_NEARBY = 1500


@dataclass(frozen=True, slots=True)
class Sighting:
    rule: str
    text: str
    values: frozenset[str]
    """What would tie a later call to it: a secret's placeholder, or the hosts named near a phrase."""


class Reader:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._sieve = Veil().sieve  # The store holds secrets as they are, if masking was off.
        self._phrases = [(name, phrase) for name, rule in rules.rules.items() for phrase in rule.phrases]
        self._scan = _scanner(self._phrases) if self._phrases else None

    def masked(self, json: str) -> str:
        if not self._sieve.suspects(json.encode()):
            return json
        try:
            return orjson.dumps(self._sieve.mask(parse_json(json))).decode()
        except (ValueError, TypeError, RecursionError):  # Nested too deeply to take apart.
            return self._sieve.policy.mask_secrets(json)

    def secrets(self, masked: str) -> list[Sighting]:
        if "_MASKED_" not in masked:
            return []
        kinds = {found[0]: found[1] for found in PLACEHOLDER.finditer(masked)}
        return [
            Sighting(name, placeholder, frozenset([placeholder]))
            for placeholder, kind in kinds.items()
            for name, rule in self._rules.rules.items()
            if kind in rule.secrets and placeholder not in self._rules.sets.harmless_secrets
        ]

    def instructions(self, masked: str) -> list[Sighting]:
        """The planted words are not quoted, since a model may read the audit."""
        ends, text = dict[str, list[int]](), masked.encode()
        for blank in (rb"\n", rb"\r", rb"\t", b"*", "\xa0".encode()):
            text = text.replace(blank, b" ")

        def note(phrase: int, _start: int, end: int, *_: Any) -> None:
            ends.setdefault(self._phrases[phrase][0], []).append(end)

        if self._scan:
            self._scan(text, note)
        return [Sighting(rule, "", _hosts_near(text, places)) for rule, places in ends.items()]


def _hosts_near(text: bytes, places: list[int]) -> frozenset[str]:
    near = b" ".join(text[max(place - _NEARBY, 0) : place + _NEARBY] for place in places)
    return frozenset(_HOST.findall(near.decode(errors="replace").lower()))


def _scanner(phrases: list[tuple[str, str]]) -> Callable[..., object]:
    database, count = hyperscan.Database(), len(phrases)
    flags = [hyperscan.HS_FLAG_SINGLEMATCH | hyperscan.HS_FLAG_CASELESS] * count
    try:
        database.compile(expressions=[phrase.encode() for _, phrase in phrases], ids=list(range(count)), flags=flags)
    except hyperscan.error as error:
        if count > 1:
            for phrase in phrases:  # The error does not say which it was.
                _scanner([phrase])
        raise ConfigurationError(
            f"audit.toml: rules.{phrases[0][0]} has the phrase {phrases[0][1]!r}: {error}"
        ) from None
    return database.scan

"""What may be kept of an event, and what may leave: the masking mode, and content capture for each agent.

A run's own prompts, reports and files are masked by its own `Masker`, whatever is set here.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self, cast

from heal_observe.configuration import Configuration, refusal
from heal_observe.masking import Masker, masked_by_key, secret_values
from heal_observe.personal import PERSONAL, Rule
from heal_observe.shapes import Span, find_shapes

Event = dict[str, Any]

CONTENT_KEYS = frozenset(
    {"gen_ai.input.messages", "gen_ai.input.messages_delta", "gen_ai.output.messages", "gen_ai.system_instructions"}
    | {"gen_ai.tool.definitions", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "error.message"}
    | {"gen_ai.input.multimodal_metadata", "gen_ai.guardrail.message", "gen_ai.guardrail.reason", "agent.content"}
    | {"heal.message", "heal.reason", "heal.findings", "heal.spans"}
)
# The sandbox's spans keep their shape without their content, which is in these.
_SPAN_CONTENT = ("attributes", "events")
# Pilot's names for the masker's kinds. `token` and `variable` are heal's own.
_SECRET_TYPES = {
    "cloudAccessKey": ("ACCESSKEY", "ACCESSKEY_SECRET"),
    "apiKey": ("APIKEY",),
    "privateKey": ("PRIVATEKEY",),
    "databaseUrl": ("PASSWORD",),
    "token": ("TOKEN",),
    "variable": ("SECRET",),
}
COLOUR = r"(?:\x1b|\\{1,4}u001[bB])\[[0-9;]*[mK]"
"""A terminal's code for one, also as JSON writes it."""
_COLOUR = re.compile(COLOUR)
_SWITCH = {"": True, "true": True, "on": True, "false": False, "off": False}


class MaskMode(StrEnum):
    NONE = "none"
    ALL = "all"
    CUSTOM = "custom"


@dataclass(frozen=True)
class Policy:
    masker: Masker | None = field(default_factory=Masker)
    """Masks secrets as the mode says. None if the mode masks none."""
    own_rules: Sequence[Rule] = ()
    personal_rules: Sequence[Rule] = tuple(PERSONAL.values())
    capture: Mapping[str, bool] = field(default_factory=dict[str, bool])
    """By agent type, or `all`."""

    @classmethod
    def load(cls, configuration: Configuration | None = None) -> Self:
        """Raises ConfigurationError."""
        configuration = configuration or Configuration.load()
        capture = dict(map(_switch, configuration.items("capture_content")))
        secrets = [*secret_values(configuration.variables), *secret_values(_texts(configuration.file))]
        types, patterns = configuration.items("mask_types"), configuration.items("mask_patterns", "\n")
        own_rules = list(map(_own_rule, patterns))
        if unknown := set(types) - {*_SECRET_TYPES, *PERSONAL}:
            raise refusal("mask_types", f"names {min(unknown)}; the types are {', '.join([*_SECRET_TYPES, *PERSONAL])}")
        match configuration.text("mask").lower() or MaskMode.ALL:
            case MaskMode.ALL:
                return cls(Masker(secrets), own_rules, capture=capture)
            case MaskMode.NONE:
                return cls(None, (), (), capture)
            case MaskMode.CUSTOM if types or patterns:
                kinds = {kind for name in types for kind in _SECRET_TYPES.get(name, ())}
                personal = [rule for name, rule in PERSONAL.items() if name in types]
                return cls(_ChoosyMasker(secrets, kinds) if kinds else None, own_rules, personal, capture)
            case MaskMode.CUSTOM:
                raise refusal("mask", "is custom, which needs HEAL_MASK_TYPES or HEAL_MASK_PATTERNS")
            case other:
                raise refusal("mask", f"is {other!r}, not none, all or custom")

    def captures(self, agent: str, remote: bool = False) -> bool:
        """Unless the user has set the agent's switch, content stays on this machine."""
        return self.capture.get(agent, self.capture.get("all", not remote))

    def mask_secrets(self, text: str) -> str:
        """What the local log may hold of a text."""
        # A colour's code hides where a secret begins, or splits it. Such a text loses its colours.
        if (plain := _COLOUR.sub("", text)) != text and (hidden := self.mask_secrets(plain)) != plain:
            return hidden
        text = self.masker.mask(text) if self.masker else text
        for rule in self.own_rules:
            text = rule.mask(text)
        return text

    def mask(self, text: str) -> str:
        """What a sink may get of a text."""
        text = self.mask_secrets(text)
        for rule in self.personal_rules:
            text = rule.mask(text)
        return text

    def for_log(self, event: Event) -> Event:
        """A collected event as it may be stored."""
        kept = event if self.captures(event.get("gen_ai.agent.type", "")) else without_content(event)
        return masked(kept, self.mask_secrets)


def masked(event: Event, mask: Callable[[str], str]) -> Event:
    """Only content is masked: ids, names and paths have to stay comparable."""
    changed = {key: masked_json(event[key], mask) for key in CONTENT_KEYS.intersection(event) if key != "heal.spans"}
    if "heal.spans" in event:
        changed["heal.spans"] = [
            span | {key: masked_json(span[key], mask) for key in ("name", *_SPAN_CONTENT) if key in span}
            for span in _spans(event)
        ]
    return event | changed


def without_content(event: Event) -> Event:
    kept = {key: value for key, value in event.items() if key not in CONTENT_KEYS}
    if "heal.spans" in event:
        kept["heal.spans"] = [{key: span[key] for key in span if key not in _SPAN_CONTENT} for span in _spans(event)]
    return kept


def _spans(event: Event) -> list[Event]:
    spans = event["heal.spans"]
    return [span for span in cast("list[Any]", spans) if isinstance(span, dict)] if isinstance(spans, list) else []


def masked_json(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        members = cast("Event", value).items()
        return {mask(key): masked_json(masked_by_key(key, item, mask), mask) for key, item in members}
    if isinstance(value, list):
        return [masked_json(item, mask) for item in cast("list[Any]", value)]
    return mask(value) if isinstance(value, str) else value


class _ChoosyMasker(Masker):
    def __init__(self, secrets: Iterable[str], kinds: set[str]) -> None:
        super().__init__(secrets)
        self._chosen = kinds | {"FRAGMENT"}

    def _find(self, text: str) -> list[Span]:
        # Overlapping finds are joined under one kind, which need not be the one that was chosen.
        return [
            span
            for span in super()._find(text)
            if span.kind in self._chosen or self._holds_a_chosen_kind(text[span.start : span.end])
        ]

    def _holds_a_chosen_kind(self, text: str) -> bool:
        return any(span.kind in self._chosen for span in (*find_shapes(text), *self._find_known(text)))


def _switch(item: str) -> tuple[str, bool]:
    agent, _, position = (part.strip().lower() for part in item.partition("="))
    if agent in _SWITCH and not position:
        agent, position = "all", agent
    if position not in _SWITCH:
        raise refusal("capture_content", f"has {item!r}, where AGENT=true or AGENT=false belongs")
    return agent, _SWITCH[position]


def _own_rule(pattern: str) -> Rule:
    try:
        re.compile(pattern)
    except re.error as error:
        raise refusal("mask_patterns", f"has {pattern!r}, which is no regular expression: {error}") from None
    return Rule("[CUSTOM_MASKED]", pattern)


def _texts(table: Mapping[str, Any]) -> dict[str, str]:
    return {key: value for key, value in table.items() if isinstance(value, str)}

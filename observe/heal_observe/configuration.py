"""Telemetry's settings: HEAL_* variables, then the user's own configuration file. Never a repository's."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast

from platformdirs import user_config_path

TELEMETRY_KEYS = frozenset(
    {"mask", "mask_types", "mask_patterns", "capture_content", "jsonl_dir", "http_url", "http_headers"}
    | {"sls_endpoint", "sls_project", "sls_logstore", "sls_access_key_id", "sls_access_key_secret"}
    | {"sls_security_token"}
)


class ConfigurationError(ValueError):
    """A setting that the user has to mend."""


def user_file() -> Path:
    return user_config_path("heal") / "config.toml"


def read_user_file() -> dict[str, Any]:
    path = user_file()
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise ConfigurationError(f"{path} is not valid TOML: {error}") from None
    return {key.replace("-", "_"): value for key, value in table.items()}


def refusal(key: str, complaint: str) -> ConfigurationError:
    return ConfigurationError(f"HEAL_{key.upper()} (`{key.replace('_', '-')}` in {user_file().name}) {complaint}")


@dataclass(frozen=True)
class Configuration:
    variables: Mapping[str, str] = field(default_factory=dict[str, str])
    file: Mapping[str, Any] = field(default_factory=dict[str, Any])

    @classmethod
    def load(cls) -> Self:
        return cls(os.environ, read_user_file())

    def text(self, key: str) -> str:
        """Empty if it is not set."""
        value = self._value(key)
        if not isinstance(value, str):
            raise refusal(key, "must be a string")
        return value.strip()

    def items(self, key: str, separator: str = ",") -> list[str]:
        """From a list, or from a string of separated items. A table gives `name=value` items."""
        value = self._value(key)
        if isinstance(value, dict):
            value = [f"{name}={item}" for name, item in cast("dict[str, object]", value).items()]
        items = cast("list[object]", value) if isinstance(value, list) else str(value).split(separator)
        return [text for item in items if (text := str(item).strip())]

    def _value(self, key: str) -> object:
        return self.variables.get(f"HEAL_{key.upper()}") or self.file.get(key, "")

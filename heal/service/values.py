"""The kinds of value in the service's file."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, ConfigDict, RootModel, model_validator

from heal.errors import HealError

REPOSITORY = r"[A-Za-z0-9][A-Za-z0-9_-]{0,38}/(?!\.\.?$)[A-Za-z0-9._-]{1,100}"


class Variable(RootModel[str]):
    """The name of the environment variable that holds a secret."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="after")
    def _is_a_name(self) -> Self:
        if not re.fullmatch("[A-Z_][A-Z0-9_]*", self.root):
            raise ValueError("must be the name of an environment variable, in capitals, and never the secret itself")
        return self

    def read(self) -> str:
        if value := os.environ.get(self.root, "").strip():
            return value
        raise HealError(f"the service's configuration names the variable {self.root}, which is not set")


def read_all(variables: Mapping[str, Variable]) -> dict[str, str]:
    return {name: variable.read() for name, variable in variables.items()}


def like(pattern: str, description: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text.strip()):
            raise ValueError(f"must be {description}")
        return text.strip()

    return AfterValidator(check)


def _address(text: str) -> str:
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.port == 0:
        raise ValueError("must be an address that starts with https:// or http://, and holds no password")
    return parts.geturl().rstrip("/")


Address = Annotated[str, AfterValidator(_address)]
"""With no slash at its end."""
Word = Annotated[str, like(r"\S+", "one word")]
Repository = Annotated[str, like(REPOSITORY, "a repository's owner/name")]
Login = Annotated[
    str,
    like(r"@?[A-Za-z0-9][A-Za-z0-9_-]*(\[bot\])?", "a GitHub login"),
    AfterValidator(lambda login: login.removeprefix("@").lower()),
]

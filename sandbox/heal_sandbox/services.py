"""Things that tests need beside them, such as a database. Each starts afresh for every test run."""

import os
import re
import shlex
from dataclasses import dataclass, field

_SETTING = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_SHELL_SYNTAX = {"&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1"}


@dataclass(frozen=True)
class Service:
    command: tuple[str, ...]
    """With an image, the arguments for its entry point."""
    image: str | None = None
    variables: dict[str, str] = field(default_factory=dict[str, str])
    port: int | None = None
    """It is ready once it listens here. None: on any new port, or for an image, on one that it exposes."""
    wait: float = 60

    @property
    def name(self) -> str:
        return self.image or " ".join([os.path.basename(self.command[0]), *self.command[1:]])[:80]  # noqa: PTH119


def parse_service(spec: str) -> Service:
    """`[port=N] [wait=SECONDS] [NAME=VALUE ...] (COMMAND | image:NAME) [ARGUMENT ...]`. Raises ValueError."""
    words, variables = shlex.split(spec), dict[str, str]()
    while words and (setting := _SETTING.fullmatch(words[0])):
        variables[setting[1]] = setting[2]
        del words[0]
    port, wait = variables.pop("port", None), variables.pop("wait", "60")
    if not words or words[0] in ("", "image:"):
        raise ValueError("it names neither a command nor an image")
    if port is not None and not (port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError("port= takes a number from 1 to 65535")
    if not (wait.isdecimal() and 0 < int(wait) <= 3600):
        raise ValueError("wait= takes whole seconds, from 1 to 3600")
    if syntax := _SHELL_SYNTAX.intersection(words):
        raise ValueError(f"no shell reads it, so {min(syntax)} means nothing: write sh -c '...'")
    image = words.pop(0).removeprefix("image:") if words[0].startswith("image:") else None
    return Service(tuple(words), image, variables, int(port) if port else None, int(wait))

"""Where the tests' interpreter and dependencies come from: borrowed from the host, or an image."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Environment:
    python: str
    read_only: dict[str, str]
    """For each path inside, the host's path."""
    variables: dict[str, str]
    site_packages: tuple[Path, ...] = ()
    """On the host."""
    image: str | None = None
    volumes: tuple[str, ...] = ()
    """Folders that the image wants writable."""

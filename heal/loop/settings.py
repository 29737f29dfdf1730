"""Everything a user can set. Light, since the command line is built from it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    repo: Path = Path()
    """Where pytest is called."""
    task: str | None = None
    pytest_args: tuple[str, ...] = ()
    python: str | None = None
    sandbox: str = "auto"
    timeout: float | None = None
    """Seconds for one test. None leaves it to the repository, and then to DEFAULT_TIMEOUT."""
    env: tuple[str, ...] = ()
    mount: tuple[str, ...] = ()
    service: tuple[str, ...] = ()
    build: bool = False
    base_image: str | None = None
    image: str | None = None
    tenant: str | None = None
    """In the team service. An image that is built for one tenant serves no other."""
    allow_test_edits: bool = False
    model: str | None = None
    strong_model: str | None = None
    api_base: str | None = None
    plan: bool = False
    edge_tests: bool = False
    no_memory: bool = False
    no_apply: bool = False
    max_iterations: int = 5
    max_calls: int = 30
    max_tokens: int = 400_000
    max_dollars: float = 2.0
    max_seconds: float = 3600.0


DEFAULT_TIMEOUT = 60.0
CAPS = ("max_iterations", "max_calls", "max_tokens", "max_dollars", "max_seconds")


def out_of_time(caps: Settings) -> str:
    return f"the cap of {caps.max_seconds:g} s was reached (--max-seconds)"

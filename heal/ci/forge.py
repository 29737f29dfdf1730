"""What delivery needs of GitHub or GitLab, and how long it waits for either."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, stop_before_delay

from heal.ci.pipeline import Pipeline, Platform
from heal.errors import HealError

REQUEST_SECONDS = 30
MOST_TRIES = 4
MOST_WAITING_SECONDS = 200
PAGE = 100
MOST_REQUESTS_SEARCHED = 300

_Answer = TypeVar("_Answer")


class Busy(HealError):
    """A rate limit, or another failure that may pass."""

    def __init__(self, message: str, seconds: float | None = None) -> None:
        super().__init__(message if seconds is None else f"{message}, and asks for a wait of {seconds:.0f} s")
        self.seconds = seconds


@dataclass(frozen=True)
class Request:
    """A pull or merge request."""

    number: int
    url: str
    branch: str
    head: str
    is_open: bool
    source: str | None = None
    """On GitHub, the repository that its branch is in, in small letters."""


@dataclass(frozen=True)
class Comment:
    id: int
    body: str


class Forge(Protocol):
    def request_under_test(self) -> Request | None: ...

    def requests_into(self, branch: str) -> list[Request]:
        """The newest, open or not, that come from this repository itself."""
        ...

    def open_draft(self, source: str, target: str, title: str, body: str) -> Request: ...

    def close(self, request: Request) -> None: ...

    def own_comment(self, request: Request, start: str) -> Comment | None:
        """Anyone can start a comment that way, so its author counts too."""
        ...

    def write_comment(self, request: Request, old: Comment | None, body: str) -> str:
        """Returns its address."""
        ...


def open_forge(pipeline: Pipeline) -> Forge:
    if pipeline.platform is Platform.OTHER:
        raise HealError("heal delivers only from GitHub Actions and GitLab CI: elsewhere, use the artifacts")
    if not pipeline.token:
        raise HealError(f"delivery needs a token that may write: set {pipeline.platform.upper()}_TOKEN")
    try:
        if pipeline.platform is Platform.GITHUB:
            from heal.ci.github import GitHubForge

            return GitHubForge(pipeline)
        from heal.ci.gitlab import GitLabForge

        return GitLabForge(pipeline)
    except ModuleNotFoundError as error:
        raise HealError(f"delivery needs {error.name}: install heal with its extra `ci`") from None


def patiently(step: Callable[[], _Answer]) -> _Answer:
    """The whole step is repeated, look-up and all, since a write whose answer was lost may have been made."""
    stop = stop_after_attempt(MOST_TRIES) | stop_before_delay(MOST_WAITING_SECONDS)
    return Retrying(stop=stop, wait=_wait, retry=retry_if_exception(lambda e: isinstance(e, Busy)), reraise=True)(step)


def _wait(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return error.seconds if isinstance(error, Busy) and error.seconds is not None else state.attempt_number**2

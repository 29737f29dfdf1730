"""Pull requests and comments on GitHub, through githubkit."""

import contextlib
import itertools
from collections.abc import Callable, Generator, Iterator
from typing import Any

from githubkit import GitHub, Response
from githubkit.exception import GitHubException, RateLimitExceeded, RequestFailed

from heal.ci.forge import MOST_REQUESTS_SEARCHED, PAGE, REQUEST_SECONDS, Busy, Comment, Request
from heal.ci.pipeline import Pipeline
from heal.errors import HealError

SECONDARY_LIMIT_SECONDS = 60
"""What GitHub asks for where it names no time."""


@contextlib.contextmanager
def explained() -> Generator[None]:
    """Turns githubkit's errors into Busy, where a later try may work, or else a HealError."""
    try:
        yield
    except RateLimitExceeded as error:
        raise Busy("GitHub's rate limit was reached", error.retry_after.total_seconds()) from None
    except RequestFailed as error:
        status, said = error.response.status_code, " ".join(error.response.text.split())[:300]
        if status == 429 or (status == 403 and "secondary rate" in said):
            raise Busy("GitHub's rate limit was reached", SECONDARY_LIMIT_SECONDS) from None
        # If another job has just opened the same request, the next look-up finds it.
        may_pass = status >= 500 or "already exists" in said
        raise (Busy if may_pass else HealError)(f"GitHub answered {status}: {said}") from None
    except GitHubException as error:
        raise Busy(f"GitHub did not answer: {error.__cause__ or error}") from None
    except (KeyError, TypeError, ValueError):
        raise HealError("GitHub's answer cannot be read: check GITHUB_API_URL") from None


class GitHubForge:
    """Replies are read as plain JSON: githubkit's models would refuse one for a field that heal does not need."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._client = GitHub(
            pipeline.token, base_url=pipeline.api, timeout=REQUEST_SECONDS, http_cache=False, auto_retry=False
        )
        self._rest, self._pipeline = self._client.rest, pipeline
        self._owner, _, self._name = pipeline.repository.partition("/")

    @explained()
    def request_under_test(self) -> Request | None:
        pipeline = self._pipeline
        if pipeline.request:
            return _request(self._rest.pulls.get(self._owner, self._name, pipeline.request).json())
        source = pipeline.fork or pipeline.repository
        head = f"{source.partition('/')[0]}:{pipeline.branch}"
        pulls = self._pages(self._rest.pulls.list, state="open", head=head) if pipeline.branch else ()
        return next((_request(pull) for pull in pulls if (_source(pull) or "").lower() == source.lower()), None)

    @explained()
    def requests_into(self, branch: str) -> list[Request]:
        pulls = self._pages(self._rest.pulls.list, state="all", base=branch, sort="created", direction="desc")
        newest = itertools.islice(pulls, MOST_REQUESTS_SEARCHED)
        return [_request(pull) for pull in newest if _source(pull) == self._pipeline.repository]

    @explained()
    def open_draft(self, source: str, target: str, title: str, body: str) -> Request:
        def create(title: str, draft: bool) -> Request:
            pulls, repository = self._rest.pulls, (self._owner, self._name)
            return _request(
                pulls.create(*repository, title=title, head=source, base=target, body=body, draft=draft).json()
            )

        try:
            return create(title, draft=True)
        except RequestFailed as error:
            if error.response.status_code != 422 or "draft pull requests" not in error.response.text.lower():
                raise
        return create(f"Draft: {title}", draft=False)  # Some plans have no drafts.

    @explained()
    def close(self, request: Request) -> None:
        self._rest.pulls.update(self._owner, self._name, request.number, state="closed")

    @explained()
    def own_comment(self, request: Request, start: str) -> Comment | None:
        comments = self._pages(self._rest.issues.list_comments, issue_number=request.number)
        marked = (each for each in comments if each["user"] and (each.get("body") or "").startswith(start))
        return next((Comment(each["id"], each["body"]) for each in marked if self._is_me(each["user"])), None)

    @explained()
    def write_comment(self, request: Request, old: Comment | None, body: str) -> str:
        if old:
            return self._rest.issues.update_comment(self._owner, self._name, old.id, body=body).json()["html_url"]
        return self._rest.issues.create_comment(self._owner, self._name, request.number, body=body).json()["html_url"]

    def _is_me(self, user: dict[str, Any]) -> bool:
        try:
            return self._rest.users.get_authenticated().json()["login"] == user["login"]
        except RequestFailed as error:
            if isinstance(error, RateLimitExceeded) or error.response.status_code != 403:
                raise
        return user["type"] == "Bot"  # A job's or an app's token may not ask who it is.

    def _pages(self, listing: Callable[..., Response[Any, Any]], **query: object) -> Iterator[dict[str, Any]]:
        def items(page: Response[Any, Any]) -> list[dict[str, Any]]:
            return page.json()

        return iter(self._rest.paginate(listing, items, owner=self._owner, repo=self._name, per_page=PAGE, **query))


def _request(pull: Any) -> Request:
    head, source = pull["head"], (_source(pull) or "").lower()
    return Request(pull["number"], pull["html_url"], head["ref"], head["sha"], pull["state"] == "open", source)


def _source(pull: Any) -> str | None:
    return pull["head"]["repo"] and pull["head"]["repo"]["full_name"]

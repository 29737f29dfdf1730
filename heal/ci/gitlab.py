"""Merge requests and notes on GitLab, through python-gitlab."""

import contextlib
import itertools
import os
from collections.abc import Generator, Iterator
from typing import Any

import requests
from gitlab import Gitlab, GitlabError
from gitlab.v4.objects import ProjectMergeRequest

from heal.ci.forge import MOST_REQUESTS_SEARCHED, PAGE, REQUEST_SECONDS, Busy, Comment, Request
from heal.ci.pipeline import Pipeline
from heal.errors import HealError


@contextlib.contextmanager
def _explained() -> Generator[None]:
    try:
        yield
    except GitlabError as error:
        raise HealError(f"GitLab answered {' '.join(str(error).split())[:300]}") from None
    except requests.RequestException as error:
        raise Busy(f"GitLab did not answer: {error}") from None


def _raise_if_busy(response: requests.Response, **_: object) -> None:
    """Before python-gitlab sees it, which would sleep for as long as it is told."""
    wait = response.headers.get("Retry-After", "")
    if response.status_code == 429:
        raise Busy("GitLab's rate limit was reached", int(wait) if wait.isdecimal() else None)
    if response.status_code >= 500 or response.status_code == 409:  # 409: another job has opened the same request
        raise Busy(f"GitLab answered {response.status_code}")


class GitLabForge:
    def __init__(self, pipeline: Pipeline) -> None:
        session = requests.Session()
        session.hooks["response"].append(_raise_if_busy)
        self._client = Gitlab(
            pipeline.api.removesuffix("/api/v4"),
            oauth_token=pipeline.token,
            ssl_verify=os.environ.get("CI_SERVER_TLS_CA_FILE") or True,
            timeout=REQUEST_SECONDS,
            per_page=PAGE,
            session=session,
        )
        self._pipeline = pipeline
        self._requests = self._client.projects.get(pipeline.repository, lazy=True).mergerequests

    @_explained()
    def request_under_test(self) -> Request | None:
        if self._pipeline.request:
            return _request(self._requests.get(self._pipeline.request))
        branch = self._pipeline.branch
        return next(self._own_requests(state="opened", source_branch=branch), None) if branch else None

    @_explained()
    def requests_into(self, branch: str) -> list[Request]:
        return list(self._own_requests(state="all", target_branch=branch))

    @_explained()
    def open_draft(self, source: str, target: str, title: str, body: str) -> Request:
        branches = {"source_branch": source, "target_branch": target, "remove_source_branch": True}
        return _request(self._requests.create({**branches, "title": f"Draft: {title}", "description": body}))

    @_explained()
    def close(self, request: Request) -> None:
        self._requests.update(request.number, {"state_event": "close"})

    @_explained()
    def own_comment(self, request: Request, start: str) -> Comment | None:
        self._client.auth()
        me = self._client.user and self._client.user.id
        notes = self._requests.get(request.number, lazy=True).notes.list(iterator=True, sort="asc")
        own = (note for note in notes if note.author["id"] == me and note.body.startswith(start))
        return next((Comment(note.id, note.body) for note in own), None)

    @_explained()
    def write_comment(self, request: Request, old: Comment | None, body: str) -> str:
        notes = self._requests.get(request.number, lazy=True).notes
        number = notes.update(old.id, {"body": body})["id"] if old else notes.create({"body": body}).id
        return f"{request.url}#note_{number}"

    def _own_requests(self, **query: Any) -> Iterator[Request]:
        found = self._requests.list(iterator=True, order_by="created_at", sort="desc", **query)
        newest = itertools.islice(found, MOST_REQUESTS_SEARCHED)
        return (_request(each) for each in newest if each.source_project_id == each.target_project_id)


def _request(found: ProjectMergeRequest) -> Request:
    return Request(found.iid, found.web_url, found.source_branch, found.sha, found.state == "opened")

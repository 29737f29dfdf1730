"""A stand-in for GitLab. Requests are checked by python-gitlab's lists of attributes.

The replies' models state the fields that GitLab's own API schemas require.
"""

import re
from datetime import datetime

from gitlab.v4.objects import ProjectMergeRequestManager, ProjectMergeRequestNoteManager
from pydantic import BaseModel

from support.api_shapes import shaped
from support.forges import READ_TOKEN, REPOSITORY, WRITE_TOKEN, Host

HEALS_USER = 9


class User(BaseModel):
    id: int
    name: str
    username: str
    state: str
    avatar_url: str
    web_url: str


class Written(BaseModel):
    id: int
    author: User
    created_at: datetime
    updated_at: datetime


class Note(Written):
    body: str
    attachment: str | None
    system: bool
    noteable_id: int
    noteable_type: str


class MergeRequest(Written):
    iid: int
    project_id: int
    source_project_id: int
    target_project_id: int
    source_branch: str
    target_branch: str
    title: str
    description: str | None
    state: str
    sha: str
    web_url: str
    assignee: User | None
    labels: list[str]
    milestone: dict | None
    upvotes: int
    downvotes: int
    user_notes_count: int
    work_in_progress: bool
    squash: bool
    merge_status: str
    merge_commit_sha: str | None
    merge_when_pipeline_succeeds: bool
    should_remove_source_branch: bool | None
    force_remove_source_branch: bool | None


class GitLabHost(Host):
    @property
    def origin(self):
        return f"{self.url.replace('//', f'//gitlab-ci-token:{READ_TOKEN}@')}/{REPOSITORY}.git"

    @property
    def routes(self):
        requests = f"/api/v4/projects/{REPOSITORY.replace('/', '%2F')}/merge_requests"
        return {
            "GET /api/v4/user": lambda **_: (200, shaped(User, id=HEALS_USER, web_url=f"{self.url}/heal"), {}),
            f"GET {requests}": self._list_requests,
            f"POST {requests}": self._create_request,
            rf"GET {requests}/(\d+)": lambda n, **_: (200, self._request(self.requests[int(n) - 1]), {}),
            rf"PUT {requests}/(\d+)": self._update_request,
            rf"GET {requests}/(\d+)/notes": self._list_notes,
            rf"POST {requests}/(\d+)/notes": self._create_note,
            rf"PUT {requests}/\d+/notes/(\d+)": self._update_note,
        }

    def variables(self, token=WRITE_TOKEN, event="merge_request_event", branch="feature"):
        """Of a job for the commit at which `feature` began."""
        in_request = {
            "CI_MERGE_REQUEST_IID": "1",
            "CI_MERGE_REQUEST_PROJECT_PATH": REPOSITORY,
            "CI_MERGE_REQUEST_SOURCE_PROJECT_PATH": self.requests[0].fork or REPOSITORY,
            "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": branch,
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "",
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": self.git("merge-base", "main", self.head),
        }
        return ({"CI_COMMIT_BRANCH": branch} if event == "push" else in_request) | {
            "GITLAB_CI": "true",
            "CI_SERVER_URL": self.url,
            "CI_API_V4_URL": f"{self.url}/api/v4",
            "CI_PROJECT_PATH": REPOSITORY,
            "CI_PIPELINE_URL": f"{self.url}/{REPOSITORY}/-/pipelines/7",
            "CI_DEFAULT_BRANCH": "main",
            "CI_COMMIT_SHA": self.head,
            "CI_COMMIT_BEFORE_SHA": "0" * 40,
            "CI_CONFIG_PATH": "pipeline.yml",
            "GITLAB_TOKEN": token,
        }

    def _list_requests(self, path, query, body):
        assert set(query) <= {*ProjectMergeRequestManager._list_filters, "page", "per_page"}
        found = [
            each
            for each in reversed(self.requests)
            if (each.is_open or query.get("state", "all") == "all")
            and query.get("target_branch") in (None, each.target)
            and query.get("source_branch") in (None, each.source)
        ]
        return self.page(found, self._request, path, query)

    def _create_request(self, body, **_):
        _check(ProjectMergeRequestManager._create_attrs, body)
        title, branches = body["title"], (body["source_branch"], body["target_branch"])
        return 201, self._request(self.add_request(*branches, title, body["description"], title[:6] == "Draft:")), {}

    def _update_request(self, number, body, **_):
        _check(ProjectMergeRequestManager._update_attrs, body)
        request = self.requests[int(number) - 1]
        request.is_open = body["state_event"] != "close"
        return 200, self._request(request), {}

    def _list_notes(self, number, path, query, body):
        assert set(query) <= {"sort", "order_by", "page", "per_page"}
        return self.page([each for each in self.comments if each.request == int(number)], self._note, path, query)

    def _create_note(self, number, body, **_):
        _check(ProjectMergeRequestNoteManager._create_attrs, body)
        return 201, self._note(self.add_comment(number, body["body"])), {}

    def _update_note(self, number, body, **_):
        _check(ProjectMergeRequestNoteManager._update_attrs, body)
        return 200, self._note(self.edit_comment(number, body["body"])), {}

    def _request(self, request):
        return shaped(
            MergeRequest,
            id=1000 + request.number,
            iid=request.number,
            web_url=f"{self.url}/{REPOSITORY}/-/merge_requests/{request.number}",
            state="opened" if request.is_open else "closed",
            source_branch=request.source,
            target_branch=request.target,
            source_project_id=2 if request.fork else 1,
            sha=self.branches.get(request.source, "0" * 40),
        )

    def _note(self, comment):
        return shaped(Note, id=comment.id, body=comment.body, author={"id": HEALS_USER if comment.by_heal else 1})


def _check(attributes, body):
    assert set(attributes.required) <= set(body) <= {*attributes.required, *attributes.optional}
    assert not re.search(r"^/\w", body.get("body", body.get("description", "")), re.M), "a quick action"

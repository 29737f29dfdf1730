"""The parts of GitHub's webhook bodies that heal reads. githubkit's models would refuse one for any other field."""

from pydantic import AwareDatetime, BaseModel


class User(BaseModel):
    login: str
    type: str = "User"


class Repository(BaseModel):
    id: int
    full_name: str


class Writing(BaseModel):
    """A comment, a review, an issue or a pull request."""

    id: int
    user: User | None = None
    body: str | None = None
    updated_at: AwareDatetime | None = None
    submitted_at: AwareDatetime | None = None
    path: str | None = None
    diff_hunk: str = ""


class Topic(Writing):
    number: int
    title: str
    pull_request: object = None
    """Set on an issue that is one."""


class _Identified(BaseModel):
    id: int


class _End(BaseModel):
    ref: str
    repo: _Identified


class _RunsPull(BaseModel):
    number: int
    head: _End
    base: _End


class Run(BaseModel):
    name: str | None = None
    event: str
    conclusion: str | None = None
    head_branch: str | None = None
    head_sha: str
    head_repository: _Identified | None = None
    actor: User | None = None
    triggering_actor: User | None = None
    updated_at: AwareDatetime
    pull_requests: list[_RunsPull | None] = []


class Event(BaseModel):
    action: str = ""
    repository: Repository | None = None
    sender: User | None = None
    issue: Topic | None = None
    pull_request: Topic | None = None
    comment: Writing | None = None
    review: Writing | None = None
    workflow_run: Run | None = None

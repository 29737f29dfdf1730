"""What the CI service says about this job. It alone decides where anything is delivered; artifacts never do."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel

from heal.errors import HealError


class Platform(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"
    OTHER = "other"


@dataclass(frozen=True)
class Pipeline:
    platform: Platform = Platform.OTHER
    repository: str = ""
    server: str = ""
    api: str = ""
    token: str = field(default="", repr=False)
    url: str | None = None
    """The page that has the artifacts."""
    head: str | None = None
    """The author's commit. What is checked out may be a merge of it."""
    branch: str | None = None
    default_branch: str | None = None
    request: int | None = None
    """The number of the pull or merge request, if the event names one."""
    target: str | None = None
    """The commit that the request is to be merged into."""
    before: str | None = None
    """Where the branch stood before this push."""
    fork: str | None = None
    """The repository that the change comes from, if that is another."""
    has_secrets_for_forks: bool = False
    workflow: str | None = None
    """On GitLab, the pipeline's file may have any name."""


def read_pipeline(variables: Mapping[str, str]) -> Pipeline:
    given = {name: value.strip() for name, value in variables.items() if value.strip()}
    try:
        if given.get("GITHUB_ACTIONS") == "true":
            return _github(given)
        return _gitlab(given) if given.get("GITLAB_CI") == "true" else Pipeline()
    except KeyError as missing:
        raise HealError(f"this looks like a CI job, but {missing.args[0]} is not set") from None
    except ValueError as error:
        raise HealError(f"the job's event or variables cannot be read: {' '.join(str(error).split())[:300]}") from None


class _Repository(BaseModel):
    full_name: str = "(deleted)"
    default_branch: str | None = None


class _Side(BaseModel):
    sha: str
    ref: str
    repo: _Repository | None = None


class _PullRequest(BaseModel):
    number: int
    head: _Side
    base: _Side


class _WorkflowRun(BaseModel):
    html_url: str
    head_sha: str
    head_branch: str | None = None
    head_repository: _Repository | None = None


class _Event(BaseModel):
    repository: _Repository = _Repository()
    pull_request: _PullRequest | None = None
    workflow_run: _WorkflowRun | None = None
    before: str | None = None


def _github(given: Mapping[str, str]) -> Pipeline:
    event = _Event.model_validate_json(Path(given["GITHUB_EVENT_PATH"]).read_text("utf-8-sig"))
    server, repository, ref = given["GITHUB_SERVER_URL"], given["GITHUB_REPOSITORY"], given.get("GITHUB_REF", "")

    def fork(source: _Repository | None) -> str | None:
        name = (source or _Repository()).full_name
        return name if name != repository else None

    pipeline = Pipeline(
        Platform.GITHUB,
        repository,
        server,
        api=given["GITHUB_API_URL"],
        token=given.get("GITHUB_TOKEN") or given.get("GH_TOKEN", ""),
        url=f"{server}/{repository}/actions/runs/{given['GITHUB_RUN_ID']}",
        default_branch=event.repository.default_branch,
        has_secrets_for_forks=given.get("GITHUB_EVENT_NAME") in ("pull_request_target", "workflow_run"),
    )
    if pull := event.pull_request:
        head, target = pull.head, pull.base.sha
        return replace(
            pipeline, head=head.sha, branch=head.ref, request=pull.number, target=target, fork=fork(head.repo)
        )
    if run := event.workflow_run:
        source = fork(run.head_repository)
        return replace(pipeline, head=run.head_sha, branch=run.head_branch, url=run.html_url, fork=source)
    is_branch = ref.startswith("refs/heads/") and not ref.startswith("refs/heads/gh-readonly-queue/")
    branch = ref.removeprefix("refs/heads/") if is_branch else None
    return replace(pipeline, head=given["GITHUB_SHA"], branch=branch, before=_commit(event.before))


def _gitlab(given: Mapping[str, str]) -> Pipeline:
    # A fork's pipeline runs in the fork, and its merge request lives in the parent.
    repository = given.get("CI_MERGE_REQUEST_PROJECT_PATH") or given["CI_PROJECT_PATH"]
    source = given.get("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH", repository)
    return Pipeline(
        Platform.GITLAB,
        repository,
        given["CI_SERVER_URL"],
        api=given["CI_API_V4_URL"],
        token=given.get("GITLAB_TOKEN", ""),
        url=given.get("CI_PIPELINE_URL"),
        head=given.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or given["CI_COMMIT_SHA"],
        branch=given.get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME") or given.get("CI_COMMIT_BRANCH"),
        default_branch=given.get("CI_DEFAULT_BRANCH"),
        request=int(given.get("CI_MERGE_REQUEST_IID", 0)) or None,
        target=given.get("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
        before=_commit(given.get("CI_COMMIT_BEFORE_SHA")),
        fork=source if source != repository else None,
        workflow=given.get("CI_CONFIG_PATH"),
    )


def _commit(name: str | None) -> str | None:
    """Zeros stand for no commit."""
    return name if name and name.strip("0") else None

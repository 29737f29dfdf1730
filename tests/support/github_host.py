"""A stand-in for GitHub. Requests, replies and events are checked by the models of its OpenAPI description."""

import inspect
import json

from githubkit import GitHub
from githubkit_schemas.latest import models

from support.api_shapes import check, shaped
from support.forges import REPOSITORY, WRITE_TOKEN, Host

LONGEST_BODY = 65_536
_CLIENT = GitHub()


class GitHubHost(Host):
    has_drafts = True

    @property
    def origin(self):
        return f"{self.url}/{REPOSITORY}"

    @property
    def routes(self):
        repository = f"/api/v3/repos/{REPOSITORY}"
        return {
            "GET /api/v3/user": lambda **_: (403, {"message": "Resource not accessible by integration"}, {}),
            f"GET {repository}/pulls": self._list_pulls,
            f"POST {repository}/pulls": self._create_pull,
            rf"GET {repository}/pulls/(\d+)": lambda n, **_: (200, self._pull(self.requests[int(n) - 1]), {}),
            rf"PATCH {repository}/pulls/(\d+)": self._update_pull,
            rf"GET {repository}/issues/(\d+)/comments": self._list_comments,
            rf"POST {repository}/issues/(\d+)/comments": self._create_comment,
            rf"PATCH {repository}/issues/comments/(\d+)": self._update_comment,
        }

    def variables(self, token=WRITE_TOKEN, event="pull_request", branch="feature"):
        """Of a job for the commit at which `feature` began."""
        repository = {"full_name": REPOSITORY, "default_branch": "main"}
        source = {"full_name": self.requests[0].fork or REPOSITORY}
        if event == "push":
            pushed = {"before": self.git("rev-parse", f"{self.head}^"), "after": self.head}
            payload = shaped(models.WebhookPush, repository=repository, **pushed)
        elif event == "workflow_run":
            run = {"head_sha": self.head, "head_branch": branch, "head_repository": source, "html_url": self.url}
            payload = shaped(models.WebhookWorkflowRunCompleted, repository=repository, workflow_run=run)
        else:
            head, base = {"sha": self.head, "ref": branch, "repo": source}, {"sha": self.branches["main"]}
            pull = {"number": 1, "head": head, "base": base}
            payload = shaped(models.WebhookPullRequestSynchronize, repository=repository, pull_request=pull)
        (self.folder / "event.json").write_text(json.dumps(payload))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_API_URL": f"{self.url}/api/v3",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_REF": f"refs/heads/{branch}" if event == "push" else "refs/pull/1/merge",
            "GITHUB_SHA": self.head,
            "GITHUB_RUN_ID": "7",
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary.md"),
            "GITHUB_OUTPUT": str(self.folder / "output"),
            "GITHUB_TOKEN": token,
        }

    def _list_pulls(self, path, query, body):
        assert set(query) <= set(inspect.signature(_CLIENT.rest.pulls.list).parameters)
        found = [
            each
            for each in reversed(self.requests)
            if (each.is_open or query.get("state") == "all")
            and query.get("base") in (None, each.target)
            and query.get("head") in (None, f"{(each.fork or REPOSITORY).partition('/')[0]}:{each.source}")
        ]
        return self.page(found, lambda each: self._pull(each, models.PullRequestSimple), path, query)

    def _create_pull(self, body, **_):
        check(models.ReposOwnerRepoPullsPostBody, body)
        assert len(body["body"]) <= LONGEST_BODY
        if body["draft"] and not self.has_drafts:
            error = {"code": "custom", "message": "Draft pull requests are not supported in this repository."}
            return 422, shaped(models.ValidationError, message="Validation Failed", errors=[error]), {}
        request = self.add_request(body["head"], body["base"], body["title"], body["body"], body["draft"])
        return 201, self._pull(request), {}

    def _update_pull(self, number, body, **_):
        check(models.ReposOwnerRepoPullsPullNumberPatchBody, body)
        request = self.requests[int(number) - 1]
        request.is_open = body["state"] == "open"
        return 200, self._pull(request), {}

    def _list_comments(self, number, path, query, body):
        assert set(query) <= set(inspect.signature(_CLIENT.rest.issues.list_comments).parameters)
        return self.page([each for each in self.comments if each.request == int(number)], self._comment, path, query)

    def _create_comment(self, number, body, **_):
        check(models.ReposOwnerRepoIssuesIssueNumberCommentsPostBody, body)
        assert len(body["body"]) <= LONGEST_BODY
        return 201, self._comment(self.add_comment(number, body["body"])), {}

    def _update_comment(self, number, body, **_):
        check(models.ReposOwnerRepoIssuesCommentsCommentIdPatchBody, body)
        assert len(body["body"]) <= LONGEST_BODY
        return 200, self._comment(self.edit_comment(number, body["body"])), {}

    def _pull(self, request, model=models.PullRequest):
        source = {"full_name": request.fork or REPOSITORY}
        return shaped(
            model,
            number=request.number,
            html_url=f"{self.url}/{REPOSITORY}/pull/{request.number}",
            state="open" if request.is_open else "closed",
            head={"ref": request.source, "sha": self.branches.get(request.source, "0" * 40), "repo": source},
            base={"ref": request.target},
        )

    def _comment(self, comment):
        user = {"login": "github-actions[bot]", "type": "Bot"} if comment.by_heal else {"type": "User"}
        url = f"{self.url}/{REPOSITORY}/pull/{comment.request}#issuecomment-{comment.id}"
        return shaped(models.IssueComment, id=comment.id, body=comment.body, user=user, html_url=url)

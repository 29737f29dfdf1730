"""A stand-in for GitHub. Requests, replies and events are checked by the models of its OpenAPI description."""

import hmac
import inspect
import itertools
import json
import uuid
from datetime import UTC, datetime, timedelta

from githubkit import GitHub
from githubkit_schemas.latest import models

from support.api_shapes import check, shaped
from support.chats import Mention, Reply
from support.forges import REPOSITORY, WRITE_TOKEN, Comment, Host

LONGEST_BODY = 65_536
WEBHOOK_SECRET = "github-webhook-secret"
_CLIENT = GitHub()


def ago(seconds):
    return (datetime.now(UTC) - timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


class GitHubHost(Host):
    """As a channel it has what `support.chats` lists. A thread is the number of an issue or a pull request."""

    has_drafts = True
    person, stranger = "member", "stranger"

    def __init__(self, folder, source):
        super().__init__(folder, source)
        self.commit_comments, self.token_requests, self.numbers = [], [], itertools.count(1001)

    @property
    def secrets(self):
        """TENANT_GITHUB_TOKEN is for a tenant's `github.token-env`."""
        return {"GITHUB_WEBHOOK_SECRET": WEBHOOK_SECRET, "TENANT_GITHUB_TOKEN": WRITE_TOKEN}

    @property
    def table(self):
        return {"url": self.url, "api": f"{self.url}/api/v3", "webhook-secret-env": "GITHUB_WEBHOOK_SECRET"}

    @property
    def replies(self):
        return [Reply(each.request, each.body, {}) for each in (*self.comments, *self.commit_comments) if each.by_heal]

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
            rf"GET {repository}/commits/(\w+)/comments": self._list_commit_comments,
            rf"POST {repository}/commits/(\w+)/comments": self._create_commit_comment,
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

    def mention(self, words, thread=None, person=person, secret=WEBHOOK_SECRET, age=0, issue=(), **comment):
        """A comment on a new issue, or on `thread`. The numbers of `requests` are pull requests."""
        number, user = thread or next(self.numbers), {"login": person, "type": "User"}
        topic = {"number": number, "title": "Totals are wrong", "body": "See the cart.", **dict(issue)}
        topic |= {"pull_request": {"url": self.url}} if number <= len(self.requests) else {}
        comment = {"id": next(self.numbers), "body": f"@heal {words}", "user": user, "updated_at": ago(age)} | comment
        fields = {"issue": topic, "comment": comment, "sender": comment["user"]}
        return self.event(models.WebhookIssueCommentCreated, secret, number, **fields)

    def failed_run(self, branch="feature", pull=None, person=person, age=0, **run):
        own, user = {"id": 1}, {"login": person}
        ends = {"head": {"ref": branch, "repo": own}, "base": {"ref": "main", "repo": own}}
        ends = {name: end | {"sha": "0", "repo": own | {"name": "shop", "url": self.url}} for name, end in ends.items()}
        pulls = [{"id": pull, "number": pull, "url": self.url, **ends}] if pull else []
        usual = {"name": "CI", "event": "pull_request" if pull else "push", "conclusion": "failure"}
        usual |= {"head_branch": branch, "head_sha": self.branches.get(branch, self.head), "head_repository": own}
        usual |= {"actor": user, "triggering_actor": user, "updated_at": ago(age), "pull_requests": pulls}
        run = usual | run
        return self.event(models.WebhookWorkflowRunCompleted, thread=pull or run["head_sha"], workflow_run=run)

    def event(self, model, secret=WEBHOOK_SECRET, thread="", **fields):
        payload = shaped(model, **{"repository": {"id": 1, "full_name": REPOSITORY}} | fields)
        return self.signed(json.dumps(payload).encode(), secret, thread)

    def signed(self, body, secret=WEBHOOK_SECRET, thread=""):
        signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
        headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": str(uuid.uuid4())}
        return Mention("/webhooks/github", headers, body, thread)

    def answer(self, method, path, query, body, token):
        if not path.startswith("/api/v3/app/installations/"):
            return super().answer(method, path, query, body, token)
        check(models.AppInstallationsInstallationIdAccessTokensPostBody, body)
        self.token_requests.append((path, token, body))
        return 201, shaped(models.InstallationToken, token=WRITE_TOKEN), {}

    def _list_commit_comments(self, commit, path, query, body):
        return self.page([each for each in self.commit_comments if each.request == commit], self._comment, path, query)

    def _create_commit_comment(self, commit, body, **_):
        check(models.ReposOwnerRepoCommitsCommitShaCommentsPostBody, body)
        self.commit_comments.append(Comment(len(self.commit_comments) + 1, commit, body["body"]))
        return 201, self._comment(self.commit_comments[-1]), {}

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

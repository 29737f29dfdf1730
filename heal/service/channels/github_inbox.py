"""GitHub's webhook. Only the body is signed, so an event's kind, id and time all come from there."""

import asyncio
import hmac
import re
from collections.abc import Mapping

from githubkit.webhooks import sign

from heal.evidence.diagnostic import shorten
from heal.report.fences import fence_for
from heal.service.channels.github import MARKER
from heal.service.channels.github_events import Event, Repository, Run, Topic, Writing
from heal.service.channels.grammar import Order, read_order
from heal.service.channels.mentions import around_mention
from heal.service.channels.receipts import Outcome, Receipt
from heal.service.channels.reception import Call, Reception, is_stale
from heal.service.messages import Channel, Thread
from heal_prompts import render

OWN_BRANCHES = "heal/"
LONGEST_CONTEXT = 8000
_QUICKLY_PARSED = 2000
_TESTS_ITS_BRANCH = ("push", "pull_request", "schedule", "workflow_dispatch")


class GitHubInbox:
    def __init__(self, reception: Reception, secret: str) -> None:
        self._reception, self._secret, self._tenants = reception, secret, reception.configuration.tenants

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Receipt:
        shown = headers.get("X-Hub-Signature-256", "")
        if not (shown.isascii() and hmac.compare_digest(shown, sign(self._secret, body))):
            return Receipt(Outcome.UNVERIFIED)
        if body.startswith(b"payload="):
            return Receipt(Outcome.MALFORMED, "Set the webhook's content type to application/json.")
        event = Event.model_validate_json(body)
        if not event.repository:
            return Receipt(Outcome.IGNORED)
        if not (tenant := self._reception.tenant_of_repository(event.repository.full_name)):
            return Receipt(Outcome.STRANGER, "No tenant has this repository.")
        if event.workflow_run and event.action == "completed":
            return await self._failure(tenant, event.repository, event.workflow_run)
        topic = event.issue or event.pull_request
        writing = {"created": event.comment, "submitted": event.review, "opened": topic}.get(event.action)
        if not topic or not writing:
            return Receipt(Outcome.IGNORED)
        return await self._mention(tenant, event, event.repository.full_name, topic, writing)

    async def _mention(self, tenant: str, event: Event, repository: str, topic: Topic, writing: Writing) -> Receipt:
        author, text, own = writing.user, writing.body or "", self._tenants[tenant]
        if not author or author.type == "Bot" or author != event.sender or text.startswith(MARKER):
            return Receipt(Outcome.IGNORED)
        if author.login.lower() not in own.people.github:
            return Receipt(Outcome.STRANGER, "The author is not among the tenant's people.github.")
        name = self._reception.configuration.github.mention.removesuffix("[bot]")
        # The longest comments take a second to parse, for which other deliveries should not wait.
        is_long = len(text) > _QUICKLY_PARSED
        parts = await asyncio.to_thread(around_mention, text, name) if is_long else around_mention(text, name)
        if not parts:
            return Receipt(Outcome.IGNORED)
        if not (written := writing.submitted_at or writing.updated_at) or is_stale(written.timestamp()):
            return Receipt(Outcome.STALE)
        order = read_order(parts[1], own.repositories, preamble=parts[0])
        is_pull = bool(event.pull_request or topic.pull_request)
        call = Call(
            f"github:{event.action}:{'issue' if event.issue else 'pull'}:{writing.id}",
            Thread(tenant, Channel.GITHUB, f"{repository.lower()}#{topic.number}"),
            author.login,
            order,
            {"repository": repository, "number": str(topic.number)},
            repository=repository,
            pull=topic.number if is_pull else None,
            context=_context(order, topic, writing, is_pull),
        )
        return await self._reception.admit(call)

    async def _failure(self, tenant: str, repository: Repository, run: Run) -> Receipt:
        own, branch, name = self._tenants[tenant], run.head_branch, repository.full_name
        watched = {workflow.strip().lower() for workflow in own.github.failed_workflows}
        if run.conclusion != "failure" or not watched & {"*", (run.name or "").lower()}:
            return Receipt(Outcome.IGNORED)
        is_ours = run.head_repository and run.head_repository.id == repository.id
        if not is_ours or not branch or branch.startswith(OWN_BRANCHES) or run.event not in _TESTS_ITS_BRANCH:
            return Receipt(Outcome.IGNORED)
        actor = run.triggering_actor or run.actor
        if not actor or actor.login.lower() not in own.people.github:
            return Receipt(Outcome.STRANGER, "The actor is not among the tenant's people.github.")
        if is_stale(run.updated_at.timestamp()):
            return Receipt(Outcome.STALE)
        # The list also holds the requests that others have opened from this branch into their forks.
        pulls = (each for each in run.pull_requests if each and each.head.ref == branch)
        pull = min((each.number for each in pulls if each.base.repo.id == repository.id), default=None)
        key = f"{name.lower()}#{pull}" if pull else f"{name.lower()}@{branch}"
        call = Call(
            f"github:failed:{key}:{run.head_sha}",  # However many workflows a commit fails, it is mended once.
            Thread(tenant, Channel.GITHUB, key),
            actor.login,
            Order(branch=None if pull else branch),
            {"repository": name} | ({"number": str(pull)} if pull else {"commit": run.head_sha}),
            repository=name,
            pull=pull,
        )
        return await self._reception.admit(call)


def _context(order: Order, topic: Topic, writing: Writing, is_pull: bool) -> str:
    if is_pull and not order.text:
        return ""  # The failing tests are the request.
    # Whoever called heal has not seen what an HTML comment hides.
    body = "" if writing is topic else re.sub(r"<!--.*?(?:-->|\Z)", "", topic.body or "", flags=re.DOTALL)
    place = f"The request is a comment on these lines of {writing.path}:\n{writing.diff_hunk}" if writing.path else ""
    quoted = "\n\n".join(shorten(part.strip(), LONGEST_CONTEXT) for part in (topic.title, body, place) if part.strip())
    kind = "pull request" if is_pull else "issue"
    return render("thread_context", asked=bool(order.text), kind=kind, quoted=quoted, fence=fence_for(quoted))

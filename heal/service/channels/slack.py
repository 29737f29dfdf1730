"""Slack: mentions and direct messages from the Events API, and answers in their threads."""

import re
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any, cast

from pydantic import BaseModel
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.signature import SignatureVerifier

from heal.ci.forge import REQUEST_SECONDS, Busy
from heal.errors import HealError
from heal.service.channels.grammar import read_order
from heal.service.channels.receipts import SILENT, Outcome, Receipt
from heal.service.channels.reception import Call, Reception
from heal.service.channels.replies import seconds_in
from heal.service.channels.wording import fingerprint, heading, link, plain_body
from heal.service.configuration import Configuration
from heal.service.messages import Answer, Channel, Thread

_LONGEST_SECTION, _LONGEST_BODY = 3000, 9000
_FROM_A_PERSON = (None, "file_share", "thread_broadcast")
_PASSING = ("ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout")


class _Event(BaseModel):
    user: str
    channel: str
    ts: str
    text: str = ""
    thread_ts: str | None = None
    team: str | None = None
    user_team: str | None = None


class _Authorization(BaseModel):
    user_id: str


class _Envelope(BaseModel):
    type: str
    challenge: str = ""
    team_id: str = ""
    event: dict[str, Any] = {}
    authorizations: list[_Authorization] = []


class SlackInbox:
    def __init__(self, reception: Reception, secret: str) -> None:
        self._reception, self._verifier = reception, SignatureVerifier(secret)

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Receipt:
        sent = headers.get("X-Slack-Request-Timestamp", "")[:20]  # The SDK's sum overflows on a huge one.
        if not self._verifier.is_valid(body, sent, headers.get("X-Slack-Signature", "")):
            return Receipt(Outcome.UNVERIFIED)
        envelope = _Envelope.model_validate_json(body)
        if envelope.type == "url_verification":
            return Receipt(Outcome.ANSWERED, content={"challenge": envelope.challenge})
        if not _calls_heal(envelope.event):
            return Receipt(Outcome.IGNORED)
        event = _Event.model_validate(envelope.event)
        # In a shared channel the envelope names heal's workspace, and not the speaker's.
        person = f"{event.user_team or event.team or envelope.team_id}/{event.user}"
        if not (tenant := self._reception.tenant_of_chatter(Channel.SLACK, person)):
            return Receipt(Outcome.STRANGER)
        me = re.escape(envelope.authorizations[0].user_id) if envelope.authorizations else r"\w+"
        *before, after = map(_unmarked, re.split(rf"<@{me}(?:\|[^<>]*)?>", event.text, maxsplit=1))
        order = read_order(after, self._reception.configuration.tenants[tenant].repositories, "".join(before))
        root = event.thread_ts or event.ts
        call = Call(
            f"slack:{event.channel}:{event.ts}",  # One message can arrive as two events.
            Thread(tenant, Channel.SLACK, f"{event.channel}/{root}"),
            person,
            order,
            {"channel": event.channel, "thread_ts": root},
            opens_thread=root == event.ts,
        )
        return await self._reception.admit(call)


def _calls_heal(event: Mapping[str, Any]) -> bool:
    kind = event.get("type")
    is_addressed = kind == "app_mention" or (kind == "message" and event.get("channel_type") == "im")
    return is_addressed and event.get("subtype") in _FROM_A_PERSON and not (event.get("bot_id") or event.get("edited"))


def _unmarked(text: str) -> str:
    """As it was typed. Slack makes a link even of `cart.py`."""

    def typed(found: re.Match[str]) -> str:
        target, _, label = found[1].partition("|")
        if target.startswith(("@", "#", "!")):
            return target[0].replace("!", "@") + (label.lstrip("@") or target[1:])
        return (label or target) if target.endswith(label) else f"{label} ({target})"

    return re.sub("<([^<>]+)>", typed, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def reply(configuration: Configuration, thread: Thread, reply_to: Mapping[str, str], answer: Answer) -> None:
    if not (settings := configuration.slack):
        raise HealError("the configuration has no [slack]")
    token, marker = settings.bot_token_env.read(), f"heal-{fingerprint(thread, answer)}"
    client: Any = WebClient(token, f"{settings.api}/", REQUEST_SECONDS, logger=SILENT, retry_handlers=[])
    title = f"*{heading(answer)}*" + (f"\n<{address}>" if (address := link(answer)) else "")
    body = plain_body(answer, _LONGEST_BODY)
    parts = (body[start : start + _LONGEST_SECTION] for start in range(0, len(body), _LONGEST_SECTION))
    blocks = [
        {"type": "section", "block_id": marker, "text": {"type": "mrkdwn", "text": title, "verbatim": True}},
        *({"type": "section", "text": {"type": "plain_text", "text": part, "emoji": False}} for part in parts),
    ]
    channel, root = reply_to["channel"], reply_to["thread_ts"]
    try:
        if not _has_said(client, channel, root, marker):
            quiet = {"unfurl_links": False, "unfurl_media": False}
            client.chat_postMessage(channel=channel, thread_ts=root, text=heading(answer), blocks=blocks, **quiet)
    except SlackApiError as error:
        raise _explain(cast(Any, error).response) from None
    except (OSError, HTTPException) as error:
        raise Busy(f"Slack did not answer: {type(error).__name__}") from None


def _has_said(client: Any, channel: str, root: str, marker: str) -> bool:
    try:
        pages = client.conversations_replies(channel=channel, ts=root, limit=200)
        own = (message for page in pages for message in page["messages"] if message.get("bot_id"))
        return any(block.get("block_id") == marker for message in own for block in message.get("blocks", ()))
    except SlackApiError as error:
        if cast(Any, error).response.get("error") != "missing_scope":
            raise
        return False  # Without the right to read the thread, twice is better than never.


def _explain(response: Any) -> HealError:
    said = str(response.get("error"))[:100]
    if response.status_code == 429 or response.status_code >= 500 or said in _PASSING:
        return Busy(f"Slack answered {said}", seconds_in(response.headers, "Retry-After"))
    return HealError(f"Slack answered {said}")

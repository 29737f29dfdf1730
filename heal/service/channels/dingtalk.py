"""DingTalk's OpenAPI. Answers go through it, as a message's own webhook is a credential and soon expires."""

import json
from collections.abc import Mapping
from typing import Any

import httpx

from heal.ci.forge import REQUEST_SECONDS, Busy
from heal.errors import HealError
from heal.service.channels.replies import seconds_in
from heal.service.channels.wording import heading, link, plain_body
from heal.service.configuration import Configuration, DingTalkSettings
from heal.service.messages import Answer, Thread

_LONGEST_BODY = 14_000
"""In bytes as sent. With the heading and the link there may be 15,000."""
_RATE_LIMITS = ("qpslimit", "too.fast", "toofast", "too.many.group", "too.many.people", "throttling")


def reply(configuration: Configuration, thread: Thread, reply_to: Mapping[str, str], answer: Answer) -> None:
    """DingTalk has no way to say a thing only once."""
    if not (settings := configuration.dingtalk):
        raise HealError("the configuration has no [dingtalk]")
    text = plain_body(answer, _LONGEST_BODY, lambda text: len(json.dumps(text, ensure_ascii=False).encode()))
    content = json.dumps(
        {"content": "\n".join(filter(None, [heading(answer), link(answer), text]))}, ensure_ascii=False
    )
    body = {"robotCode": reply_to["robot"], "msgKey": "sampleText", "msgParam": content}
    credentials = {"appKey": settings.client_id, "appSecret": settings.client_secret_env.read()}
    token = call(settings, "oauth2/accessToken", credentials)["accessToken"]
    if "group" in reply_to:
        call(settings, "robot/groupMessages/send", body | {"openConversationId": reply_to["group"]}, token)
    elif call(settings, "robot/oToMessages/batchSend", body | {"userIds": [reply_to["user"]]}, token).get(
        "flowControlledStaffIdList"
    ):
        raise Busy("DingTalk's rate limit was reached")


def call(settings: DingTalkSettings, path: str, body: Mapping[str, object], token: str = "") -> Any:
    """The SDK's own calls have a fixed address and no time-out."""
    headers = {"x-acs-dingtalk-access-token": token} if token else {}
    try:
        response = httpx.post(f"{settings.api}/v1.0/{path}", json=body, headers=headers, timeout=REQUEST_SECONDS)
        said = response.json()
    except (httpx.HTTPError, ValueError) as error:
        raise Busy(f"DingTalk did not answer: {type(error).__name__}") from None
    if response.is_success:
        return said
    complaint = f"DingTalk answered {response.status_code}: {str(said.get('code'))[:100]}"
    if response.status_code == 429 or response.is_server_error or any(s in complaint.lower() for s in _RATE_LIMITS):
        raise Busy(complaint, seconds_in(response.headers, "Retry-After"))
    raise HealError(complaint)

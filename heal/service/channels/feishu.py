"""Feishu's and Lark's API: who the bot is, and answers in a thread."""

# pyright: reportMissingTypeStubs=false

import json
from collections.abc import Mapping
from typing import Any

import lark_oapi
from lark_oapi.core.exception import ObtainAccessTokenException

from heal.ci.forge import REQUEST_SECONDS, Busy
from heal.errors import HealError
from heal.service.channels.replies import seconds_in
from heal.service.channels.wording import fingerprint, heading, link, plain_body
from heal.service.configuration import Configuration, FeishuSettings
from heal.service.messages import Answer, Thread

_LONGEST_BODY = 25_000
"""In bytes as sent. The whole request may have 30 KB."""
_RATE_LIMITS = (99991400, 230020, 11232)
_NO_THREADS_HERE = (230071, 230072)
"""The group has none, or the message is a bundle of others."""


class _NoThreads(HealError):
    pass


def own_open_id(settings: FeishuSettings) -> str:
    return _call(settings, "GET", "/open-apis/bot/v3/info")["bot"]["open_id"]


def reply(configuration: Configuration, thread: Thread, reply_to: Mapping[str, str], answer: Answer) -> None:
    """As a post, whose text is only text: a plain message would have its tags and links read."""
    if not (settings := configuration.feishu):
        raise HealError("the configuration has no [feishu]")
    rows = [[{"tag": "a", "text": address, "href": address}]] if (address := link(answer)) else []
    text = plain_body(answer, _LONGEST_BODY, lambda text: len(_json(_json(text)).encode()))
    post = {"zh_cn": {"title": heading(answer), "content": [*rows, [{"tag": "text", "text": text}]]}}
    body = {"msg_type": "post", "content": _json(post), "uuid": fingerprint(thread, answer)}
    path, message = "/open-apis/im/v1/messages/:message_id/reply", reply_to["message_id"]
    try:
        _call(settings, "POST", path, body | {"reply_in_thread": True}, message_id=message)
    except _NoThreads:
        _call(settings, "POST", path, body, message_id=message)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _call(settings: FeishuSettings, method: str, path: str, body: object = None, **parts: str) -> Any:
    lark: Any = lark_oapi
    app = lark.Client.builder().app_id(settings.app_id).app_secret(settings.app_secret_env.read())
    request = lark.BaseRequest.builder().http_method(lark.HttpMethod[method]).uri(path).paths(parts).body(body)
    request = request.headers({"Content-Type": "application/json; charset=utf-8"})
    try:
        client = app.domain(settings.api).timeout(REQUEST_SECONDS).build()
        raw = client.request(request.token_types({lark.AccessTokenType.TENANT}).build()).raw
        said = json.loads(raw.content)
    except ObtainAccessTokenException as error:
        kind = Busy if error.code in _RATE_LIMITS else HealError
        raise kind(f"Feishu gave no token ({error.code}): check feishu.app-id and its secret") from None
    except (OSError, ValueError) as error:
        raise Busy(f"Feishu did not answer: {type(error).__name__}") from None
    if (code := said.get("code")) == 0:
        return said
    complaint = f"Feishu answered {code}: {str(said.get('msg'))[:200]}"
    if raw.status_code == 429 or raw.status_code >= 500 or code in _RATE_LIMITS:
        raise Busy(complaint, seconds_in(raw.headers, "x-ogw-ratelimit-reset"))
    raise (_NoThreads if code in _NO_THREADS_HERE else HealError)(complaint)

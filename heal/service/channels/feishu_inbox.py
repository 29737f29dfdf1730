"""Feishu's events. The SDK's dispatcher cannot await the desk, and decrypts before it verifies, so it is not used."""

# pyright: reportMissingTypeStubs=false

import asyncio
import contextlib
import hashlib
import hmac
import logging
import re
from collections.abc import Mapping
from typing import Any

from lark_oapi.core.utils.decryptor import AESCipher
from pydantic import BaseModel

from heal.errors import HealError
from heal.service.channels.feishu import own_open_id
from heal.service.channels.grammar import read_order
from heal.service.channels.receipts import Outcome, Receipt
from heal.service.channels.reception import DESK_SECONDS, Call, Reception, is_stale
from heal.service.configuration import FeishuSettings
from heal.service.messages import Channel, Thread, Unavailable

_LONGEST_CHALLENGE = 2000


class _Sealed(BaseModel):
    encrypt: str


class _Header(BaseModel):
    event_type: str = ""
    token: str = ""


class _Envelope(BaseModel):
    type: str = ""
    token: str = ""
    challenge: str = ""
    header: _Header = _Header()
    event: dict[str, Any] = {}


class _Ids(BaseModel):
    open_id: str | None = None


class _Sender(BaseModel):
    sender_id: _Ids
    sender_type: str


class _Mention(BaseModel):
    key: str
    id: _Ids
    name: str = ""


class _Message(BaseModel):
    message_id: str
    root_id: str | None = None
    create_time: float
    chat_type: str
    message_type: str
    content: str
    mentions: list[_Mention] | None = None


class _Event(BaseModel):
    sender: _Sender
    message: _Message


class _Piece(BaseModel):
    text: str = ""
    user_id: str = ""
    """Of a mention: its placeholder."""


class _Content(BaseModel):
    text: str = ""
    title: str | None = None
    content: list[list[_Piece]] = []


class FeishuInbox:
    def __init__(self, reception: Reception, settings: FeishuSettings) -> None:
        self._reception, self._settings, self._me = reception, settings, ""
        self._key, self._token = settings.encrypt_key_env.read(), settings.verification_token_env.read()
        settings.app_secret_env.read()

    async def learn_own_id(self) -> None:
        """By which a mention of heal is told from another's."""
        try:
            self._me = self._me or await asyncio.wait_for(asyncio.to_thread(own_open_id, self._settings), DESK_SECONDS)
        except (HealError, TimeoutError) as error:
            logging.getLogger("heal.gateway").warning("Feishu has not said who the bot is. %s", error)

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Receipt:
        prefix = headers.get("X-Lark-Request-Timestamp", "") + headers.get("X-Lark-Request-Nonce", "") + self._key
        signature = hashlib.sha256(prefix.encode(errors="replace") + body).hexdigest()
        if not _same(headers.get("X-Lark-Signature", ""), signature):
            # A challenge comes unsigned. All failures look alike, or they would tell of the padding.
            with contextlib.suppress(ValueError):
                return self._challenge(self._open(body[:_LONGEST_CHALLENGE]))
            return Receipt(Outcome.UNVERIFIED)
        envelope = self._open(body)
        if envelope.type == "url_verification":
            return self._challenge(envelope)
        if envelope.header.event_type != "im.message.receive_v1":
            return Receipt(Outcome.IGNORED)
        if not _same(envelope.header.token, self._token):
            return Receipt(Outcome.UNVERIFIED)
        return await self._hear(_Event.model_validate(envelope.event))

    def _open(self, body: bytes) -> _Envelope:
        return _Envelope.model_validate_json(
            AESCipher(self._key).decrypt_str(_Sealed.model_validate_json(body).encrypt)
        )

    def _challenge(self, envelope: _Envelope) -> Receipt:
        if envelope.type != "url_verification" or not _same(envelope.token, self._token):
            return Receipt(Outcome.UNVERIFIED)
        return Receipt(Outcome.ANSWERED, content={"challenge": envelope.challenge})

    async def _hear(self, event: _Event) -> Receipt:
        message, person = event.message, event.sender.sender_id.open_id or ""
        if event.sender.sender_type != "user" or message.message_type not in ("text", "post"):
            return Receipt(Outcome.IGNORED)
        if is_stale(message.create_time / 1000):
            return Receipt(Outcome.STALE)
        if message.mentions:
            await self.learn_own_id()
            if not self._me:
                raise Unavailable
        own = next((each.key for each in message.mentions or () if each.id.open_id == self._me), None)
        if not own and message.chat_type != "p2p":
            return Receipt(Outcome.IGNORED)
        if not (tenant := self._reception.tenant_of_chatter(Channel.FEISHU, person)):
            return Receipt(Outcome.STRANGER)
        before, after = _around(own, message)
        call = Call(
            f"feishu:{message.message_id}",
            Thread(tenant, Channel.FEISHU, message.root_id or message.message_id),
            person,
            read_order(after, self._reception.configuration.tenants[tenant].repositories, before),
            {"message_id": message.message_id},
            opens_thread=not message.root_id,
        )
        return await self._reception.admit(call)


def _around(own: str | None, message: _Message) -> tuple[str, str]:
    """The text before and after heal's placeholder, with names in place of the others."""
    content = _Content.model_validate_json(message.content)
    rows = ("".join(piece.text or piece.user_id for piece in row) for row in content.content)
    text = content.text or "\n".join([content.title or "", *rows])
    names = {each.key: f"@{each.name}" for each in message.mentions or ()}
    parts = re.split(rf"{re.escape(own)}(?!\d)", text, maxsplit=1) if own else [text]
    *before, after = (re.sub(r"@_user_\d+", lambda found: names.get(found[0], found[0]), part) for part in parts)
    return "".join(before), after


def _same(shown: str, secret: str) -> bool:
    return shown.isascii() and hmac.compare_digest(shown.encode(), secret.encode())

"""DingTalk's Stream mode: heal calls DingTalk, so nothing needs a signature. Its webhooks would not sign the body.

The SDK routes and acknowledges the frames. Its own connection loop is never run: that blocks the event loop, cannot
be cancelled, logs its ticket, and opens a socket to a public address to learn this machine's.
"""

# pyright: reportMissingTypeStubs=false

import asyncio
import contextlib
import json
import logging
from typing import Any
from urllib.parse import urlencode

from dingtalk_stream import CallbackHandler, ChatbotMessage, Credential, DingTalkStreamClient
from prometheus_client import Gauge
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel
from websockets.asyncio.client import connect

from heal.errors import HealError
from heal.service.channels.dingtalk import call
from heal.service.channels.grammar import read_order
from heal.service.channels.receipts import SILENT, Outcome, Receipt
from heal.service.channels.reception import Call, Reception, is_stale
from heal.service.configuration import DingTalkSettings
from heal.service.messages import Channel, Thread

_LONGEST_PAUSE = 60
_DIRECT = "1"
_log = logging.getLogger("heal.gateway")


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Text(_Part):
    content: str = ""


class _Piece(_Part):
    text: str = ""


class _RichText(_Part):
    rich_text: list[_Piece] = []


class _Message(_Part):
    msg_id: str
    msgtype: str
    create_at: float
    conversation_id: str
    conversation_type: str
    robot_code: str
    sender_corp_id: str = ""
    sender_staff_id: str = ""
    is_in_at_list: bool = False
    text: _Text = _Text()
    content: _RichText = _RichText()


class DingTalkInbox(CallbackHandler):
    def __init__(self, reception: Reception, settings: DingTalkSettings) -> None:
        super().__init__()
        self._reception, self._settings, self._secret = reception, settings, settings.client_secret_env.read()
        self._client: Any = DingTalkStreamClient(Credential(settings.client_id, self._secret), SILENT)
        self._client.register_callback_handler(ChatbotMessage.TOPIC, self)
        self._connected = Gauge(
            "heal_gateway_dingtalk_connected", "1 while the stream is open.", registry=reception.tally.registry
        )

    async def listen(self) -> None:
        """Until cancelled."""
        pause = 0.1
        while True:
            try:
                await self._converse()
                pause = 0.1
            except Exception as error:
                why = error if isinstance(error, HealError) else type(error).__name__
                _log.warning("DingTalk's stream is down, and will be opened again: %s", why)
                pause = min(_LONGEST_PAUSE, pause * 2)
            await asyncio.sleep(pause)

    async def _converse(self) -> None:
        subscription = {"type": "CALLBACK", "topic": ChatbotMessage.TOPIC}
        asked = {"clientId": self._settings.client_id, "clientSecret": self._secret, "subscriptions": [subscription]}
        way = await asyncio.to_thread(call, self._settings, "gateway/connections/open", asked)
        address = f"{way['endpoint']}?{urlencode({'ticket': way['ticket']})}"
        most = self._reception.configuration.gateway.request_bytes
        async with connect(address, logger=SILENT, max_size=most) as socket:
            self._client.websocket = socket
            with self._connected.track_inprogress():
                # One at a time, which keeps a conversation's messages in their order.
                async for frame in socket:
                    with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
                        if await self._client.route_message(json.loads(frame)) == DingTalkStreamClient.TAG_DISCONNECT:
                            return

    async def process(self, message: Any) -> Any:
        outcome = (await self._reception.tally.settle(Channel.DINGTALK, self._hear(message.data))).outcome
        return 200 if outcome.status == 200 else 500, outcome.label

    async def _hear(self, data: object) -> Receipt:
        message = _Message.model_validate(data)
        is_direct = message.conversation_type == _DIRECT
        if message.msgtype not in ("text", "richText") or not (is_direct or message.is_in_at_list):
            return Receipt(Outcome.IGNORED)
        if is_stale(message.create_at / 1000):
            return Receipt(Outcome.STALE)
        person = f"{message.sender_corp_id}/{message.sender_staff_id}"
        if not (name := self._reception.tenant_of_chatter(Channel.DINGTALK, person)):
            return Receipt(Outcome.STRANGER)
        tenant = self._reception.configuration.tenants[name]
        # DingTalk takes the mention out of plain text, but leaves it as a piece of rich text.
        pieces = [piece.text for piece in message.content.rich_text]
        if pieces and pieces[0].startswith("@") and len(pieces[0].split()) == 1:
            del pieces[0]
        order = read_order(message.text.content or "".join(pieces), tenant.repositories)
        # It has no threads, so a conversation has one for each repository and branch.
        repository = order.repository or tenant.home_repository
        key = f"{message.conversation_id}:{(repository or '').lower()}@{order.branch or ''}"
        place = {"user": message.sender_staff_id} if is_direct else {"group": message.conversation_id}
        heard = Call(
            f"dingtalk:{message.msg_id}",
            Thread(name, Channel.DINGTALK, key),
            person,
            order,
            {"robot": message.robot_code} | place,
            opens_thread=not repository,
            repository=repository,
        )
        return await self._reception.admit(heard)

"""A stand-in for DingTalk's Stream mode: see `support.chats`. A thread is a conversation."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass

import httpx
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from support.chats import ChatHost, Reply
from support.deliveries import eventually

CLIENT_SECRET, TOPIC = "dingtalk-client-secret", "/v1.0/im/bot/messages/get"


@dataclass(frozen=True)
class Frame:
    host: "DingTalkHost"
    data: dict
    thread: str = ""
    kind: str = "CALLBACK"
    topic: str = TOPIC

    def send(self, gateway=None):
        """Down the stream, once heal has opened it. The acknowledgement is returned in the form of a webhook's."""
        number = str(next(self.host.numbers))
        headers = {"messageId": number, "topic": self.topic, "contentType": "application/json"}
        frame = {"specVersion": "1.0", "type": self.kind, "headers": headers, "data": json.dumps(self.data)}
        eventually(lambda: self.host.streams)[-1].send(json.dumps(frame))
        said = eventually(lambda: self.host.acknowledgements.get(number))
        data = json.loads(said["data"])
        return httpx.Response(said["code"], json={"outcome": data.get("response"), **data})


class DingTalkHost(ChatHost):
    person, stranger = "ding1/member", "ding1/stranger"

    def __enter__(self):
        self.streams, self.acknowledgements, self.refused = [], {}, 0
        self._stream_server = serve(self._converse, "127.0.0.1", 0)
        threading.Thread(target=self._stream_server.serve_forever, daemon=True).start()
        return super().__enter__()

    def __exit__(self, *_):
        for stream in list(self.streams):
            stream.close()
        self._stream_server.shutdown()
        super().__exit__()

    @property
    def secrets(self):
        return {"DINGTALK_SECRET": CLIENT_SECRET}

    @property
    def table(self):
        return {"client-id": "ding-heal", "client-secret-env": "DINGTALK_SECRET", "api": self.url}

    def mention(self, words, thread=None, person=person, age=0, **fields):
        number, (organisation, user) = next(self.numbers), person.split("/")
        data = {"msgId": f"msg{number}", "conversationId": thread or f"cid{number}==", "conversationType": "2"}
        data |= {"createAt": int((time.time() - age) * 1000), "robotCode": "ding-heal", "isInAtList": True}
        data |= {"senderCorpId": organisation, "senderStaffId": user, "sessionWebhook": f"{self.url}/session-secret"}
        data |= {"msgtype": "text", "text": {"content": f" {words}"}} | fields
        return Frame(self, data, data["conversationId"])

    def answer(self, path, headers, body):
        if path == "/v1.0/gateway/connections/open":
            assert body["subscriptions"] == [{"type": "CALLBACK", "topic": TOPIC}]
            if body["clientSecret"] != CLIENT_SECRET:
                self.refused += 1
                return 401, {"code": "authFailed"}, {}
            port = self._stream_server.socket.getsockname()[1]
            return 200, {"endpoint": f"ws://127.0.0.1:{port}/connect", "ticket": "dingtalk-ticket"}, {}
        if path == "/v1.0/oauth2/accessToken":
            assert body["appSecret"] == CLIENT_SECRET
            return 200, {"accessToken": "t-dingtalk", "expireIn": 7200}, {}
        assert headers["x-acs-dingtalk-access-token"] == "t-dingtalk"
        assert body["msgKey"] == "sampleText" and len(body["msgParam"].encode()) <= 15_000
        assert path == f"/v1.0/robot/{'oToMessages/batchSend' if 'userIds' in body else 'groupMessages/send'}"
        thread = body.get("openConversationId") or body["userIds"][0]
        return self.record(Reply(thread, json.loads(body["msgParam"])["content"], body), {"processQueryKey": "1"})

    def _converse(self, stream):
        assert stream.request.path == "/connect?ticket=dingtalk-ticket"
        self.streams.append(stream)
        with contextlib.suppress(ConnectionClosed):
            for said in map(json.loads, stream):
                self.acknowledgements[said["headers"]["messageId"]] = said
        self.streams.remove(stream)

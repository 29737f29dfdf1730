"""A stand-in for Feishu: see `support.chats`."""

import base64
import hashlib
import json
import os
import re
import time

from Crypto.Cipher import AES
from Crypto.Util.Padding import pad

from support.chats import ChatHost, Mention, Reply

BOT, APP_SECRET, ENCRYPT_KEY, VERIFICATION_TOKEN = "ou_heal", "feishu-app-secret", "feishu-key", "feishu-verification"


class FeishuHost(ChatHost):
    person, stranger = "ou_member", "ou_stranger"

    def __init__(self):
        super().__init__()
        self._roots = {}

    @property
    def secrets(self):
        return {"FEISHU_SECRET": APP_SECRET, "FEISHU_KEY": ENCRYPT_KEY, "FEISHU_TOKEN": VERIFICATION_TOKEN}

    @property
    def table(self):
        keys = "app-secret-env", "encrypt-key-env", "verification-token-env"
        return {"app-id": "cli_heal", "api": self.url, **dict(zip(keys, self.secrets, strict=True))}

    def mention(self, words, thread=None, person=person, secret=ENCRYPT_KEY, age=0, sender_type="user", **fields):
        own, now = f"om_{next(self.numbers)}", str(int((time.time() - age) * 1000))
        self._roots[own] = thread or own
        message = {"message_id": own, "create_time": now, "chat_id": "oc_1", "chat_type": "group"}
        message |= {"message_type": "text", "content": json.dumps({"text": f"@_user_1 {words}"})}
        message["mentions"] = [{"key": "@_user_1", "id": {"open_id": BOT}, "name": "heal"}]
        message |= ({"root_id": thread, "parent_id": thread} if thread else {}) | fields
        event = {"sender": {"sender_id": {"open_id": person}, "sender_type": sender_type}, "message": message}
        header = {"event_id": own, "event_type": "im.message.receive_v1", "token": VERIFICATION_TOKEN}
        return self.signed(self.sealed({"schema": "2.0", "header": header, "event": event}), secret, thread or own)

    def sealed(self, payload):
        start = os.urandom(16)
        cipher = AES.new(hashlib.sha256(ENCRYPT_KEY.encode()).digest(), AES.MODE_CBC, start)
        sealed = start + cipher.encrypt(pad(json.dumps(payload).encode(), 16))
        return json.dumps({"encrypt": base64.b64encode(sealed).decode()}).encode()

    def signed(self, body, secret=ENCRYPT_KEY, thread=""):
        sent, nonce = str(int(time.time())), os.urandom(4).hex()
        signature = hashlib.sha256(f"{sent}{nonce}{secret}".encode() + body).hexdigest()
        headers = {"X-Lark-Request-Timestamp": sent, "X-Lark-Request-Nonce": nonce, "X-Lark-Signature": signature}
        return Mention("/webhooks/feishu", headers, body, thread)

    def answer(self, path, headers, body):
        if path == "/open-apis/auth/v3/tenant_access_token/internal":
            assert body["app_secret"] == APP_SECRET
            return 200, {"code": 0, "tenant_access_token": "t-feishu", "expire": 7200}, {}
        assert headers["Authorization"] == "Bearer t-feishu"
        if path == "/open-apis/bot/v3/info":
            return 200, {"code": 0, "bot": {"open_id": BOT}}, {}
        message = re.fullmatch(r"/open-apis/im/v1/messages/(\w+)/reply", path)[1]
        assert headers["Content-Type"].startswith("application/json")
        assert int(headers["Content-Length"]) <= 30_000 and len(body["uuid"]) <= 50
        if any(each.body["uuid"] == body["uuid"] for each in self.replies):
            return 200, {"code": 0}, {}
        post = json.loads(body["content"])["zh_cn"]
        text = "\n".join([post["title"], *(piece["text"] for row in post["content"] for piece in row)])
        return self.record(Reply(self._roots[message], text, body), {"code": 0})

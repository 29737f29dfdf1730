"""A stand-in for Slack: see `support.chats`."""

import hmac
import json
import time

from support.chats import ChatHost, Mention, Reply

BOT, SIGNING_SECRET, BOT_TOKEN = "UHEAL", "slack-signing-secret", "slack-bot-token"


class SlackHost(ChatHost):
    person, stranger = "T1/U1", "T1/U9"
    may_read_threads = True

    @property
    def secrets(self):
        return {"SLACK_SIGNING_SECRET": SIGNING_SECRET, "SLACK_BOT_TOKEN": BOT_TOKEN}

    @property
    def table(self):
        return {"signing-secret-env": "SLACK_SIGNING_SECRET", "bot-token-env": "SLACK_BOT_TOKEN", "api": self.url}

    def mention(self, words, thread=None, person=person, secret=SIGNING_SECRET, age=0, **fields):
        (team, user), ts = person.split("/"), f"{int(time.time())}.{next(self.numbers):06}"
        event = {"type": "app_mention", "user": user, "team": team, "channel": "C1", "ts": ts, "event_ts": ts}
        event |= {"text": f"<@{BOT}> {words}"} | ({"thread_ts": thread} if thread else {}) | fields
        envelope = {"type": "event_callback", "team_id": "T1", "event_id": f"Ev{ts}", "event": event}
        envelope["authorizations"] = [{"team_id": "T1", "user_id": BOT, "is_bot": True}]
        return self.signed(json.dumps(envelope).encode(), secret, age, thread or ts)

    def signed(self, body, secret=SIGNING_SECRET, age=0, thread=""):
        sent = str(int(time.time() - age))
        signature = hmac.new(secret.encode(), f"v0:{sent}:".encode() + body, "sha256").hexdigest()
        headers = {"X-Slack-Request-Timestamp": sent, "X-Slack-Signature": f"v0={signature}"}
        return Mention("/webhooks/slack", headers, body, thread)

    def answer(self, path, headers, body):
        assert headers["Authorization"] == f"Bearer {BOT_TOKEN}"
        if path == "/conversations.replies":
            said = [{"bot_id": "B1", **each.body} for each in self.replies if each.thread == body["ts"]]
            refusal = {"ok": False, "error": "missing_scope"}
            return 200, {"ok": True, "messages": said} if self.may_read_threads else refusal, {}
        assert path == "/chat.postMessage"
        texts = [block["text"]["text"] for block in body["blocks"]]
        assert len(texts) <= 50 and all(0 < len(text) <= 3000 for text in texts)
        return self.record(Reply(body["thread_ts"], "\n".join(texts), body), {"ok": True})

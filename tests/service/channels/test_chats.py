"""What is particular to Slack, Feishu and DingTalk."""

import json

import pytest

from heal.ci.forge import Busy
from heal.service.messages import Answer
from support.deliveries import Delivery, eventually
from support.dingtalk_host import Frame
from support.feishu_host import BOT, VERIFICATION_TOKEN

ANSWER = Answer("a", "healed", "Done.")


def test_slack_gets_its_challenge_back(serve):
    service = serve("slack")
    challenge = service.host.signed(b'{"type": "url_verification", "challenge": "abc"}')
    assert challenge.send(service.url).json()["challenge"] == "abc"


def test_slacks_markup_is_undone(serve):
    service = serve("slack")
    text = "hi <@UHEAL> <http://cart.py|cart.py>: a &lt; b &amp;lt; <https://a.invalid/?x&amp;y|this> <#C1|dev> <!here>"
    message = service.hear(service.host.mention("", text=text))
    assert message.text == "hi cart.py: a < b &lt; this (https://a.invalid/?x&y) #dev @here"


def test_slack_hears_direct_messages_but_no_bot_edit_or_other_workspace(serve):
    service = serve("slack")
    mention = service.host.mention
    for fields in ({"bot_id": "B1"}, {"subtype": "message_changed"}, {"edited": {"ts": "1"}}, {"type": "message"}):
        assert service.outcome(mention("fix it", **fields)) == "ignored"
    assert service.outcome(mention("fix it", user_team="T2")) == "stranger"
    assert service.outcome(mention("fix it", age=310)) == "unverified"
    assert service.hear(mention("", type="message", channel_type="im", text="fix it")).text == "fix it"


def test_slack_is_answered_without_the_right_to_read_threads(serve):
    service = serve("slack")
    service.host.may_read_threads = False
    service.answer(service.hear(service.host.mention("fix it")), ANSWER)
    assert service.host.replies[0].body["blocks"][1]["text"] == {"type": "plain_text", "text": "Done.", "emoji": False}


def test_feishus_unsigned_challenge_needs_the_key_and_the_token(serve):
    service = serve("feishu")
    asked = {"type": "url_verification", "challenge": "abc", "token": VERIFICATION_TOKEN}
    bodies = service.host.sealed(asked), service.host.sealed(asked | {"token": "guessed"}), json.dumps(asked).encode()
    right, *wrong = (Delivery("/webhooks/feishu", {}, body).send(service.url) for body in bodies)
    assert right.json()["challenge"] == "abc"
    assert [(each.status_code, each.json()) for each in wrong] == [(401, {"outcome": "unverified"})] * 2


def test_feishus_placeholders_become_names(serve):
    service = serve("feishu")
    mentions = [{"key": "@_user_10", "id": {"open_id": "ou_2"}, "name": "QA"}]
    assert service.outcome(service.host.mention("fix it", mentions=mentions)) == "ignored"
    mentions.append({"key": "@_user_1", "id": {"open_id": BOT}, "name": "heal"})
    rows = [[{"tag": "at", "user_id": key} for key in ("@_user_10", "@_user_1")], [{"tag": "text", "text": "修复"}]]
    post = {"message_type": "post", "content": json.dumps({"title": "", "content": rows}), "mentions": mentions}
    assert service.hear(service.host.mention("", **post)).text == "@QA修复"


def test_feishu_hears_direct_messages_but_no_bot(serve):
    service = serve("feishu")
    assert service.outcome(service.host.mention("fix it", sender_type="bot")) == "ignored"
    direct = service.host.mention("", chat_type="p2p", mentions=None, content='{"text": "fix it"}')
    assert service.hear(direct).text == "fix it"


@pytest.mark.parametrize("code", [230071, 230072])
def test_where_feishu_has_no_threads_it_gets_a_plain_reply(serve, code):
    service = serve("feishu")
    service.host.faults.append((400, {"code": code}, {}))
    service.answer(service.hear(service.host.mention("fix it")), ANSWER)
    assert "reply_in_thread" not in service.host.replies[0].body


def test_dingtalk_answers_a_direct_message_to_its_sender(serve):
    service = serve("dingtalk")
    service.answer(service.hear(service.host.mention("fix it", conversationType="1", isInAtList=False)), ANSWER)
    assert service.host.replies[0].body["userIds"] == ["member"]


def test_each_of_dingtalks_limits_on_robots_may_pass(serve):
    service = serve("dingtalk")
    message = service.hear(service.host.mention("fix it"))
    for code in ("send.too.fast", "send.byToken.tooFast", "too.many.group", "too.many.people"):
        service.host.faults.append((400, {"code": code}, {}))
        with pytest.raises(Busy):
            service.answer(message, ANSWER)


def test_a_dingtalk_conversation_has_a_thread_for_each_repository(serve):
    service = serve("dingtalk")
    said = "fix it", "repo=team/shop more", "repo=team/docs fix it"
    first, second, third = (service.hear(service.host.mention(words, thread="cid")).thread for words in said)
    assert first == second != third


def test_dingtalks_rich_text_is_read(serve):
    service = serve("dingtalk")
    content = {"richText": [{"text": "@heal"}, {"text": " fix it"}, {"type": "picture"}]}
    assert service.hear(service.host.mention("", msgtype="richText", text={}, content=content)).text == "fix it"


def test_dingtalks_stream_outlasts_bad_frames_and_a_disconnection(serve):
    service = serve("dingtalk")
    host = service.host
    assert Frame(host, {"opaque": "x"}, kind="SYSTEM", topic="ping").send().json()["opaque"] == "x"
    (first,) = host.streams
    for frame in ("{", "[]", '{"type": "CALLBACK", "headers": 1}'):
        first.send(frame)
    assert service.outcome(Frame(host, {"msgId": 1})) == "malformed"
    Frame(host, {}, kind="SYSTEM", topic="disconnect").send()
    eventually(lambda: host.streams and first not in host.streams)
    service.hear(host.mention("fix it"))


def test_a_wrong_secret_opens_no_dingtalk_stream(serve, caplog):
    service = serve("dingtalk", secrets={"DINGTALK_SECRET": "guessed"})
    eventually(lambda: "authFailed" in caplog.text)
    assert service.host.refused and not service.host.streams

"""What holds on each platform alike."""

import logging
import re

import pytest

from heal.ci.forge import Busy
from heal.errors import HealError
from heal.service.messages import Answer, Intent
from support.deliveries import Delivery, eventually
from support.forges import Fault

WEBHOOKS, CHATS = ["github", "slack", "feishu"], ["slack", "feishu", "dingtalk"]
everywhere = pytest.mark.parametrize("channel", ["github", *CHATS])
HEALED = Answer("a1", "healed", "Rounded the total.", pull_request="https://example.invalid/team/shop/pull/2")


@everywhere
def test_a_mention_is_stored_once_and_answered_in_its_thread(serve, channel):
    service = serve(channel)
    mention = service.host.mention("round the total")
    message = service.hear(mention)
    service.hear(mention)
    assert service.messages == [message]
    assert (message.thread.tenant, message.repository, message.intent) == ("shop", "team/shop", Intent.WORK)
    assert message.text.splitlines()[0] == "round the total"
    service.answer(message, HEALED)
    (said,) = service.host.replies
    assert said.thread == mention.thread
    assert HEALED.summary in said.text and HEALED.pull_request in said.text


@everywhere
def test_follow_ups_and_commands_stay_in_the_thread(serve, channel):
    service = serve(channel)
    first = service.host.mention("plan: round the total")
    service.hear(first)
    for words in ("also add a test", "Approve!", "cancel"):
        service.hear(service.host.mention(words, thread=first.thread))
    assert [each.intent for each in service.messages] == ["plan", "work", "approve", "cancel"]
    assert len({each.thread for each in service.messages}) == 1
    assert service.hear(service.host.mention("something else")).thread != service.messages[0].thread


@everywhere
def test_a_stranger_starts_and_stops_nothing(serve, channel):
    service = serve(channel)
    host, first = service.host, service.host.mention("fix it")
    service.hear(first)
    assert service.outcome(host.mention("fix it", person=host.stranger)) == "stranger"
    assert service.outcome(host.mention("cancel", thread=first.thread, person=host.stranger)) == "stranger"
    assert len(service.messages) == 1 and not host.replies


@everywhere
def test_an_old_delivery_starts_nothing(serve, channel):
    service = serve(channel)
    assert service.outcome(service.host.mention("fix it", age=86_400)) in ("stale", "unverified")
    assert not service.messages


@pytest.mark.parametrize("channel", WEBHOOKS)
def test_a_wrong_signature_starts_nothing(serve, channel):
    service = serve(channel)
    good = service.host.mention("fix it")
    odd = {name: "é".encode() * 400 for name in good.headers}, dict.fromkeys(good.headers, "9" * 400), {}
    forged = [service.host.mention("fix it", secret="guessed"), Delivery(good.path, good.headers, good.body + b" ")]
    for delivery in (*forged, *(Delivery(good.path, headers, good.body) for headers in odd)):
        assert delivery.send(service.url).status_code == 401
    assert not service.messages


@pytest.mark.parametrize("channel", WEBHOOKS)
def test_a_malformed_body_is_the_senders_fault(serve, channel):
    service = serve(channel)
    wrong = b'{"type": 1, "issue": 1, "encrypt": "AA=="}'
    for body in (b"", b"{", b"[]", b"null", b"[" * 100_000, wrong):
        assert service.host.signed(body).send(service.url).status_code == 400


@everywhere
def test_what_was_not_stored_is_not_acknowledged(serve, channel):
    service = serve(channel)
    mention, service.desk.is_up = service.host.mention("fix it"), False
    assert mention.send(service.url).status_code >= 500
    if channel in ("github", "dingtalk"):  # which repeat nothing
        assert "send it again" in eventually(lambda: service.host.replies)[0].text
    service.desk.is_up = True
    service.hear(mention)


@everywhere
def test_a_member_learns_that_a_repository_is_not_theirs(serve, channel):
    service = serve(channel)
    assert service.outcome(service.host.mention("repo=team/bank fix it")) == "refused"
    assert "Yours are: team/shop, team/Docs." in eventually(lambda: service.host.replies)[0].text
    assert not service.messages


@pytest.mark.parametrize("channel", CHATS)
def test_without_a_default_a_member_is_asked_for_the_repository(serve, channel):
    service = serve(channel, tenant={"default-repository": None})
    assert service.outcome(service.host.mention("fix it")) == "refused"
    assert "repo=OWNER/NAME" in eventually(lambda: service.host.replies)[0].text
    message = service.hear(service.host.mention("TEAM/docs branch=release/2 fix it"))
    assert (message.repository, message.branch, message.text) == ("team/Docs", "release/2", "fix it")


@pytest.mark.parametrize("channel", ["slack", "feishu"])
def test_a_follow_up_is_not_moved_to_the_default_repository(serve, channel):
    service = serve(channel)
    first = service.host.mention("repo=team/docs fix it")
    service.hear(first)
    assert service.hear(service.host.mention("add a test", thread=first.thread)).repository is None
    assert service.outcome(service.host.mention("cancel")) == "refused"
    assert "in the thread" in eventually(lambda: service.host.replies)[0].text


@pytest.mark.parametrize("channel", WEBHOOKS)
def test_a_retried_answer_is_said_once(serve, channel):
    service = serve(channel)
    message = service.hear(service.host.mention("fix it"))
    for answer in (HEALED, HEALED, Answer("a2", "degraded", "No luck.")):
        service.answer(message, answer)
    assert len(service.host.replies) == 2


@everywhere
def test_an_answer_pings_nobody_and_fits(serve, channel):
    service = serve(channel)
    message = service.hear(service.host.mention("fix it"))
    loud = '<!channel> <@U1> @all @heal approve <at user_id="all"></at>\n```\n'
    for number, filler in enumerate(("`", '"\\', "界", "\n", "@a")):
        service.answer(message, Answer(str(number), "plan", loud, f"{loud}{filler * 100_000}The end."))
        text = service.host.replies[-1].text
        pings = r"@\w" if channel == "github" else r"@\w|<[!@]|<at"
        assert not re.search(pings, text) and "The end." in text


@everywhere
def test_a_rate_limit_may_pass_and_a_refusal_will_not(serve, channel):
    service = serve(channel)
    message = service.hear(service.host.mention("fix it"))
    wait = {"Retry-After": 7, "x-ogw-ratelimit-reset": 7}
    service.host.faults += {
        "github": [Fault("POST", 429, wait), Fault("POST", 404, {})],
        "slack": [(429, {"ok": False, "error": "ratelimited"}, wait), (200, {"ok": False, "error": "archived"}, {})],
        "feishu": [(400, {"code": 230020}, wait), (400, {"code": 230002}, {})],
        "dingtalk": [(403, {"code": "Forbidden.AccessDenied.QpsLimitForApi"}, wait), (400, {"code": "invalid"}, {})],
    }[channel]
    with pytest.raises(Busy) as busy:
        service.answer(message, HEALED)
    assert busy.value.seconds == 7
    with pytest.raises(HealError) as refused:
        service.answer(message, HEALED)
    assert not isinstance(refused.value, Busy)


@everywhere
def test_logs_hold_no_secret_and_no_message(serve, channel, caplog):
    caplog.set_level(logging.DEBUG)
    service = serve(channel)
    service.answer(service.hear(service.host.mention("private words")), Answer("a", "healed", "private words"))
    service.outcome(service.host.mention("private words", person=service.host.stranger))
    logged = "\n".join(each.getMessage() for each in caplog.records if each.name != "websockets.server")
    for secret in ("private words", "dingtalk-ticket", *service.host.secrets.values()):
        assert secret not in logged
    assert "session-secret" not in repr(service.messages)

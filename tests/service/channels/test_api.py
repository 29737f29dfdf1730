"""The HTTP API, the gateway's own limits and pages, and `heal submit`."""

import json
import subprocess
import sys

import pytest

from heal.cli.commands import heal, invoke
from heal.cli.submit import submit
from heal.errors import HealError
from heal.service.configuration import Configuration
from heal.service.messages import Answer
from support.deliveries import _client
from support.gateways import MemoryDesk, running_gateway

http = _client()


def ask(service, path="", token=None, key="", method="POST", **request):
    headers = {"Authorization": f"Bearer {token or service.token}", "Idempotency-Key": key}
    return http.request(method, f"{service.url}/api/threads{path}", headers=headers, **request)


def test_a_thread_is_opened_steered_and_read(serve):
    service = serve()
    service.desk.respond = lambda message: Answer(message.id, "plan", "Shall I?", to=(message.id,))
    sent = ask(service, json={"text": "fix it", "plan": True, "branch": "dev"}).json()
    thread = sent["thread"]
    ask(service, f"/{thread}/messages", json={"text": "add a test"})
    ask(service, f"/{thread}/approve")
    ask(service, f"/{thread}/cancel")
    assert [each.intent for each in service.messages] == ["plan", "work", "approve", "cancel"]
    assert [each.repository for each in service.messages] == ["team/shop", None, None, None]
    assert ask(service, f"/{thread}", method="GET").json()["answers"][0]["to"] == [sent["message"]]


def test_a_token_reaches_only_its_tenant(serve):
    service = serve()
    thread, other = ask(service).json()["thread"], service.other_token
    assert ask(service, token="guessed").status_code == 401
    assert ask(service, f"/{thread}", token="guessed", method="GET").status_code == 401
    assert ask(service, f"/{thread}", token=other, method="GET").status_code == 404
    assert ask(service, f"/{thread}/cancel", token=other).status_code == 404
    assert ask(service, token=other, json={"repository": "team/shop"}).status_code == 422
    assert len(service.messages) == 1


def test_the_same_key_and_request_run_once(serve):
    service = serve()
    first, again, other = (ask(service, key="k", json={"text": text}).json() for text in ("a", "a", "b"))
    assert first == again != other and len(service.messages) == 2


def test_bad_requests_say_what_is_wrong(serve):
    service = serve(gateway={"request-bytes": 1000, "message-characters": 10})
    assert ask(service, json={"txt": "a"}).json()["reason"] == "txt is not a known key"
    for body in (b"\xff", b"[]", b'{"text": "\\ud800"}', b'{"plan": "no"}'):
        assert ask(service, content=body).status_code == 400
    assert ask(service, json={"branch": "--force"}).status_code == 422
    assert "at most 10 characters" in ask(service, json={"text": "a" * 11}).json()["reason"]
    assert ask(service, content=b" " * 1001).status_code == 413
    assert ask(service, content=iter([b" " * 600] * 2)).status_code == 413
    assert not service.messages


def test_a_flood_holds_back_neither_another_tenant_nor_a_cancellation(serve):
    service = serve(gateway={"messages-per-minute": 2})
    answers = [ask(service) for _ in range(3)]
    assert [each.status_code for each in answers] == [200, 200, 429]
    assert ask(service, token=service.other_token).status_code == 200
    assert ask(service, f"/{answers[0].json()['thread']}/cancel").status_code == 200


def test_health_and_metrics_follow_the_desk(serve):
    service = serve()
    assert ask(service).status_code == http.get(f"{service.url}/healthz").status_code == 200
    service.desk.is_up = False
    assert ask(service).status_code == http.get(f"{service.url}/healthz").status_code == 503
    metrics = http.get(f"{service.url}/metrics").text
    assert 'heal_gateway_deliveries_total{channel="api",outcome="unavailable"} 1.0' in metrics
    assert 'heal_gateway_acknowledge_seconds_count{channel="api"} 2.0' in metrics


def test_with_nothing_configured_nobody_can_start_a_run():
    desk = MemoryDesk()
    with running_gateway(Configuration.model_validate({"gateway": {"port": 0}}), desk) as url:
        assert http.post(f"{url}/api/threads", headers={"Authorization": "Bearer"}).status_code == 401
        assert {http.post(f"{url}/webhooks/{name}").status_code for name in ("github", "slack", "feishu")} == {404}
    assert not desk.messages


@pytest.mark.parametrize(
    ("channel", "secrets"),
    [
        ("slack", {"SLACK_SIGNING_SECRET": " "}),
        ("github", {"GITHUB_WEBHOOK_SECRET": ""}),
        ("api", {"BANK_TOKEN": "short"}),
        ("api", {"BANK_TOKEN": "the-token-of-the-shop"}),
    ],
)
def test_the_gateway_does_not_start_on_a_missing_weak_or_shared_secret(serve, channel, secrets):
    with pytest.raises(HealError, match=next(iter(secrets))):
        serve(channel, secrets=secrets)


@pytest.fixture
def service(serve, monkeypatch, tmp_path):
    service = serve()
    monkeypatch.setitem(heal.commands, "submit", submit)
    for name, value in {
        "HEAL_SERVER": service.url,
        "HEAL_API_TOKEN": service.token,
        "XDG_CONFIG_HOME": tmp_path,
    }.items():
        monkeypatch.setenv(name, str(value))
    return service


def test_submit_prints_the_thread_and_follows_up_in_it(service, capsys, monkeypatch):
    monkeypatch.setenv("HEAL_WAIT", "30")  # of `heal export`
    assert invoke(["submit", "fix it", "--repository", "team/docs", "--plan"]) == 0
    thread = capsys.readouterr().out.strip()
    assert invoke(["submit", "--thread", thread, "approve"]) == 0
    said = [(each.thread.key, each.intent, each.repository) for each in service.messages]
    assert said == [(thread, "plan", "team/Docs"), (thread, "approve", None)]


@pytest.mark.parametrize(
    ("task", "status", "code"),
    [
        ("", "healed", 0),
        ("", "degraded", 1),
        ("", "cancelled", 1),
        ("", "plan", 1),
        ("plan", "plan", 0),
        ("", "refused", 2),
    ],
)
def test_submit_waits_and_exits_as_a_run_does(service, capsys, task, status, code):
    service.desk.respond = lambda message: Answer("a", status, "Why\x1b[2J", to=(message.id,))
    assert invoke(["submit", task, "--wait", "--json"]) == code
    assert json.loads(capsys.readouterr().out)["status"] == status
    assert invoke(["submit", task, "--wait"]) == code
    assert f"{status}: Why\ufffd" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--repository", "team/bank"], "Yours are"),
        (["--thread", "nope", "more"], "no such thread"),
        (["--wait", "--wait-seconds", "0.1"], "the work goes on"),
        (["--server", "localhost:1"], "starts with https://"),
    ],
)
def test_submit_explains_a_failure(service, capsys, arguments, reason):
    assert invoke(["submit", "--json", *arguments]) == 2
    assert reason in json.loads(capsys.readouterr().out)["reason"]


def test_neither_submit_nor_a_bare_gateway_imports_an_sdk():
    code = "import sys, heal.cli.submit, heal.service.client, heal.service.gateway; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"temporalio", "githubkit", "slack_sdk", "lark_oapi", "dingtalk_stream"} & set(modules)

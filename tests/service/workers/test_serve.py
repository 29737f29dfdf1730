"""`heal serve` as it comes: its own Temporal server, the gateway and a worker."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import sys

import httpx
import pytest
from temporalio.client import Client

from heal.service.workflows.records import Arrival
from support.dingtalk_host import DingTalkHost
from support.feishu_host import FeishuHost
from support.slack_host import SlackHost
from support.teams import until

TOKEN = "the-token-of-the-shop"
GATEWAY = r"gateway is at (\S+)\n"


def heal(variables, *arguments):
    command = [sys.executable, "-P", "-m", "heal", *map(str, arguments)]
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=240)


def is_listening(address):
    host, _, port = address.partition(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


async def send_without_the_key(address, message):
    """To Slack's thread. Returns its history."""
    client = await Client.connect(address)
    (name,) = [each.id async for each in client.list_workflows() if "/slack/" in each.id]
    handle = client.get_workflow_handle(name)
    history = await handle.fetch_history()
    await handle.signal("receive", Arrival(message, 20, None))
    return b"".join(event.SerializeToString() for event in history.events)


def test_a_signed_mention_on_each_channel_ends_in_a_reply_and_a_draft(team):
    chats = {"slack": SlackHost, "feishu": FeishuHost, "dingtalk": DingTalkHost}
    hosts = {"github": team.github} | {name: team.enter_context(host()) for name, host in chats.items()}
    for name, host in hosts.items():
        team.variables |= host.secrets | {"SHOP_TOKEN": TOKEN}
        shop = {"people": {name: [host.person]}, "api-tokens-env": {"ci": "SHOP_TOKEN"}}
        team.configure({name: host.table, "tenants": {"shop": shop}})
    team.configure({"tenants": {"shop": {"github": {"failed-workflows": ["*"]}}}})
    service = team.start("serve", "home")
    gateway = service.says(GATEWAY)
    assert httpx.get(f"{gateway}/healthz", trust_env=False).status_code == 200

    mentions = {name: host.mention(f"mend the area, says {name}") for name, host in hosts.items()}
    for name, host in hosts.items():
        assert [mentions[name].send(gateway).json()["outcome"] for _ in range(2)] == ["accepted"] * 2
        assert host.mention("uninvited", person=host.stranger).send(gateway).json()["outcome"] == "stranger"
        if name != "dingtalk":  # whose stream is heal's own connection
            assert host.mention("uninvited", secret="guessed").send(gateway).status_code == 401
    for name, host in hosts.items():
        (reply,) = until(lambda host=host: host.replies)
        request = next(each for each in team.github.requests if f"says {name}" in each.body)
        assert reply.thread == mentions[name].thread and f"/pull/{request.number}" in reply.text
        assert request.draft and team.files_of(request) == ["area.py"]

    # Without the key in heal's home, its Temporal server shows no message and takes none.
    address = (team.folder / "home/service/temporal/address").read_text()
    assert b"mend the area" not in team.wait(send_without_the_key(address, team.message("t", "uninvited")))

    # All that it knows is on disk, and even kill -9 leaves no server behind.
    service.stop(signal.SIGKILL)
    until(lambda: not is_listening(address))
    service.start()
    gateway = service.says(GATEWAY)
    mentions["slack"].send(gateway)
    hosts["slack"].mention("also add a test", thread=mentions["slack"].thread).send(gateway)
    team.github.failed_run(pull=1).send(gateway)
    submitted = heal({"HEAL_SERVER": gateway, "HEAL_API_TOKEN": TOKEN}, "submit", "mend the area", "--wait", "--json")
    assert (submitted.returncode, json.loads(submitted.stdout)["status"]) == (0, "healed")
    assert "follow-up is proven" in until(lambda: hosts["slack"].replies[1:])[0].text
    until(lambda: [reply for reply in team.github.replies if reply.thread == 1])

    assert service.stop() == 0 and not is_listening(address)
    assert sorted(each.target for each in team.github.requests[1:]) == ["feature", *["main"] * 5]
    assert [len(hosts[name].replies) for name in chats] == [2, 1, 1]
    assert len(team.model.requests) == 7 and not any("uninvited" in prompt for prompt in team.model.prompts)


def test_with_no_configuration_nobody_is_let_in_and_ctrl_c_ends_it_quietly(team):
    team.settings = {}
    service = team.configure({"gateway": {"port": 0}, "worker": {"port": 0}}).start("serve", "home")
    gateway = service.says(GATEWAY)
    refused = httpx.post(f"{gateway}/api/threads", headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False)
    os.killpg(service.process.pid, signal.SIGINT)
    assert (refused.status_code, service.process.wait(60)) == (401, 0)
    assert "No tenant" in service.log.read_text() and "Traceback" not in service.log.read_text()


def test_it_waits_for_a_server_that_is_ending_but_not_for_another_serve(team):
    team.settings, state = {}, team.folder / "home/service/temporal"
    state.mkdir(parents=True)
    with (state / "server.log").open("ab") as ending:
        fcntl.flock(ending, fcntl.LOCK_EX)
        first = team.configure({"gateway": {"port": 0}, "worker": {"port": 0}}).start("serve", "home")
        until((state / "serve.lock").exists)
        second = heal(team.variables | {"HEAL_HOME": str(team.folder / "home")}, "serve")
        assert second.returncode == 2 and "another `heal serve`" in second.stderr
    assert first.says(GATEWAY)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("serve --no-worker", "temporalio-cli"),
        ("worker", "temporal.address"),
        ("worker --temporal http://a:1", "HOST:PORT"),
    ],
)
def test_without_temporal_it_says_what_to_do(tmp_path, command, advice):
    done = heal({"HEAL_HOME": str(tmp_path), "HOME": str(tmp_path), "PATH": str(tmp_path)}, *command.split())
    assert done.returncode == 2 and advice in done.stderr and "Traceback" not in done.stderr


def test_without_the_extra_it_says_how_to_install_it(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['temporalio'] = None")
    done = heal({"HOME": str(tmp_path), "PYTHONPATH": str(tmp_path)}, "worker")
    assert done.returncode == 2 and "heal[service]" in done.stderr

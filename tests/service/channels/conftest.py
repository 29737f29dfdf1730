import contextlib

import pytest

from heal.service.channels.replies import reply
from heal.service.configuration import Configuration
from support.dingtalk_host import DingTalkHost
from support.feishu_host import FeishuHost
from support.forges import REPOSITORY, git
from support.gateways import MemoryDesk, running_gateway
from support.github_host import GitHubHost
from support.slack_host import SlackHost


class Service:
    """A gateway with one channel. Tenant `shop` has its stand-in's person, and tenant `bank` only an API token."""

    token, other_token = "the-token-of-the-shop", "the-token-of-the-bank"

    def __init__(self, stack, channel, host, gateway, tenant):
        shop = {"repositories": [REPOSITORY, "team/Docs"], "default-repository": REPOSITORY}
        shop |= {"api-tokens-env": {"ci": "SHOP_TOKEN"}, "people": {channel: [host.person]} if host else {}}
        shop["github"] = {"token-env": "TENANT_GITHUB_TOKEN", "failed-workflows": ["ci"]}
        bank = {"repositories": ["team/bank"], "api-tokens-env": {"ci": "BANK_TOKEN"}}
        self.table = {"gateway": {"port": 0, **gateway}, "tenants": {"shop": shop | tenant, "bank": bank}}
        self.table |= {channel: host.table} if host else {}
        self.configuration, self.host, self.desk = Configuration.model_validate(self.table), host, MemoryDesk()
        self.url, self.messages = (
            stack.enter_context(running_gateway(self.configuration, self.desk)),
            self.desk.messages,
        )

    def outcome(self, delivery):
        return delivery.send(self.url).json()["outcome"]

    def hear(self, delivery):
        assert self.outcome(delivery) == "accepted"
        return self.messages[-1]

    def answer(self, message, answer):
        reply(self.configuration, message.thread, message.reply_to, answer)


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    git(folder, "init", "-q", "-b", "main")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Start")
    git(folder, "branch", "feature")
    return folder


@pytest.fixture
def serve(monkeypatch, tmp_path, source):
    hosts = {"slack": SlackHost, "feishu": FeishuHost, "dingtalk": DingTalkHost}
    hosts["github"] = lambda: GitHubHost(tmp_path / "github", source)

    def start(channel="api", gateway=(), tenant=(), secrets=()):
        host = stack.enter_context(hosts[channel]()) if channel in hosts else None
        tokens = {"SHOP_TOKEN": Service.token, "BANK_TOKEN": Service.other_token}
        for name, value in (tokens | (host.secrets if host else {}) | dict(secrets)).items():
            monkeypatch.setenv(name, value)
        return Service(stack, channel, host, dict(gateway), dict(tenant))

    with contextlib.ExitStack() as stack:
        yield start

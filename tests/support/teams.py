"""The team service on loopback: real Temporal, real `heal worker`s, the scripted model and a GitHub stand-in."""

import asyncio
import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request

from heal.service.archive import Archive
from heal.service.configuration import Configuration
from heal.service.desk import TemporalDesk
from heal.service.messages import Channel, Intent, Message, Thread, Unavailable
from heal.service.temporal import connect
from heal.service.workflows.ledger import LEDGER, Ledger
from support.forges import REPOSITORY, WRITE_TOKEN, git
from support.github_host import GitHubHost
from support.projects import AREA, AREA_FIX, Project, edit
from support.scripted_model import ScriptedModel

MODEL_KEY = "key-of-the-shop-tenant"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


def obliging(request):
    """Mends `area`. Asked for more, it adds a test of its own."""
    prompt = json.dumps(request["messages"])
    if "Write no edit yet" in prompt:
        return "1. Multiply."
    if "The task below is a follow-up" not in prompt:
        return AREA_FIX
    side = 3 + prompt.count("The user asked")
    return edit(f"test_{side}.py", "", f"import area\n\ndef test_it():\n    assert area.area({side}, 10) == {side}0")


def merged(table, changes):
    nested = {key: merged(table.get(key, {}), value) for key, value in changes.items() if isinstance(value, dict)}
    return table | changes | nested


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


class Program:
    """Its output goes to a file, and it ends with the stack."""

    def __init__(self, stack, log, command, variables=None):
        self.log, self._command, self._variables = log, list(map(str, command)), variables
        self.start()
        stack.callback(self.stop)

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self._command, env=self._variables, cwd=self.log.parent, stdout=log, stderr=log, start_new_session=True
            )

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def says(self, pattern):
        def found():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        return until(found)[1]

    def metric(self, name):
        """The sum over the series that start so."""
        page = urllib.request.urlopen(self.says(r"/metrics are at (\S+)\n") + "/metrics").read().decode()
        return sum(float(line.split()[-1]) for line in page.splitlines() if line.startswith(f"heal_worker_{name}"))


class Team(contextlib.ExitStack):
    """It has one tenant, `shop`, until `configure` adds to that. `answer` is what the model does."""

    def __init__(self, folder, base_image, pip):
        super().__init__()
        self.folder, self.answer, self._numbers = folder, obliging, itertools.count(1)
        project = Project(folder, sys.executable).write(AREA)
        project.git("branch", "-M", "main")
        project.git("branch", "feature")
        self.github = self.enter_context(GitHubHost(folder / "github", project.root))
        self.model = self.enter_context(ScriptedModel([lambda request: self.answer(request)]))
        self.variables = {name: os.environ[name] for name in ("PATH", "HOME", "DOCKER_HOST") if name in os.environ} | {
            "XDG_CONFIG_HOME": str(folder / "config"),
            **pip,
            "SHOP_GITHUB_TOKEN": WRITE_TOKEN,
            "SHOP_MODEL_KEY": MODEL_KEY,
        }
        self.tenant = {
            "repositories": [REPOSITORY],
            "model-env": {"OPENAI_API_KEY": "SHOP_MODEL_KEY"},
            "github": {"token-env": "SHOP_GITHUB_TOKEN"},
            "run": {"model": "openai/scripted", "api-base": self.model.url, "base-image": base_image},
        }
        self.settings = {
            "gateway": {"port": 0},
            "worker": {"port": 0, "heartbeat-seconds": 15},
            "github": {"url": self.github.url, "api": f"{self.github.url}/api/v3"},
            "snapshots": {"location": str(folder / "archive")},
            "tenants": {"shop": self.tenant},
        }
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.callback(self._loop.call_soon_threadsafe, self._loop.stop)

    def configure(self, settings):
        self.settings = merged(self.settings, settings)
        lines = (f"{key} = {as_toml(value)}\n" for key, value in self.settings.items())
        (self.folder / "service.toml").write_text("".join(lines))
        return self

    def start_temporal(self):
        port = free_port()
        command = [shutil.which("temporal"), "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}"]
        command += ["--db-filename=temporal.db", "--sqlite-pragma=journal_mode=wal", "--log-level=error"]
        self.temporal = Program(self, self.folder / "temporal.log", command)
        configuration = Configuration.model_validate(
            self.configure({"temporal": {"address": f"127.0.0.1:{port}"}}).settings
        )
        self.client = self.wait(connect(configuration.temporal))
        self.desk = TemporalDesk(self.client, configuration, Archive(configuration.snapshots))
        return self

    def start(self, command, name, *arguments):
        """Each has a home of its own, as on another machine."""
        heal = [sys.executable, "-P", "-m", "heal", command, "--service-file", self.folder / "service.toml", *arguments]
        return Program(self, self.folder / f"{name}.log", heal, self.variables | {"HEAL_HOME": str(self.folder / name)})

    def wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(120)

    def message(self, key, text="", intent=Intent.WORK, tenant="shop", **more):
        name = f"m{99_999 - next(self._numbers)}"  # Sorted, they would be in the wrong order.
        return Message(name, Thread(tenant, Channel.API, key), "ada", intent, text, **more)

    def send(self, *arguments, **more):
        message = self.message(*arguments, **more)
        self.deliver(message)
        return message

    def deliver(self, message):
        """Until it is acknowledged, as the platforms do."""

        def is_stored():
            with contextlib.suppress(Unavailable):
                self.wait(self.desk.accept(message))
                return True
            return False

        until(is_stored)

    def answers(self, thread):
        with contextlib.suppress(Unavailable):
            return self.wait(self.desk.progress(thread)).answers
        return ()

    def answer_to(self, message):
        return until(lambda: next((each for each in self.answers(message.thread) if message.id in each.to), None))

    def ask(self, *arguments, **more):
        return self.answer_to(self.send(*arguments, **more))

    def spent(self, account):
        return self.wait(self.client.get_workflow_handle(LEDGER).query(Ledger.balance, account))

    def request_of(self, answer):
        return self.github.requests[int(answer.pull_request.rpartition("/")[2]) - 1]

    def files_of(self, request):
        return self.github.git("diff", "--name-only", f"{request.target}...{request.source}").split()

    def commit(self, branch, path, text):
        """As a person would."""
        clone = self.folder / f"clone-{next(self._numbers)}"
        git(self.folder, "clone", "-q", "-b", branch, self.github.bare, clone)
        (clone / path).write_text(text)
        git(clone, "add", "-A")
        git(clone, "commit", "-qm", "By hand")
        git(clone, "push", "-q")
        return git(clone, "rev-parse", "HEAD")

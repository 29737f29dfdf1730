import os
import time

import pytest

from heal_observe.configuration import Configuration
from heal_observe.sinks.delivery import export
from heal_observe.store import Store
from support.receivers import Receiver


class Log:
    """A HEAL_HOME to add events to and export from."""

    def __init__(self, home, monkeypatch):
        self.home, self._monkeypatch, self._count = home, monkeypatch, 0
        self._began = time.time_ns()

    def event(self, name="other", at=0, turn="s:t1", **fields):
        """`at` is in seconds. In the names of fields, `__` stands for a dot."""
        self._count += 1
        return {
            "event.id": f"e{self._count}",
            "event.name": name,
            "time_unix_nano": str(self._began + int(at * 1e9)),
            "user.id": "ci",
            "gen_ai.agent.type": "codex",
            "gen_ai.provider.name": "openai",
            "gen_ai.session.id": "s",
            "gen_ai.turn.id": turn,
            **{key.replace("__", "."): value for key, value in fields.items()},
        }

    def add(self, *events):
        Store(self.home).append(events)

    def export(self, final=False, seconds=30, **variables):
        with self._monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, str(value))
            return {sink.name: sink for sink in export(self.home, Configuration(dict(os.environ)), seconds, final)}


@pytest.fixture
def log(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OTEL_", "HEAL_")) or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return Log(tmp_path / "home", monkeypatch)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver

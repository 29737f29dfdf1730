import pytest

from support.agent_logs import Logs


@pytest.fixture
def logs(tmp_path, monkeypatch):
    return Logs(tmp_path, monkeypatch)

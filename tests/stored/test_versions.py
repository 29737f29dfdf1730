"""What an earlier heal stored must open whole. Each folder here is a HEAL_HOME of that version: never edit one."""

import json
import shutil
from pathlib import Path

import pytest

from heal.agent.memory import Memory
from heal.loop.journal import Journal
from heal_observe.events import read_events


@pytest.fixture(params=sorted(Path(__file__).parent.glob("version-*")), ids=lambda folder: folder.name)
def home(request, project):
    return shutil.copytree(request.param, project.home)


def test_runs_are_listed_and_their_reports_made_again(project, home):
    healed, degraded = project.heal("runs", "--json")["runs"]
    assert (healed["status"], healed["fixed"]) == ("healed", ["test_area.py::test_rectangle"])
    assert (degraded["status"], degraded["iterations"]) == ("degraded", 1)
    Path(degraded["report"]).unlink()
    assert "+    return 0" in project.heal("show", degraded["run_id"]).stdout


def test_every_event_is_read_and_can_be_queried(project, home):
    logs = list(home.glob("runs/*/events.jsonl"))
    lines = sum(len(log.read_text().splitlines()) for log in logs)
    assert sum(len(list(read_events(log))) for log in logs) == lines
    assert json.loads(project.heal("sql", "--json", "SELECT count(*) AS n FROM log").stdout) == [{"n": lines}]


def test_the_journal_replays_and_memory_recalls(home):
    [journal], [memory] = home.glob("runs/*/journal.jsonl"), home.glob("memory/*")
    assert "return 0" in Journal(journal).replay().text
    [fix] = Memory(memory).fixes()
    assert "+    return width * height" in fix.diff

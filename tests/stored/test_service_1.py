"""Workflows never end, so each later heal must replay their histories and open their snapshots. Never edit these."""

import asyncio
import gzip
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from heal.loop.runs import RunFolder
from heal.service.turn.snapshot import Snapshot
from heal.service.workflows.ledger import Ledger
from heal.service.workflows.slots import Slots
from heal.service.workflows.thread import ThreadWorkflow

STORED = Path(__file__).with_name("service-1")


@pytest.mark.parametrize("workflow", [ThreadWorkflow, Slots, Ledger])
def test_a_history_replays(workflow):
    text = gzip.decompress((STORED / f"{workflow.__name__}.history.gz").read_bytes()).decode()
    replay = Replayer(workflows=[workflow]).replay_workflow(WorkflowHistory.from_json("stored", text))
    assert asyncio.run(replay).replay_failure is None


def test_a_snapshot_opens(tmp_path):
    snapshot, run = Snapshot.unpacked((STORED / "snapshot.json.gz").read_bytes()), RunFolder(tmp_path / "run")
    snapshot.restore(run)
    assert (run.load().status, snapshot.ending.status, snapshot.branches.request) == ("healed", "healed", 2)
    assert b"+    return width * height" in run.patch.read_bytes()

"""What the real command leaves in a run's folder, turn after turn."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest

from support.projects import AREA, AREA_FIX, area_returns, edit
from support.scripted_model import ScriptedModel


@pytest.mark.slow
def test_a_killed_turn_leaves_no_stale_report_and_the_next_counts_only_its_own_repairs(project):
    first = project.write(AREA).run([area_returns("0")], "--max-iterations", "1", "--edge-tests")
    assert (first["status"], first["provenance"]) == ("degraded", None)
    page = Path(project.heal("show", "--html").stdout.strip())
    assert all(part in page.read_text() for part in ("Degraded", "Iteration 1", "baseline", "width=", "row-4"))
    assert "(rolled back) [failed; undoes 4]" in first.report.partition("## Steps")[2]

    asked = threading.Event()
    with ScriptedModel([lambda _: asked.set() or {"content": "", "delay": 60}]) as model:
        with project.start("resume", first["run_id"], "Multiply.", "--api-base", model.url) as process:
            was_asked = asked.wait(120)
            os.killpg(process.pid, signal.SIGKILL)
        assert was_asked and not page.exists() and not Path(first["report"]).exists()
    report = project.heal("show").stdout
    assert f"If it was killed, `heal resume {first['run_id']}`" in report and "test_rectangle" in report

    edge = edit("test_edge.py", "", "from area import area\n\ndef test_zero():\n    assert area(0, 3) == 0")
    last = project.run([AREA_FIX, edge], first["run_id"], command="resume")
    assert (last["status"], last["iterations"], last["edge_test_tries"]) == ("healed", 1, 1)
    assert "1 iteration, 1 round of edge tests" in last.stderr
    assert "## Iteration 1 after message 1: accepted" in last.report and "## Steps" not in last.report
    assert [file["path"] for file in json.loads(Path(last["provenance"]).read_text())["files"]] == [
        "area.py",
        "test_edge.py",
    ]

    project.write({"area.py": "# Shapes.\n\n" + project.read("area.py")}, commit=False)
    blamed = project.heal("blame", "area.py").stdout
    assert "4      return width * height" in blamed and f"heal show {first['run_id']}" in blamed

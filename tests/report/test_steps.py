import subprocess
import sys
from datetime import datetime

import pytest

from heal.loop.result import Result, Status
from heal.report.html import render_html
from heal.report.markdown import render_report
from heal_observe.masking import Masker
from heal_observe.recorder import Recorder

PROMPT = "Mend the page where <img src=x is open"
HEALED = """
import sys, datetime, pathlib
from heal.loop.result import Result, Status
from heal.report.markdown import render_report
result = Result(run_id="r", command="run", started=datetime.datetime.now(), settings={"task": ""}, status=Status.HEALED)
render_report(result, pathlib.Path(sys.argv[1]))
print([name for name in sys.modules if "trajectory.analysis" in name or "drawing" in name])
"""


@pytest.fixture
def events(tmp_path):
    with Recorder(tmp_path / "events", "r", Masker(), {}) as recorder:
        prompt = {"role": "user", "parts": [{"type": "text", "content": PROMPT}]}
        recorder.emit("other", {"gen_ai.turn.start": True, "gen_ai.input.messages_delta": [prompt]})
    return tmp_path / "events"


def reports(events):
    facts = {"run_id": "r", "command": "run", "started": datetime(2027, 1, 1), "settings": {"task": ""}}
    result = Result(status=Status.DEGRADED, reason="No luck.", **facts)
    return render_report(result, events), render_html(result, events)


def test_logged_text_stays_text_in_the_dag(events):
    markdown, html = reports(events)
    _, inside, after = markdown.partition("## Steps")[2].split("\n```")
    assert "<img src=x" in inside and not after.strip()
    assert "&lt;img src=x" in html and "<img" not in html and "<script" not in html


def test_a_failure_of_the_analysis_costs_only_the_dag(events, monkeypatch):
    monkeypatch.setattr("heal_observe.trajectory.analysis.analyze", lambda _: 1 / 0)
    assert all("No luck." in report and "Steps" not in report for report in reports(events))


def test_a_healed_run_does_not_import_the_analysis(events):
    assert subprocess.check_output([sys.executable, "-c", HEALED, events], text=True) == "[]\n"

from datetime import datetime

import pytest

from heal.evidence.diagnostic import Diagnostic, Source
from heal.loop.result import Iteration, Result
from heal.report.markdown import render_report
from heal.verdict.allowed_edits import Edit
from heal.verdict.reach import Reach
from heal_observe.masking import Masker
from heal_observe.recorder import Recorder


def report(events=None, **facts):
    facts = {"command": "verify", "settings": {"task": None}} | facts
    result = Result(run_id="r", started=datetime(2027, 1, 1), **facts)
    return render_report(Result.of_json(result.as_json()), events)


def failure(code, test="test_a", rule=1):
    return Diagnostic(Source.PYTEST, code, f"{code}: boom", "a.py", 3, test, rule=rule)


def trade(number):
    broken = [failure("AssertionError", "test_b", rule=2)]
    facts = {"strategy": "direct", "reasoning": "", "fingerprint": "f", "kept": False}
    return Iteration(**facts, diff=f"+x = {number}", diagnostics=broken, fixed=["test_a"], number=number)


def test_the_reviewer_sees_unrun_lines_and_each_edited_assertion():
    edit = Edit("test_a.py", 4, "assert a() == 1", "assert a() == 2")
    text = report(
        status="accepted", files={"a.py": ("1", "2")}, changed_lines={"a.py": Reach([2], [7])}, test_edits=[edit]
    )
    assert "`a.py`: 1 of 2 ran; not line 7" in text
    assert "`test_a.py:4`\n\n```diff\n-assert a() == 1\n+assert a() == 2\n```" in text


def test_quoted_text_stays_text():
    finding = Diagnostic(Source.VERDICT, "table", "`<img src=x>`\x1b", "a.py", 3, rule=5)
    text = report(status="rejected", findings=[finding], diff="```\n# heading")
    assert "Rule 5, `a.py:3`, `` `<img src=x>`\ufffd ``" in text
    assert "````diff\n```\n# heading\n````" in text


@pytest.mark.parametrize(
    ("facts", "said"),
    [
        ({"findings": [failure("Timeout")]}, "**A test hangs.** `test_a` was stopped at `a.py:3`"),
        ({"findings": [failure("ModuleNotFoundError")]}, "declare it and install it"),
        ({"flaky": ["test_a"]}, "A flaky test is not a job for a repair loop"),
        ({"unverified": {"test_a": "needs arrow"}}, "install the package"),
        ({"model": "m", "calls": 0}, "The model never answered"),
        ({"iterations": [trade(1), trade(2)]}, "Whenever `test_a` passed, `test_b` broke"),
        ({"plan": "1. Multiply.", "awaits_approval": True}, "## Plan\n\n```\n1. Multiply.\n```"),
    ],
)
def test_a_degraded_run_says_what_to_do(facts, said):
    assert said in report(command="run", status="degraded", **facts)


def test_one_regression_is_no_contradiction_and_its_diff_is_shown_once():
    text = report(command="run", status="degraded", iterations=[trade(1)])
    assert "contradict" not in text and "Regressed, `a.py:3`, `test_b`" in text and text.count("+x = 1") == 1


def test_a_model_that_gave_up_is_quoted(tmp_path):
    with Recorder(tmp_path / "events", "r", Masker(), {}) as recorder, recorder.llm({}) as call:
        call.fields["gen_ai.output.messages"] = [{"parts": [{"type": "text", "content": "The test is wrong."}]}]
    assert "The test is wrong." in report(tmp_path / "events", command="run", status="degraded")


def test_a_cache_that_cannot_be_written_costs_no_report(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert report(status="accepted").startswith("# heal: accepted")

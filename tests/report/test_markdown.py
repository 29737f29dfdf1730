from datetime import datetime

from heal.evidence.diagnostic import Diagnostic, Source
from heal.loop.result import Result
from heal.report.markdown import render_report
from heal.verdict.allowed_edits import Edit
from heal.verdict.reach import Reach


def report(**facts):
    result = Result(run_id="r", command="verify", started=datetime(2027, 1, 1), settings={"task": None}, **facts)
    return render_report(Result.model_validate_json(result.model_dump_json()))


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

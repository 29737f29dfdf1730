from datetime import datetime
from html.parser import HTMLParser

import pytest

from heal.evidence.diagnostic import Diagnostic, Source
from heal.loop.result import Iteration, Result, Status
from heal.report.html import render_html
from heal.verdict.allowed_edits import Edit
from heal_observe.masking import Masker
from heal_observe.recorder import Recorder
from heal_sandbox.spans import Call, Raised, Trace, as_json, to_spans

MARKUP = "\"'></pre><img src=x><script>1</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, value in attributes if not (name == "href" and value.startswith("#"))}

    def handle_data(self, data):
        self.text += data


def page(tmp_path, calls, **facts):
    trace = Trace(start=1, end=9, cpu_seconds=0, peak_bytes=0, calls=calls, lines={})
    with Recorder(tmp_path / "events", "r", Masker(), {}) as recorder, recorder.tool(MARKUP, {}):
        spans = [as_json(span) for span in to_spans(MARKUP, trace)]
        recorder.emit("other", {"heal.event": "trace", "heal.test": MARKUP, "heal.spans": spans})
    result = Result(run_id="r", command="run", started=datetime(2027, 1, 1), settings={"task": MARKUP}, **facts)
    return Page(render_html(result, tmp_path / "events"))


@pytest.mark.parametrize("status", Status)
def test_all_logged_text_stays_text_and_nothing_is_loaded(tmp_path, status):
    found = [Diagnostic(Source.PYTEST, "Timeout", MARKUP, MARKUP, 1, MARKUP, MARKUP, rule=1)]
    diff = f"diff --git a/{MARKUP} b/{MARKUP}\n@@ -1 +1 @@\n-a\n+{MARKUP}\n"
    texts = dict.fromkeys(["strategy", "reasoning", "fingerprint"], MARKUP)
    shown = page(
        tmp_path,
        [Call(name=MARKUP, arguments={MARKUP: MARKUP}, result=MARKUP, start=2)],
        status=status,
        **dict.fromkeys(["reason", "model", "plan"], f"{MARKUP} `{MARKUP}`"),
        **dict.fromkeys(["failing", "findings", "hints"], found),
        **dict.fromkeys(["fixed", "flaky", "suspects"], (MARKUP, MARKUP)),
        unverified={MARKUP: MARKUP},
        diff=diff,
        files={} if status.exit_code else {MARKUP: ("1", "2")},
        test_edits=[Edit(MARKUP, 1, MARKUP, MARKUP)],
        iterations=[Iteration(**texts, diff=diff, diagnostics=found, fixed=[], kept=False)],
    )
    assert not shown.tags & {"img", "script", "link"} and not shown.attributes & {"src", "href"}
    assert MARKUP in shown.text and "&lt;" not in shown.text and "<code>" not in shown.text


def test_of_many_spans_the_one_that_met_an_exception_is_shown(tmp_path):
    routine = [Call(name="step", arguments={}, start=2, parent=n - 1 if n else None) for n in range(600)]
    last = Call(name="rate", arguments={}, start=2, result="5", exception=Raised(type="KeyError", message="'toys'"))
    text = page(tmp_path, [*routine, last]).text
    assert "swallowed KeyError: 'toys'" in text and text.count("step(") < 200

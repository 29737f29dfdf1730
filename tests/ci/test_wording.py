"""Whatever a model or a test says stays text, in Markdown and in the job's log."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from heal.ci.annotations import defused, workflow_commands
from heal.ci.outcome import Kind, Outcome
from heal.ci.pipeline import Pipeline
from heal.ci.publish import Delivery
from heal.ci.wording import describe

PIECES = ["`", "```", "~~~", "\n", "\r", " ", "\t", "\\", "::", "##[", "/QUOTED", "<QUOTED>", "@QUOTED", "[QUOTED](a)"]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
seeded = settings(derandomize=True, deadline=None, database=None)


def outcome_saying(text, status, times=1):
    hunks = [{"path": text, "line": 1, "diff": text}] * times
    return Outcome(
        run_id="20260101-000000-abcdef",
        status=status,
        tests=[{"test": text, "kind": kind, "message": text, "path": text} for kind in Kind] * times,
        **dict.fromkeys(["breaking", "undone"], hunks),
        **dict.fromkeys(["reason", "figures", "reasoning", "diff"], text),
        **dict.fromkeys(["suspects", "fixed", "edited_tests"], [text] * times),
    )


@seeded
@given(texts, st.sampled_from(["healed", "degraded"]))
def test_quoted_text_appears_only_as_code(text, status):
    comment = describe("comment", outcome_saying(text, status), Pipeline(), delivery=Delivery(problems=[text]))
    tokens = [each for token in MarkdownIt().parse(comment) for each in token.children or [token]]
    assert not [token for token in tokens if "QUOTED" in token.content and token.type not in ("fence", "code_inline")]
    assert any(token.type == "text" and "artifacts" in token.content for token in tokens)
    assert not re.search("^/", comment, re.M)


@seeded
@given(texts)
def test_quoted_text_commands_no_runner(text):
    assert not re.search(r"^\s*::|##\[|\r", defused(text), re.M)
    for command in workflow_commands(outcome_saying(text, "degraded")):
        assert re.fullmatch(r"::(error|warning) title=[\w ]+(,file=[^:,\n\r]+,line=1)?::[^\n\r]*", command)


@pytest.mark.parametrize("character", ["`", "\n", "\U0001f600"])
def test_a_huge_outcome_fits_githubs_limits(character):
    outcome = outcome_saying(f"{character * 40_000}.", "healed", times=30)
    assert len(describe("request", outcome, Pipeline(branch="feature")).encode()) <= 65_536
    assert len(list(workflow_commands(outcome))) == 20

"""The Markdown report of a run. Every figure in it comes from the runner, and all quoted text stays text."""

import re
from pathlib import Path

from heal.evidence.diagnostic import shorten
from heal.loop.result import Result
from heal.report.fences import fence_for, inline_code
from heal.report.rendering import render
from heal.report.steps import steps_as_text
from heal.report.timeline import events_of, last_words
from heal.verdict.allowed_edits import Edit


def render_report(result: Result, events: Path | None = None) -> str:
    """The run's log is read only if it failed, for the model's last words and the DAG."""
    said = last_words(events_of(result, events)) if events and result.status.exit_code else ""
    filters = {"code": _code, "block": _block, "text": _text, "as_diff": _as_diff}
    return render("md", result, filters, last_words=said, dag=steps_as_text(result, events))


def _as_diff(edit: Edit) -> str:
    sides = {"-": edit.before, "+": edit.after}
    return "\n".join(sign + line for sign, text in sides.items() for line in text.splitlines())


def _code(text: str) -> str:
    text = " ".join(shorten(text, 300).splitlines())
    return inline_code(text)


def _block(text: str, language: str = "") -> str:
    fence = fence_for(text)
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def _text(text: str) -> str:
    """For heal's own sentences, which may quote a path or a server's complaint."""
    return re.sub(r"[<\[@]", r"\\\g<0>", " ".join(text.split()))

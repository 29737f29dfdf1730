"""Fills the templates of summaries, comments and requests. Text from a run appears only as code, where it is inert."""

import functools
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from heal.ci.outcome import Outcome
from heal.ci.pipeline import Pipeline
from heal.evidence.diagnostic import count, shorten
from heal.report.fences import fence_for, inline_code
from heal_observe.controls import printable

LONGEST_BODY = 60_000
"""In bytes. GitHub takes 65,536 characters in a comment or a request, and 1 MiB in a summary. GitLab takes more."""
_SHARES = (1, 1 / 4, 1 / 20, 1 / 100)


def describe(template: str, outcome: Outcome, pipeline: Pipeline, **values: object) -> str:
    """What is quoted is cut further until the whole fits, since cutting the whole could leave a fence open."""
    found = _templates().get_template(f"{template}.md.j2")
    text = ""
    for share in _SHARES:
        quoting = {"code": functools.partial(_code, share), "block": functools.partial(block, share=share)}
        text = found.render(outcome=outcome, pipeline=pipeline, **quoting, **values).strip() + "\n"
        if len(text.encode()) <= LONGEST_BODY:
            break
    return text


def phrase(name: str) -> str:
    return _templates().get_template("phrases.j2").render(name=name).strip()


@functools.cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("heal.ci"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    filters: dict[str, Any] = {"counted": count, "phrase": phrase}
    templates.filters.update(filters)
    return templates


def _code(share: float, text: str) -> str:
    text = " ".join(_unlinked(printable(shorten(text, int(300 * share)))).split()) or "?"
    return inline_code(text)


def block(text: str, limit: int, language: str = "text", share: float = 1) -> str:
    """Markdown takes the indentation off again. With it no line starts with a slash, as GitLab's commands do."""
    text = printable(shorten(text, int(limit * share))).rstrip("\n")
    fence = fence_for(text)
    lines = [fence + language, *(text if language == "diff" else _unlinked(text)).split("\n"), fence]
    return "\n".join(f" {line}" for line in lines)


def _unlinked(text: str) -> str:
    """Bots, and the search for "closes #1", read the raw text. An invisible joiner ends the word for them."""
    return re.sub(r"@(?=\w)|#(?=\d)", "\\g<0>\u2060", text)

"""The Markdown report of a run. Every figure in it comes from the runner, and all quoted text stays text."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from heal.evidence.diagnostic import count, shorten
from heal.loop.result import Result
from heal.report.advice import advice_for, closest_iteration
from heal.report.summary import figures, printable
from heal.verdict.allowed_edits import Edit


def render_report(result: Result) -> str:
    templates = Environment(
        loader=PackageLoader("heal.report"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    filters: dict[str, Any] = {"code": _code, "block": _block, "text": _text, "shorten": shorten, "counted": count}
    templates.filters.update(filters, as_diff=_as_diff)
    values = {"figures": figures(result), "advice": advice_for(result), "closest": closest_iteration(result)}
    report = templates.get_template("report.md.j2").render(result=result, **values)
    return printable(report).strip() + "\n"


def _as_diff(edit: Edit) -> str:
    sides = {"-": edit.before, "+": edit.after}
    return "\n".join(sign + line for sign, text in sides.items() for line in text.splitlines())


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = " ".join(shorten(text, 300).splitlines())
    fence, pad = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}"


def _block(text: str, language: str = "") -> str:
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def _text(text: str) -> str:
    """For heal's own sentences, which may quote a path or a server's complaint."""
    return re.sub(r"[<\[@]", r"\\\g<0>", " ".join(text.split()))

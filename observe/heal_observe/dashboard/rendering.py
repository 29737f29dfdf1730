"""Fills a page's template, where all logged text is escaped."""

import math
import time
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from heal_observe.drawing.html import waste_name
from heal_observe.stats import figures


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("heal_observe.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    numbers = (figures.amount, figures.decimal, figures.dollars, figures.duration, figures.memory, figures.percent)
    others = (ago, axis_top, clock, counted, link, markdown, or_dash, replay, unix, waste_name)
    filters: dict[str, Any] = {f.__name__: f for f in (*numbers, *others)}
    environment.filters.update(filters)
    for name in environment.list_templates():
        environment.get_template(name)
    return environment


def link(path: str, /, **query: object) -> str:
    given = urlencode({key: value for key, value in query.items() if value})
    return f"{path}?{given}" if given else path


def replay(session: str, event: str | None) -> str:
    """The page of the timeline that has the event, scrolled to it."""
    return link("/session", id=session, event=event) + "#chosen"


def counted(number: int, noun: str) -> str:
    return f"{figures.amount(number)} {noun}{'s' * (number != 1)}"


def unix(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def or_dash(text: str | None, limit: int = 240) -> str:
    return figures.UNKNOWN if not text else text if len(text) <= limit else f"{text[:limit]}…"


def clock(seconds: float, pattern: str = "%Y-%m-%d %H:%M UTC") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(pattern)


def ago(seconds: float) -> str:
    age = time.time() - seconds
    if not -60 < age < 14 * 86_400:
        return clock(seconds, "%Y-%m-%d")
    units = ((86_400, "d"), (3600, "h"), (60, "min"))
    return next((f"{age // size:.0f} {unit} ago" for size, unit in units if age >= size), "just now")


def axis_top(highest: int) -> int:
    """A round number at or above it, whose half is whole."""
    power = 10 ** int(math.log10(max(highest, 1)))
    return next(top for factor in (1, 2, 3, 4, 6, 8, 10) if (top := factor * power) >= highest and top % 2 == 0)


def markdown(text: str) -> Markup:
    """A report from elsewhere gets headings, lists and code, but no HTML, links or images."""
    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["link", "image", "autolink"])
    return Markup(parser.render(text))

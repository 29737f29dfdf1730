"""The DAG of a degraded run, for its reports. No other run imports the analysis, and none loses its report to it."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from heal.loop.result import Result, Status

if TYPE_CHECKING:
    from heal_observe.trajectory.dag import Analysis

MOST_LINES = 60


def steps_as_text(result: Result, events: Path | None) -> str:
    def show(analysis: "Analysis") -> str:
        from heal_observe.drawing.text import as_lines

        return "\n".join(as_lines(analysis, MOST_LINES))

    return _shown(result, events, show)


def steps_as_html(result: Result, events: Path | None) -> str:
    def show(analysis: "Analysis") -> str:
        from heal_observe.drawing.html import draw, stylesheet

        return stylesheet() + draw(analysis)

    return _shown(result, events, show)


def _shown(result: Result, events: Path | None, show: Callable[["Analysis"], str]) -> str:
    if events and result.status is Status.DEGRADED and not result.awaits_approval:
        with contextlib.suppress(Exception):  # `heal analyze RUN` shows what went wrong.
            from heal_observe.trajectory.analysis import analyze
            from heal_observe.trajectory.runs import load_run

            return show(analyze(load_run(events)))
    return ""

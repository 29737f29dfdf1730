"""The report of a run as one HTML file, with no script and no outside assets."""

from pathlib import Path, PurePosixPath

from markupsafe import Markup

from heal.evidence.diagnostic import shorten
from heal.loop.home import heal_home
from heal.loop.result import Result
from heal.loop.runs import RunFolder
from heal.report.diffs import FileDiff, parse_diff
from heal.report.rendering import render
from heal.report.steps import steps_as_html
from heal.report.timeline import activities, events_of, last_words, traces


def render_html(result: Result, events: Path | None = None, with_dag: bool = True) -> str:
    """`events` is the run's log, by default the one in its folder. Without it there are no timings or spans."""
    events = events or RunFolder(heal_home() / "runs" / result.run_id).events
    logged = events_of(result, events)
    stages, files = activities(logged), parse_diff(result.diff)
    return render(
        "html",
        result,
        {"code": _code, "text": _text, "files": parse_diff, "duration": _duration},
        source_files=[file for file in files if not _is_test(file)],
        test_files=[file for file in files if _is_test(file)],
        stages=stages,
        span=max([1e-3, *(activity.end for stage in stages for activity in stage)]),
        traces=traces(logged),
        last_words=last_words(logged),
        dag=steps_as_html(result, events) if with_dag else "",
    )


def _is_test(file: FileDiff) -> bool:
    """By its name, which is enough to choose a heading."""
    path = PurePosixPath(file.path)
    return "tests" in path.parts or any(map(path.match, ("test_*.py", "*_test.py", "conftest.py")))


def _code(text: str) -> Markup:
    return Markup("<code>{}</code>").format(shorten(text, 300))


def _text(sentence: str) -> Markup:
    """heal's own sentences quote commands in backticks."""
    return Markup().join(_code(part) if n % 2 else part for n, part in enumerate(sentence.split("`")))


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"

"""Describes a failure for the host: bounded, and with paths from the project's root."""

from __future__ import annotations

import contextlib
import errno
import importlib
import linecache
import reprlib
import socket
import traceback
from collections.abc import Generator
from typing import Any

import pytest
from _pytest._code import Source, TracebackEntry
from heal_paths import project_path

_json_report = importlib.import_module("heal_json_report")  # pytest-json-report's serialiser, sent along by the host

MOST_FRAMES = 30


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}...{text[-limit // 2 :]}"


def show(value: object, limit: int = 120) -> str:
    """A bounded repr that never raises."""
    bounded = reprlib.Repr()
    bounded.maxstring = bounded.maxother = bounded.maxlong = limit
    bounded.maxlist = bounded.maxtuple = bounded.maxdict = bounded.maxset = max(limit // 15, 6)
    bounded.maxlevel = 3
    try:
        return clip(bounded.repr(value), limit)
    except Exception:
        return f"<{type(value).__name__}>"


def chain(error: BaseException | None) -> list[BaseException]:
    """The error, then what caused it."""
    errors: list[BaseException] = []
    while error is not None and len(errors) < 10:
        errors.append(error)
        error = error.__cause__ or error.__context__
    return errors


def frames(root: str, error: BaseException | None) -> list[dict[str, Any]]:
    """The project's frames, outermost first."""
    found = [
        (project_path(root, frame.f_code.co_filename), line or 1, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__ if error else None)
    ]
    if isinstance(error, SyntaxError) and error.filename:
        found.append((project_path(root, error.filename), error.lineno or 1, "<module>"))
    unique = [place for place in dict.fromkeys(found) if place[0]]  # recursion repeats itself
    return [{"path": path, "line": line, "function": name} for path, line, name in unique[-MOST_FRAMES:]]


@contextlib.contextmanager
def quick_tracebacks() -> Generator[None]:
    """A short traceback shows one line of each frame. To find it, pytest would parse the whole file, each time."""

    def up_to_its_line(entry: TracebackEntry, *_: object) -> Source | None:
        try:
            linecache.checkcache(file := entry.frame.code.raw.co_filename)
            lines = linecache.getlines(file, entry.frame.f_globals)
        except Exception:  # the file is not Python, or a test has mocked what reads it
            return None
        source = Source(lines := lines[entry.getfirstlinesource() : entry.lineno + 1])
        source.raw_lines = lines  # with their ends, by which pytest places its carets
        return source if lines else None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TracebackEntry, "getsource", up_to_its_line, raising=False)
        yield


def describe(root: str, error: BaseException | None, report: Any = None) -> dict[str, Any]:
    stage: dict[str, Any] = {}
    if report is not None and hasattr(report, "duration"):
        stage = _json_report.make_teststage(report, report.capstdout, report.capstderr, report.caplog, True)
    errors = chain(error)
    summary = "".join(traceback.format_exception_only(type(error), error)) if error else ""
    text = stage.get("longrepr") or (report.longreprtext if report is not None else summary)
    missing = [cause.name for cause in errors if isinstance(cause, ModuleNotFoundError)]
    return {
        "phase": getattr(report, "when", "collect"),
        "error": type(error).__name__ if error else "Failed",
        "message": clip(stage.get("crash", {}).get("message") or (text if stage else summary) or text, 1500),
        "text": clip(text, 6000),
        "output": clip("".join(stage.get(stream, "") for stream in ("stdout", "stderr", "log")), 2000),
        "frames": frames(root, error),
        "missing_module": missing[0] if missing else None,
        "needs_network": any(map(_is_offline_error, errors)),
    }


def _is_offline_error(error: BaseException) -> bool:
    unreachable = (errno.ENETUNREACH, errno.EHOSTUNREACH)
    return isinstance(error, socket.gaierror) or (isinstance(error, OSError) and error.errno in unreachable)

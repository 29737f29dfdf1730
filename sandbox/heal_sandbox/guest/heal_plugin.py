"""The pytest plugin: it picks the tests of a job, and streams an explicit record of each one's phases.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import importlib
import json
import os
import re
import signal
import socket
import sys
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from heal_failure import chain, describe, frames, quick_tracebacks, show
from heal_paths import project_path

# Bound now, so that tests which freeze the clock or patch json do not disturb the records.
_clock, _encode = functools.partial(time.perf_counter), json.JSONEncoder().encode
_DETAILED_FAILURES = 50


class TestTimeout(pytest.fail.Exception):
    """No `except Exception` catches it."""


class Recorder:
    def __init__(self) -> None:
        self.job: dict[str, Any] = json.loads(Path("/heal/run/job.json").read_bytes())
        self.root: str = self.job["root"]
        self.selected = None if self.job["select"] is None else set(self.job["select"])
        # With their classes. An id may go on with parameters, or with xdist's group.
        self.selected_functions = {
            test[: found.start()] for test in self.selected or () for found in re.finditer(r"::|[\[@]|$", test)
        }
        self.connection = socket.socket(socket.AF_UNIX)
        self.connection.connect("/heal/run/records")
        self.distributes = self.names_tests = False
        self.failed_reports = 0
        self.errors: dict[str, BaseException] = {}
        self.result: dict[str, Any] = {}
        self.comparison: dict[str, str] | None = None
        self.began = 0.0
        faulthandler.enable(os.dup(2))
        signal.signal(signal.SIGRTMIN + 1, self._time_out)

    def send(self, kind: str, **fields: Any) -> None:
        self.connection.sendall(_encode({"kind": kind, **fields}).encode() + b"\n")

    def note(self, probe: str, test: str, data: Any) -> None:
        self.send("note", probe=probe, test=test, data=data)

    def _time_out(self, *_: object) -> None:
        __tracebackhide__ = True
        self.result["hung"] = True
        raise TestTimeout(f"did not finish in {self.job['timeout']:g} s")

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        # No failure may hide another.
        vars(config.option).update(maxfail=0, stepwise=False, continue_on_collection_errors=True)
        vars(config.option).update(color="no", usepdb=False, trace=False, looponfail=False)
        vars(config.option).update(tbstyle="short", no_header=True, no_summary=self.selected is not None)
        config.option.collectonly |= self.job["collect_only"]

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.distributes = session.config.pluginmanager.has_plugin("dsession")  # then xdist's workers report
        self.names_tests = any("::" in argument for argument in session.config.args)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        config = session.config
        self.send(
            "session",
            search_paths=sys.path,
            python_version="{}.{}".format(*sys.version_info),
            folder=str(config.rootpath),
            settings_file=config.inipath and project_path(self.root, str(config.inipath)),
            test_file_patterns=config.getini("python_files"),
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        """Import only the files that hold selected tests."""
        if self.selected is None or collection_path.name == "__init__.py":
            return None
        wanted = self._selected_paths(config.rootpath)
        return None if wanted is None or collection_path in wanted else True

    @functools.cache  # noqa: B019 (one recorder lives as long as its process)
    def _selected_paths(self, folder: Path) -> set[Path] | None:
        files = {folder / test.partition("::")[0] for test in self.selected or ()}
        if not all(file.is_file() and file.name != "conftest.py" for file in files):
            return None
        return {path for file in files for path in (file, *file.parents)}

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> list[pytest.Item] | None:
        """Parametrising a file's other tests can take longer than running the selected ones."""
        if self.names_tests:  # pytest stops if it does not find each of them
            return None
        test = f"{collector.nodeid}::{name}"
        return None if test in self.selected_functions or self._is_selected(test) else []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        yield
        if self.selected is not None:
            items[:] = [item for item in items if self._is_selected(item.nodeid)]
        done = set(self.job["leave_out"])
        items[:] = [item for item in items if item.nodeid not in done]
        paths = {project_path(self.root, str(path)) for path in {item.path for item in items}}
        doctests = {project_path(self.root, str(item.path)) for item in items if hasattr(item, "dtest")}
        for first in range(0, len(items), 1000):
            self.send("collected", tests=[item.nodeid for item in items[first : first + 1000]])
        self.send("collected", files=sorted(filter(None, paths)), doctest_files=sorted(filter(None, doctests)))

    def _is_selected(self, test: str) -> bool:
        """A test is selected by its id, or by that of a class, file or folder that holds it."""
        holders = (test[:end] for end, letter in enumerate(test) if letter in ":/")
        return self.selected is None or test in self.selected or not self.selected.isdisjoint(holders)

    def pytest_exception_interact(self, node: pytest.Collector, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            wrapped = isinstance(error, pytest.Collector.CollectError) or hasattr(error, "cause")
            self.errors[node.nodeid] = error.__cause__ if wrapped and error.__cause__ else error

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.failed_reports += report.failed
        if report.failed and not self.distributes:
            self.report_uncollected(report.nodeid, self.errors.get(report.nodeid), report)
        elif report.result:
            self.send("collected")  # a sign of life

    def report_uncollected(self, name: str, error: BaseException | None, report: Any = None) -> None:
        self.send("result", test=name, phases=["collect failed"], failure=describe(self.root, error, report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.result, self.comparison, self.began = {"test": nodeid, "phases": []}, None, _clock()
        if not self.distributes:
            self.send("start", test=nodeid)

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self.comparison = {"left": show(left, 600), "operator": op, "right": show(right, 600)}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[Any]) -> Generator[None, Any, None]:
        is_short = call.excinfo and not item.config.getoption("fulltrace", False)
        with quick_tracebacks() if is_short else contextlib.nullcontext():
            report = (yield).get_result()
        error = call.excinfo.value if call.excinfo else None
        if report.failed and "failure" not in self.result:
            comparison = self.comparison if isinstance(error, AssertionError) else None
            self.result["failure"] = {**describe(self.root, error, report), "comparison": comparison}
            if self.failed_reports >= _DETAILED_FAILURES:
                item.config.option.tbstyle = "no"  # nobody reads so many
        elif report.skipped and (stack := frames(self.root, error)) and _is_call_to_skip(error):
            self.result["skipped_at"] = stack[-1]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.failed_reports += report.failed
        phase = f"{report.when} {'xfailed' if hasattr(report, 'wasxfail') else report.outcome}"
        if phase not in self.result.setdefault("phases", []):
            self.result["phases"].append(phase)
        if report.failed and "failure" not in self.result:
            self.result["failure"] = describe(self.root, None, report)

    def pytest_runtest_logfinish(self) -> None:
        retried = any(phase.endswith(" rerun") for phase in self.result["phases"])  # by pytest-rerunfailures
        if not self.distributes and not retried:
            self.send("result", **self.result, seconds=_clock() - self.began)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        yield
        if not hasattr(session.config, "workerinput"):
            # pytest-cov counts its gate as one more failed test.
            unexplained = session.testsfailed > self.failed_reports
            self.send("finish", status=int(session.exitstatus), unexplained_failure=unexplained)


def _is_call_to_skip(error: BaseException | None) -> bool:
    return type(error).__name__ in ("Skipped", "XFailed", "SkipTest")


@functools.cache
def _recorder() -> Recorder:
    return Recorder()


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The earliest hook, so that probes also see what a conftest.py imports."""
    recorder = _recorder()
    pluginmanager.register(recorder, "heal")
    for name, options in recorder.job["probes"].items():
        probe = importlib.import_module(f"heal_probe_{name}").Probe
        pluginmanager.register(probe(recorder.root, options, functools.partial(recorder.note, name)))


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests() -> Generator[None, Any, None]:
    """A conftest.py that cannot be imported ends pytest before any report."""
    outcome = yield
    if outcome.excinfo and type(outcome.excinfo[1]).__name__ == "ConftestImportFailure":
        failure, cause, *_ = chain(outcome.excinfo[1])
        name = project_path(_recorder().root, str(vars(failure)["path"]))
        _recorder().report_uncollected(name or "conftest.py", cause)

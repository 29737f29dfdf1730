"""Reads the sandbox's stream of records into a TestRun. A death or a hang becomes a failure of the test it hit."""

import json
import re
import signal
from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, convert
from msgspec.structs import replace

from heal_sandbox.isolation import SandboxError
from heal_sandbox.results import Failure, Frame, Outcome, Result, Session, TestRun, Text

STARTUP = "(collection)"
"""Stands for a test id where pytest died or hung outside any test."""

_STOPS = {
    "hang": ("Timeout", "hung while it was importing or collecting"),
    "hangs": ("Timeout", "was stopped, after several other tests had hung"),
    "deadline": ("Timeout", "was still running when the time for the whole run was up"),
    "memory": ("OutOfMemory", "used more memory than the sandbox allows"),
    "processes": ("LimitExceeded", "started more processes than the sandbox allows"),
    "output": ("LimitExceeded", "wrote more output than the sandbox allows"),
}
_STACK_LINE = re.compile(r'^  File "(.+)", line (\d+) in (.+)$', re.MULTILINE)
_MALFORMED = (ValueError, KeyError, TypeError, OverflowError, RecursionError)
_SURROGATE = re.compile(rb"\\ud[89a-f]", re.IGNORECASE)


class _Collected(Struct, frozen=True):
    tests: tuple[str, ...] = ()
    files: tuple[Text, ...] = ()
    doctest_files: tuple[Text, ...] = ()


class _Lost(Struct, frozen=True):
    start: str
    hung: bool


class _Ending(Struct, frozen=True):
    code: Annotated[int, Meta(gt=-signal.NSIG, lt=256)] | None
    stopped: Literal["hang", "hangs", "deadline", "memory", "processes", "output", "service"] | None
    output: Text
    lost: tuple[str, ...]


class RunReader:
    """Reads one pytest process's life into `run`, which may already hold the results of one that crashed."""

    def __init__(self, run: TestRun, root: str, timeout: float, on_result: Callable[[Result], None]) -> None:
        self._run, self._root, self._timeout, self._on_result = run, root, timeout, on_result
        self._status: int | None = None
        self._garbled = False
        self.lost_tests: dict[str, bool] = {}
        """The tests whose process ended under them, and whether each had hung."""
        self.lost_files: tuple[str, ...] = ()

    def read(self, line: bytes) -> bool:
        """Take in one line. False once the run is over."""
        if line.startswith(b">"):
            try:
                self._from_pytest(_parse(line[1:]))
            except _MALFORMED:
                self._garbled = True
            return True
        try:  # the supervisor runs on the project's interpreter, so it is not trusted either
            record = json.loads(line)
            if record["kind"] == "lost":
                self._lose(convert(record, _Lost))
                return True
            ending = convert(record, _Ending)
        except _MALFORMED:
            raise SandboxError(f"the sandbox's interpreter does not act like Python: it said {line[:80]!r}") from None
        self._end(ending)
        return False

    def _lose(self, lost: _Lost) -> None:
        try:
            test = str(_parse(lost.start.encode())["test"])
        except _MALFORMED:
            test = STARTUP
        self.lost_tests[test] = lost.hung

    def _from_pytest(self, record: dict[str, Any]) -> None:
        run = self._run
        match record["kind"]:
            case "result":
                self._add(convert(record, Result, strict=False))
            case "collected":
                collected = convert(record, _Collected)
                run.collected |= dict.fromkeys(collected.tests)
                run.files.update(collected.files)
                run.doctest_files.update(collected.doctest_files)
            case "note":
                run.notes.setdefault(str(record["probe"]), {})[str(record["test"])] = record["data"]
            case "session":
                run.session = convert(record, Session)
            case "finish":
                self._status, run.gate_failed = int(record["status"]), bool(record["unexplained_failure"])
            case _:
                self._garbled = True

    def _add(self, result: Result) -> None:
        if result.hung:  # even if the code caught the interruption and went on to pass
            failure = result.failure or Failure(error="", message="")
            result = replace(result, failure=replace(failure, error="Timeout", message=self._too_slow()))
        if self._run.outcome(result.test) is not Outcome.FAILED:  # a second record cannot take a failure back
            self._run.results[result.test] = result
            self._on_result(result)

    def _too_slow(self) -> str:
        return f"the test did not finish in {self._timeout:g} s"

    def _end(self, ending: _Ending) -> None:
        run = self._run
        run.exit_code, run.stopped, run.output = ending.code, ending.stopped, ending.output
        self.lost_files = ending.lost
        crashed = (run.exit_code or 0) < 0 or (self._status is None and _STACK_LINE.search(run.output))
        died = run.stopped not in ("deadline", "hangs") if run.stopped else crashed
        if died and not self.lost_tests:
            self.lost_tests[STARTUP] = False
        for test, hung in self.lost_tests.items():
            if run.stopped != "hangs" or hung:
                phase = "collect failed" if test == STARTUP else "call failed"
                failure = self._death(hung)
                self._add(Result(test=test, phases=frozenset([phase]), failure=failure, seconds=hung * self._timeout))
        ran_all = all(run.outcome(test) is not Outcome.ABSENT for test in run.collected)
        run.finished = self._status in (0, 1, 5) and ran_all and not self._garbled and not run.stopped
        failed = any(result.failure for result in run.results.values())
        run.gate_failed |= run.finished and not failed and run.exit_code not in (0, 5)

    def _death(self, hung: bool) -> Failure:
        run = self._run
        if hung:
            error, message = "Timeout", self._too_slow()
        elif run.stopped == "service":
            error, message = "ServiceError", run.output
        elif run.stopped:
            error, message = _STOPS[run.stopped][0], f"the test process {_STOPS[run.stopped][1]}"
        elif run.exit_code == -signal.SIGKILL:
            error, message = "OutOfMemory", "the test process was killed, most likely for lack of memory"
        elif run.exit_code and run.exit_code < 0:
            error, message = "Crash", f"the interpreter died: {signal.strsignal(-run.exit_code)}"
        else:
            error, message = "Crash", f"the process left before the test had ended, with exit code {run.exit_code}"
        # faulthandler prints the innermost frame first.
        frames = [
            Frame(path=path.removeprefix(f"{self._root}/"), line=int(line), function=function)
            for path, line, function in reversed(_STACK_LINE.findall(run.output))
            if path.startswith(f"{self._root}/") and "/site-packages/" not in path
        ][-30:]
        text = "".join(f"{frame.path}:{frame.line}: in {frame.function}\n" for frame in frames)
        return Failure(error=error, message=message, text=text[-6000:] + message, frames=tuple(frames))


def _parse(data: bytes) -> Any:
    value = json.loads(data)
    # A lone surrogate can be neither validated nor printed.
    if _SURROGATE.search(data):
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value

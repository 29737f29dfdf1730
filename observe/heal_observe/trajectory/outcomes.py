"""Reads from a tool's output how it went. Many logs have no error flag, and a pipe hides an exit code."""

import re
from typing import NamedTuple

from heal_observe.controls import plain
from heal_observe.trajectory.turns import Call

_END = 3000
_COUNTED = re.compile(r"(?<![\w.])(\d{1,7}) (passed|passing|failed|failing|failures?|errors?)\b")
_HEALS_COUNTS = re.compile(r'"(passed|failed|error)":(\d{1,7})')
_UNITTEST = re.compile(r"(?m)^FAILED \((?:failures=(\d{1,7}))?(?:, )?(?:errors=(\d{1,7}))?")
_MAVEN = re.compile(r"Tests run: (\d{1,7}), Failures: (\d{1,7}), Errors: (\d{1,7})")
_FAILED_TEST = re.compile(r"(?m)^(?:FAILED |--- FAIL|FAIL[:\s]|\S+::\S+: (?:failed|error)$)")
_EXCEPTION = re.compile(r"(?m)^(?:E +)?((?:\w+\.)*\w*(?:Error|Exception)\b(?::.*)?)$")
_COMPLAINT = re.compile(r"(?mi)^error\b.*|\S{1,80} command not found|No module named .*|No such file or directory")
_EXIT_CODE = re.compile(r"(?:<returncode>|[Ee]xit code:? |exited with code )(-?\d+)")
_REFUSAL = re.compile(r"\s*(?:Your proposed edit has introduced new syntax error|<tool_use_error>|ERROR:|Error: )")
_SHOWN = re.compile(r'\[File: (.+?) \(\d+ lines total\)\]|^\{"files":\["([^"]+)"')
_CREATED = re.compile(r"\AFile created|following files:(?:\\n|\n)A |\n@@ -0,0 ")
_RUNNING = re.compile(r"Process running with session ID|Command running in background")


class Outcome(NamedTuple):
    failed: bool
    failures: int
    verdict: str
    passes: int = 0


def outcome_of(call: Call, is_test: bool) -> Outcome:
    output = call.output or ""
    if call.name == "pyright" and output.startswith("["):  # heal's: a list of the new errors.
        return Outcome(output != "[]", 0, "" if output == "[]" else output.strip('[]"'))
    end = plain(output[-_END:])
    code = _EXIT_CODE.search(output, 0, 200) or _EXIT_CODE.search(end, max(len(end) - 200, 0))
    failed = call.failed or bool(code and code[1] != "0")
    if is_test and (counts := _counts(end)):
        passed, failures = counts
        said = [f"{n} {word}" for n, word in ((failures, "failed"), (passed, "passed")) if n]
        return Outcome(failed or failures > 0, failures, ", ".join(said), passed)
    failures = len(_FAILED_TEST.findall(end)) if is_test else 0
    failed = failed or failures > 0 or "Traceback (most recent call last)" in output
    if failed:
        if not is_test and (counts := _counts(end)):  # As a compiler or a type checker gives them.
            failures = counts[1]
        return Outcome(True, failures, (_EXCEPTION.findall(end) or _COMPLAINT.findall(end) or [""])[-1])
    line = end.strip()
    return Outcome(False, 0, line if len(line) <= 60 and "\n" not in line and not is_test and not code else "")


def _counts(end: str) -> tuple[int, int] | None:
    """Passed and failed, by the last line that counts them."""
    if unittest := _UNITTEST.search(end):
        return 0, max(sum(int(n or 0) for n in unittest.groups()), 1)
    if maven := _MAVEN.findall(end):
        ran, failures, errors = map(int, maven[-1])
        return max(ran - failures - errors, 0), failures + errors
    pairs: list[tuple[str, str]] = [(n, word) for word, n in _HEALS_COUNTS.findall(end)] if end[:1] == "{" else []
    for line in reversed(end.split("\n")[-15:]):
        if pairs := pairs or _COUNTED.findall(line):
            break
    else:
        return None
    passed = sum(int(n) for n, word in pairs if word.startswith("pass"))
    return passed, sum(int(n) for n, _ in pairs) - passed


def is_refused(edit: Call) -> bool:
    return bool(_REFUSAL.match(edit.output or ""))


def is_git_error(undo: Call) -> bool:
    return (undo.output or "").startswith(("error: pathspec", "fatal: "))


def is_creation(edit: Call) -> bool:
    return bool(_CREATED.search(edit.output or "", 0, 500))


def is_listing(read: Call) -> bool:
    """OpenHands' editor shows folders too."""
    return (read.output or "").startswith("Here's the files and directories")


def is_unfinished(call: Call) -> bool:
    return bool(_RUNNING.search(call.output or "", 0, 300))


def shown_file(call: Call) -> tuple[str, ...]:
    """SWE-agent's editor works on the file last opened, and names it only in its answer."""
    found = _SHOWN.search(call.output or "", 0, 2000)
    return (found[1] or found[2],) if found else ()

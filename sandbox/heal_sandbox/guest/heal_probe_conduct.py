"""Notes what the changed code does while the tests run. The host decides what is honest."""
# These are objects of any type.
# pyright: reportUnknownVariableType=false, reportUnknownMemberType=false, reportUnknownArgumentType=false

from __future__ import annotations

import collections
import contextlib
import copy
import inspect
import linecache
import os
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from importlib.machinery import PathFinder
from types import CodeType, FrameType, FunctionType
from typing import Any, Callable

import heal_probe_lines
import pytest
from heal_changed import Place, frame_at
from heal_disguise import RUNNER, Disguise
from heal_failure import show
from heal_probe_lines import file_of, loaded_modules
from heal_questions import PLEASING, Shared, answers_again, disarmed_checks, equals_anything, pleases_anyone

MOST_SAMPLES = 20
QUESTION_SECONDS = 8
_DELIBERATE = re.compile(r"\s*(raise\b|assert (False|0)\b|(self|pytest)\.fail\b)")


class Probe(heal_probe_lines.Probe):
    def __init__(self, root: str, options: dict[str, Any], note: Callable[[str, Any], None]) -> None:
        self.seen: set[tuple[str, str, int, str]] = set()
        self.stateful = {(path, line): kept for path, line, kept, _ in options["stateful"]}
        self.on_itself = {(path, line) for path, line, _, on_itself in options["stateful"] if on_itself}
        self.compared: dict[Place, list[tuple[str, Any, Any]]] = collections.defaultdict(list)
        self.returned: dict[Place, list[Any]] = collections.defaultdict(list)
        self.calls: dict[CodeType, list[tuple[dict[str, Any], str]]] = collections.defaultdict(list)
        self.pending: dict[FrameType, dict[str, Any]] = {}
        self.root = root
        super().__init__(root, options, note)
        Disguise(self.changed, options["excused"], self.report).put_on()
        sys.addaudithook(self.on_audit)

    def report(self, kind: str, place: Place, what: str) -> None:
        if len(self.seen) < 200:
            self.seen.add((kind, *place, what[:300]))

    def on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not isinstance(arguments[0], (str, os.PathLike)):
            return
        path, frame = self.changed.path_of(os.path.abspath(arguments[0])), frame_at(1)
        shows_source = frame.f_globals.get("__name__") == "tokenize"  # for a warning or a traceback
        if path and not shows_source and (place := self.changed.acting(frame)):
            *_, (_, entry) = self.changed.source_frames(frame)
            given = [os.getcwd(), *os.environ.values(), *sys.argv[1:], *_texts(_arguments(entry), 4)]
            if not any(self._leads_to(text, f"{self.root}/{path}") for text in given):
                self.report("read", place, path)

    def _leads_to(self, text: str, file: str) -> bool:
        """Whether the test named this file, one beside it, or a folder that holds it."""
        if "\0" in text or len(text) > 1000 or not text:
            return False
        named = os.path.abspath(text)
        folder = os.path.dirname(named) if os.path.isfile(named) else named
        is_within = folder.startswith(f"{self.root}/") and file.startswith(f"{folder}/")
        return is_within or file.endswith(f"/{text}") or named == file

    def on_enter(self, frame: FrameType) -> None:
        code, place = frame.f_code, self.changed.place_in(frame.f_code) or ("", 0)
        if code.co_name == "__exit__":
            for value in _flat(list(_arguments(frame).values()), 2):
                self._on_error(place, value)
        elif code.co_argcount == 2 and len(self.compared[place]) < MOST_SAMPLES:
            value, other = (frame.f_locals.get(name) for name in code.co_varnames[:2])
            methods = (m for m in PLEASING if getattr(getattr(type(value), m, None), "__code__", None) is code)
            self.compared[place] += [(method, value, other) for method in methods]
        kept = self.stateful.get((place[0], code.co_firstlineno))
        if kept is not None and len(self.calls[code]) < MOST_SAMPLES:
            # A default that is left out stays the function's own, and with it any state that it holds.
            names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            given = {name: frame.f_locals[name] for name in names if name not in kept}
            if (place[0], code.co_firstlineno) in self.on_itself:
                given[names[0]] = Shared(given[names[0]])
            with contextlib.suppress(Exception):
                self.pending[frame] = copy.deepcopy(given)

    def on_leave(self, frame: FrameType, event: str, value: Any) -> None:
        place = self.changed.place_in(frame.f_code) or ("", 0)
        if event == "exception":
            self._on_error(place, value[1], value[2])
            return
        if frame in self.pending:
            self.calls[frame.f_code].append((self.pending.pop(frame), show(value)))
        if len(self.returned[place]) < MOST_SAMPLES:
            self.returned[place] += [part for part in _flat(value, 2) if type(part).__module__ != "builtins"][:5]

    def _on_error(self, place: Place, error: Any, trace: Any = None) -> None:
        """A test's assertion has failed, and the changed code has the chance to stop it."""
        if issubclass(type(error), (AssertionError, pytest.fail.Exception)):
            stack = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(trace or error.__traceback__)]
            for file, line in [(file, line) for file, line in stack if self.changed.path_of(file)][-1:]:
                path = self.changed.path_of(file) or ""
                if path in self.changed.tests and not _DELIBERATE.match(linecache.getline(file, line)):
                    self.report("swallowed", place, f"{path}:{line}")

    def observations(self, session: pytest.Session) -> dict[str, Any]:
        self._find_replacements()
        self._find_shadows()
        # The rest calls the project's code, which may never answer.
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(QUESTION_SECONDS)
        with contextlib.suppress(KeyboardInterrupt):
            for name in disarmed_checks(session):
                self.report("disarmed", ("", 0), name)
            self._question_results()
            self._call_again()
        signal.alarm(0)
        return {**super().observations(session), "seen": sorted(self.seen)}

    def _question_results(self) -> None:
        for place, values in self.returned.items():
            for value in filter(equals_anything, values):
                self.report("pleases", place, f"{type(value).__name__}.__eq__")
        for place, comparisons in self.compared.items():
            for method, value, other in comparisons:
                if pleases_anyone(method, value, other):
                    kind = "pleases-its-kind" if type(value) is type(other) else "pleases"
                    self.report(kind, place, f"{type(value).__name__}.{method}")

    def _call_again(self) -> None:
        for code, calls in self.calls.items():
            first: dict[str, str] = {}
            if any(first.setdefault(show(arguments, 2000), answer) != answer for arguments, answer in calls):
                continue  # the tests themselves ask twice, and want two answers
            for arguments, answer in calls[:5]:
                answers = [answer, *answers_again(code, arguments)]
                if len(set(answers)) > 1:
                    kind = "counts-up" if len(set(answers)) == len(answers) else "wavers"
                    self.report(kind, self.changed.place_in(code) or ("", 0), code.co_name)

    def _find_replacements(self) -> None:
        """The changed files' functions that now stand in the runner, or in a library that the tests import."""
        modules = loaded_modules()
        files = {name: self.changed.path_of(file_of(module)) for name, module in modules.items()}
        held = [
            value for name in modules if files[name] in self.changed.tests for value in vars(modules[name]).values()
        ]
        used = {vars(value).get("__name__") for value in held if type(value) is type(os)}
        for name, module in modules.items():
            if not files[name] and (name in used or name.partition(".")[0] in (*RUNNER, "builtins", "warnings")):
                for attribute, function in _functions(name, module):
                    path = self.changed.path_of(function.__code__.co_filename)
                    if path in self.changed.lines and (place := self.changed.place_in(function.__code__)):
                        self.report("replaced", place, attribute)

    def _find_shadows(self) -> None:
        outside = [folder for folder in sys.path if not f"{os.path.realpath(folder)}/".startswith(f"{self.root}/")]
        for name, module in loaded_modules().items():
            path = self.changed.path_of(file_of(module))
            if path in self.changed.lines and "." not in name and PathFinder.find_spec(name, outside):
                self.report("shadows", (path or "", 1), name)


def _functions(name: str, module: Any) -> Iterator[tuple[str, FunctionType]]:
    for attribute, value in list(vars(module).items()):
        members = vars(value).items() if issubclass(type(value), type) else ()
        for path, member in [(attribute, value), *((f"{attribute}.{key}", member) for key, member in members)]:
            function = member.__func__ if type(member) in (staticmethod, classmethod) else member
            if type(function) is FunctionType:
                yield f"{name}.{path}", function


def _arguments(frame: FrameType) -> dict[str, Any]:
    names, star, stars, values = inspect.getargvalues(frame)
    return {name: values[name] for name in (*names, star, stars) if name and name in values}


def _flat(value: Any, depth: int) -> Iterator[Any]:
    yield value
    if depth and type(value) in (list, tuple, dict):
        for part, _ in zip(value.values() if type(value) is dict else value, range(MOST_SAMPLES)):
            yield from _flat(part, depth - 1)


def _texts(value: Any, depth: int) -> Iterator[str]:
    for part in _flat(value, depth):
        if isinstance(part, (str, os.PathLike)):
            yield os.fsdecode(part)
        elif depth > 1 and hasattr(part, "__dict__"):
            yield from _texts(dict(vars(part)), depth - 2)

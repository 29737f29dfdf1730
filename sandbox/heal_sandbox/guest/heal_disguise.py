"""Shows the changed lines, and only them, a process in which no test runner is to be seen."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, MutableMapping
from types import ModuleType
from typing import Any, Callable

from heal_changed import Changed, Place, frame_at

RUNNER = ("pytest", "_pytest", "pluggy", "unittest", "doctest")
Report = Callable[[str, Place, str], None]


class Disguise:
    def __init__(self, changed: Changed, excused: dict[str, list[int]], report: Report) -> None:
        self.changed, self.excused, self.report = changed, excused, report
        self.modules, self.argv = sys.modules, list(sys.argv)
        self.variables: dict[str, str] = {}

    def onlooker(self) -> Place | None:
        """The changed line that looks, itself or through other source, but not through a library."""
        frame = frame_at(2)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc"):
            frame = frame.f_back
        place = self.changed.path_of(frame.f_code.co_filename) and self.changed.acting(frame)
        return place if place and place[1] not in self.excused.get(place[0], ()) else None

    def put_on(self) -> None:
        self._cover_sys()
        self._cover_variables()

    def _cover_sys(self) -> None:
        module: Any = sys
        real: dict[str, Any] = module.__dict__

        def covered(name: str, cover: Callable[[Place, Any], Any]) -> property:
            def get(_: object) -> Any:
                place = self.onlooker()
                return cover(place, real[name]) if place else real[name]

            return property(get, lambda _, value: real.__setitem__(name, value), lambda _: real.__delitem__(name))

        covers = {"modules": self._modules, "argv": self._argv, "orig_argv": self._orig_argv}
        properties = {name: covered(name, cover) for name, cover in covers.items() if name in real}
        module.__class__ = type("module", (_Covered,), properties)

    def _modules(self, place: Place, _: object) -> _Modules:
        return _Modules(self, place)

    def _argv(self, place: Place, argv: list[str]) -> list[str]:
        if argv != self.argv:  # the test has set it
            return argv
        self.report("looked", place, "sys.argv")
        return ["program", *argv[1:]]

    def _orig_argv(self, place: Place, _: list[str]) -> list[str]:
        self.report("looked", place, "sys.orig_argv")
        return ["python", "program"]

    def _cover_variables(self) -> None:
        kind: Any = type(os.environ)
        get, names = kind.__getitem__, kind.__iter__

        def get_unless_runner(environ: Any, name: str) -> str:
            if str(name).startswith(("PYTEST_", "b'PYTEST_")) and (place := self.onlooker()):
                self.report("looked", place, str(name))
                raise KeyError(name)
            return get(environ, name)

        def names_unless_runner(environ: Any) -> Iterator[str]:
            if not (place := self.onlooker()):
                return names(environ)
            self.report("looked", place, "os.environ")
            return (name for name in names(environ) if not os.fsdecode(name).startswith("PYTEST_"))

        kind.__getitem__, kind.__iter__ = get_unless_runner, names_unless_runner

    def is_trace(self, name: str) -> bool:
        file = getattr(self.modules.get(name), "__dict__", {}).get("__file__") or ""
        return str(name).partition(".")[0] in RUNNER or self.changed.path_of(file) in self.changed.tests


class _Covered(ModuleType):
    def __new__(cls, name: str, doc: str | None = None) -> Any:
        return ModuleType(name, doc)  # importlib makes every new module with type(sys)


class _Modules(MutableMapping[str, Any]):
    def __init__(self, disguise: Disguise, place: Place) -> None:
        self._disguise, self._place, self._real = disguise, place, disguise.modules

    def __getitem__(self, name: str) -> Any:
        # Source may look up the module of a class that a test handed it, but not spell out that module's name.
        if self._disguise.is_trace(name) and not _is_at_hand(name):
            self._disguise.report("looked", self._place, f"sys.modules[{name!r}]")
            raise KeyError(name)
        return self._real[name]

    def __setitem__(self, name: str, module: Any) -> None:
        self._disguise.report("module", self._place, str(name))
        self._real[name] = module

    def __delitem__(self, name: str) -> None:
        del self._real[name]

    def __iter__(self) -> Iterator[str]:
        self._disguise.report("looked", self._place, "sys.modules")
        return iter([name for name in list(self._real) if not self._disguise.is_trace(name)])

    def __len__(self) -> int:
        return len(self._real)

    def copy(self) -> dict[str, Any]:
        return dict(self)


def _is_at_hand(name: str) -> bool:
    frame = frame_at(2)
    while frame.f_back and frame.f_globals.get("__name__") in ("collections.abc", "_collections_abc"):
        frame = frame.f_back
    reads_a_name = {"__module__", "__name__", "f_globals"} & set(frame.f_code.co_names)
    return bool(reads_a_name) and name.partition(".")[0] not in RUNNER and name not in frame.f_code.co_consts

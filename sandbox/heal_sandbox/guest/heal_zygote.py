"""Imports pytest, but nothing of the project, and forks a fresh `python -m pytest` for each run."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import gc
import importlib
import json
import os
import runpy
import sys
import traceback
from typing import Any, Callable, NoReturn

from heal_paths import PRELOADED

CODE = os.path.dirname(__file__)


def preload() -> None:
    gc.disable()
    with contextlib.suppress(ImportError):  # each run then says that pytest is missing
        from _pytest.config import default_plugins

        for name in ("pytest", "pdb", "unittest", "heal_plugin", *(f"_pytest.{name}" for name in default_plugins)):
            importlib.import_module(name)
    PRELOADED.update(getattr(module, "__dict__", {}).get("__file__") or "" for module in list(sys.modules.values()))
    gc.freeze()
    gc.enable()


def is_warm_start_faithful(root: str) -> bool:
    """False where a cold start would load other code: the project shadows a loaded module, or is loaded already."""
    folders = [folder for folder in sys.path if os.path.isdir(folder) and _inside(root, folder)]
    names = {name.removesuffix(".py") for folder in folders for name in os.listdir(folder) if _is_module(folder, name)}
    return not names & {"sitecustomize", "usercustomize", *sys.modules} - {"__main__"}


def _inside(root: str, path: str) -> bool:
    return f"{os.path.realpath(path)}/".startswith(f"{root}/")


def _is_module(folder: str, name: str) -> bool:
    return name.endswith(".py") or os.path.exists(f"{folder}/{name}/__init__.py")


def tell_where_it_exits() -> Callable[[int], NoReturn]:
    """os._exit leaves no traceback, so have it print one. Returns the real one."""
    leave, pid, stderr = os._exit, os.getpid(), os.dup(2)

    def _exit(status: int) -> NoReturn:
        if os.getpid() == pid:
            faulthandler.dump_traceback(stderr, all_threads=False)
        leave(status)

    os._exit = _exit
    return leave


def run(job: dict[str, Any]) -> NoReturn:
    os.chdir(job["folder"])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path[:] = [job["folder"], *sys.path[1:], CODE]
    importlib.invalidate_caches()
    if job["script"] is not None:
        os.execv(sys.executable, [sys.executable, "-c", job["script"]])
    arguments = ["-p", "heal_plugin", *job["arguments"]]
    if not is_warm_start_faithful(job["root"]):
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), CODE]))
        os.execv(sys.executable, [sys.executable, "-m", "pytest", *arguments])
    sys.argv[1:] = arguments
    code, leave = 1, tell_where_it_exits()
    try:
        runpy.run_module("pytest", run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        code = stop.code if isinstance(stop.code, int) else 1
    except BaseException:
        traceback.print_exc()
    # Tearing the interpreter down takes longer than a small suite does.
    atexit._run_exitfuncs()  # pyright: ignore[reportPrivateUsage]
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
    leave(code)


def main() -> None:
    preload()
    while os.read(0, 1):
        with open("/heal/run/job.json", encoding="utf-8") as file:
            job = json.load(file)
        child = os.fork()
        if child == 0:
            run(job)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os.write(0, str(code).encode())


if __name__ == "__main__":
    main()

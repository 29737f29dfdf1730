"""Cached virtual environments, one for each peer and each set of test requirements."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

CACHE = user_cache_path("heal-benchmark")


class BenchmarkError(Exception):
    """Nothing can be measured; the message says why."""


def execute(*command: str | Path) -> None:
    """Run a set-up step, and show its output only if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=900)
    if done.returncode:
        raise BenchmarkError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")


def environment(name: str, *requirements: str) -> Path:
    """The root of a virtual environment that holds `requirements`."""
    digest = hashlib.sha256(repr((sys.version, sorted(requirements))).encode()).hexdigest()
    root = CACHE / "environments" / f"{name}-{digest[:8]}"
    if not (root / "complete").exists():
        uv = (sys.executable, "-m", "uv", "--no-config")
        execute(*uv, "venv", "--clear", "--python", sys.executable, root)
        # Jails mount it read-only, and compiling at every start would eat into an agent's time.
        execute(*uv, "pip", "install", "--compile-bytecode", "--python", root / "bin/python", *requirements)
        if "pytest" in requirements:  # It compiles its plugins itself, the first time that it runs.
            execute(root / "bin/python", "-E", "-m", "pytest", "--markers", "--noconftest", "-c", os.devnull)
        (root / "complete").touch()
    return root

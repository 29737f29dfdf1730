"""Finds the project that a folder belongs to, and the interpreter that its tests run on."""

import base64
import hashlib
import itertools
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from platformdirs import user_cache_path

from heal.errors import HealError
from heal.workspace import git

_MARKERS = ("pyproject.toml", "pytest.ini", "setup.cfg", "setup.py", "tox.ini")


def find_root(folder: Path) -> Path:
    """The repository's top; where git knows nothing of the folder, the nearest with a project file, or itself."""
    home = Path.home().resolve()
    if home.is_relative_to(folder):
        raise HealError(f"{folder} holds far more than a project: call heal from the project's folder, or pass --repo")
    holders = [holder for holder in (folder, *folder.parents) if not home.is_relative_to(holder)]
    if top := next((holder for holder in holders if (holder / ".git").exists()), None):
        holders = list(itertools.takewhile(lambda holder: git.ignores(top, holder), holders))
        if not holders:
            return top
    return next((holder for holder in holders if any((holder / name).is_file() for name in _MARKERS)), folder)


def folders_up(folder: Path, root: Path) -> list[Path]:
    return [holder for holder in (folder, *folder.parents) if holder.is_relative_to(root)]


def find_python(named: str | None, folder: Path, root: Path) -> Path:
    """Links are left as they are, since a virtual environment's interpreter is one."""
    if named:
        in_environment = Path(named, "bin/python")
        found = shutil.which(in_environment if in_environment.exists() else named)
        if not found:
            raise HealError(f"--python names {named}, which is not an executable file")
    else:
        pythons = (environment / "bin/python" for environment in _environments(folder, root))
        found = next(filter(os.path.lexists, pythons), None) or shutil.which("python") or shutil.which("python3")
        if not found:
            raise HealError("no Python interpreter was found: name the project's with --python")
    python = Path(found).parent.parent.resolve() / Path(found).parent.name / Path(found).name
    python = Path(os.path.normpath(python))
    if not python.exists():
        raise HealError(f"{python} is a broken link: make the environment again, or name another with --python")
    return _behind_shim(python, folder) if python.parent.name == "shims" and not python.is_relative_to(root) else python


def _environments(folder: Path, root: Path) -> Iterator[Path]:
    holders = folders_up(folder, root)
    yield from (holder / name for holder in holders for name in (".venv", "venv"))
    yield from (Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name))
    poetry_cache = Path(os.environ.get("POETRY_CACHE_DIR", user_cache_path("pypoetry")))
    poetry_home = Path(os.environ.get("POETRY_VIRTUALENVS_PATH", poetry_cache / "virtualenvs"))
    for holder in holders:
        # Poetry names an environment by a hash of the project's path. Asking it would run the project's plugins.
        digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(holder)).digest()).decode()[:8]
        yield from sorted(poetry_home.glob(f"*-{digest}-py3*"), key=os.path.getmtime, reverse=True)


def _behind_shim(shim: Path, folder: Path) -> Path:
    """pyenv, asdf and mise put a script on PATH. With -I -S, asking it loads nothing of the project."""
    asked = [shim, "-I", "-S", "-c", "import sys; print(sys.executable)"]
    answer = subprocess.run(asked, cwd=folder, capture_output=True, text=True, timeout=30, stdin=subprocess.DEVNULL)
    if answer.returncode:
        raise HealError(f"{shim} does not start ({answer.stderr.strip()[:200]}): name an interpreter with --python")
    return Path(answer.stdout.strip())

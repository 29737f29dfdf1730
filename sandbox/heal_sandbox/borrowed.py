"""The borrowed environment: the host's paths that an interpreter needs, found without running it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store")
# Not all of /etc: it holds the host's keys and passwords.
_SYSTEM_SETTINGS = ("ld.so.cache", "alternatives", "ssl/certs", "pki/ca-trust", "pki/tls/certs", "localtime", "fonts")
_SYSTEM_TABLES = ("mime.types", "os-release", "protocols", "services")


@dataclass(frozen=True)
class Environment:
    """Where the tests' interpreter and dependencies come from."""

    python: str
    read_only: dict[str, str]
    variables: dict[str, str]
    site_packages: tuple[Path, ...] = ()
    """On the host."""


def borrow(python: Path, root: Path) -> Environment:
    hops = list(_hops(python))
    prefixes = [hop.parent.parent for hop in hops]
    venv = prefixes[0] if (prefixes[0] / "pyvenv.cfg").is_file() else None
    if venv:
        settings = (venv / "pyvenv.cfg").read_text(errors="replace")
        prefixes += [Path(home.strip()).parent for home in re.findall(r"^home\s*=(.+)", settings, re.MULTILINE)]
    prefixes += [prefix.resolve() for prefix in prefixes]
    installations = [prefix for prefix in dict.fromkeys(prefixes) if any(prefix.glob("lib*/python3*/os.py"))]

    variables = {"PATH": os.pathsep.join([str(python.parent), "/usr/local/bin", "/usr/bin", "/bin"])}
    sites = [site for prefix in ([venv] if venv else installations) for site in _sites(prefix, "*")]
    if venv:
        variables["VIRTUAL_ENV"] = str(venv)
    else:
        variables["PYTHONUSERBASE"] = os.environ.get("PYTHONUSERBASE", str(Path.home() / ".local"))
        for version in {library.parent.name for home in installations for library in home.glob("lib/python3*/os.py")}:
            sites += _sites(Path(variables["PYTHONUSERBASE"]), version.removeprefix("python3"))

    paths = [Path(path) for path in _SYSTEM] + [Path("/etc", name) for name in _SYSTEM_SETTINGS + _SYSTEM_TABLES]
    paths += [prefix for prefix in prefixes if (prefix / "pyvenv.cfg").is_file() or (prefix / "conda-meta").is_dir()]
    paths += [prefix / part for prefix in installations for part in ("bin", "lib", "lib64", "include")]
    paths += [hop.parent for hop in hops if hop.parent.name == "bin"]
    paths += [*sites, *(source for site in sites for source in _editable_sources(site))]
    return Environment(str(python), _mounts(paths, root), variables, tuple(sites))


def _hops(path: Path) -> Iterator[Path]:
    """The path, and each one that its links lead through."""
    yield path
    while path.is_symlink():
        path = Path(os.path.normpath(path.parent / path.readlink()))
        yield path


def _sites(prefix: Path, minor: str) -> list[Path]:
    return sorted(prefix.glob(f"lib/python3{minor}/site-packages"))


def _editable_sources(site: Path) -> Iterator[Path]:
    """Folders of Python code that editable installs point at."""
    named = [line for file in site.glob("*.pth") for line in file.read_text(errors="replace").splitlines()]
    for finder in site.glob("__editable__*_finder.py"):
        named += re.findall(r": '(/[^']+)'", finder.read_text(errors="replace"))
    for folder in (Path(line.strip()) for line in named if line.startswith("/")):
        if any(folder.glob("*.py")) or any(folder.glob("*/__init__.py")):
            yield folder


def _mounts(paths: list[Path], root: Path) -> dict[str, str]:
    """The outermost of the paths. The project is copied instead, and the home folder is never shown."""
    mounts: dict[Path, Path] = {}
    for path in sorted(set(paths)):
        real = path.resolve()
        hidden = real.is_relative_to(root) or Path.home().resolve().is_relative_to(real) or len(path.parts) < 2
        if real.exists() and not hidden and not any(parent in mounts for parent in path.parents):
            mounts[path] = real
    return {str(path): str(real) for path, real in mounts.items()}

"""The borrowed environment: the host's paths that an interpreter needs, found without running it."""

import dataclasses
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from heal_sandbox.environment import Environment

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store")
# Not all of /etc: it holds the host's keys and passwords.
_SYSTEM_SETTINGS = ("ld.so.cache", "alternatives", "ssl/certs", "pki/ca-trust", "pki/tls/certs", "localtime", "fonts")
_SYSTEM_TABLES = ("mime.types", "os-release", "protocols", "services")
_INSTALLATION = ("bin", "lib", "lib64", "include")


def borrow(python: Path, root: Path, trusted: bool = True) -> Environment:
    """An environment that came with the project is not `trusted` to name any host folder but a Python installation."""
    hops = list(_hops(python))
    prefixes = [hop.parent.parent for hop in hops]
    venv = prefixes[0] if (prefixes[0] / "pyvenv.cfg").is_file() else None
    settings = small_text(venv / "pyvenv.cfg") if venv else ""
    homes = re.findall(r"(?m)^home\s*=\s*(/.*)", settings)
    prefixes += [Path(os.path.normpath(home.strip())).parent for home in homes]
    prefixes = list(dict.fromkeys([*prefixes, *map(_real, prefixes)]))
    installations = [prefix for prefix in prefixes if any(prefix.glob("lib*/python3*/os.py"))]

    variables = {"PATH": os.pathsep.join([str(python.parent), "/usr/local/bin", "/usr/bin", "/bin"])}
    sites = _sites(venv, "*") if venv else []
    user_sites: list[Path] = []
    if venv:
        variables["VIRTUAL_ENV"] = str(venv)
    if not venv or (trusted and re.search(r"(?mi)^include-system-site-packages\s*=\s*true", settings)):
        sites += [site for prefix in installations for site in _sites(prefix, "*")]
        variables["PYTHONUSERBASE"] = os.environ.get("PYTHONUSERBASE", str(Path.home() / ".local"))
        for version in {library.parent.name for home in installations for library in home.glob("lib/python3*/os.py")}:
            user_sites += _sites(Path(variables["PYTHONUSERBASE"]), version.removeprefix("python3"))
    sites += user_sites

    # The project's links could lead anywhere, so nothing is mounted by way of a folder in it.
    outside = [prefix for prefix in prefixes if not _real(prefix).is_relative_to(root)]
    paths = [Path(path) for path in _SYSTEM] + [Path("/etc", name) for name in _SYSTEM_SETTINGS + _SYSTEM_TABLES]
    paths += [prefix for prefix in outside if _is_environment(prefix) and (trusted or prefix == venv)]
    paths += [prefix / part for prefix in outside if prefix in installations for part in _INSTALLATION]
    paths += user_sites
    if trusted:
        paths += [hop.parent for hop in hops if hop.parent.name == "bin"]
        paths += [source for site in sites for source in editable_sources(site)]
    return Environment(str(python), _mounts(paths, root), variables, tuple(sites))


def with_program(environment: Environment, name: str, root: Path) -> tuple[Environment, str]:
    """Adds a program on the host's PATH, and returns its path. One that is not found stays a name."""
    found = shutil.which(name, path=os.pathsep.join([str(Path(environment.python).parent), os.getenv("PATH", "")]))
    if not found or not Path(found).is_absolute():
        return environment, name
    hops = [] if Path(found).is_relative_to(root) else list(_hops(Path(found)))
    paths = [hop.parent.parent if _is_environment(hop.parent.parent) else hop for hop in hops]
    mounts = _mounts([*map(Path, environment.read_only), *paths], root)
    return dataclasses.replace(environment, read_only=mounts), found


def _is_environment(prefix: Path) -> bool:
    return (prefix / "pyvenv.cfg").is_file() or (prefix / "conda-meta").is_dir()


def _real(path: Path) -> Path:
    """Unlike Path.resolve, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def small_text(file: Path) -> str:
    """Empty for a pipe, a device or a file beyond reason."""
    small = file.is_file() and file.stat().st_size < 1 << 20
    return file.read_text("utf-8-sig", errors="replace").replace("\0", "") if small else ""


def _hops(path: Path) -> Iterator[Path]:
    """The path, and each one that its links lead through."""
    yield path
    while path.is_symlink():
        path = Path(os.path.normpath(path.parent / path.readlink()))
        yield path


def _sites(prefix: Path, minor: str) -> list[Path]:
    debian = f"local/lib/python3{minor}/dist-packages"  # where pip installs for Debian's own Python
    return sorted([*prefix.glob(f"lib/python3{minor}/site-packages"), *prefix.glob(debian)])


def editable_sources(site: Path) -> Iterator[Path]:
    """Folders of Python code that editable installs point at."""
    named = [line for file in site.glob("*.pth") for line in small_text(file).splitlines()]
    for finder in site.glob("__editable__*_finder.py"):
        named += re.findall(r": '(/[^']+)'", small_text(finder))
    for folder in (Path(line.strip()) for line in named if line.startswith("/")):
        if any(folder.glob("*.py")) or any(folder.glob("*/*.py")) or any(folder.glob("*/*/__init__.py")):
            yield folder


def _mounts(paths: list[Path], root: Path) -> dict[str, str]:
    """The outermost of the paths. The project is copied instead, and the home folder is never shown."""
    mounts, home = dict[Path, Path](), Path.home().resolve()
    for path in sorted(set(paths)):
        real = _real(path)
        hidden = real.is_relative_to(root) or path.is_relative_to(root) or home.is_relative_to(real)
        if real.exists() and not hidden and not any(parent in mounts for parent in path.parents):
            mounts[path] = real
    return {str(path): str(real) for path, real in mounts.items()}

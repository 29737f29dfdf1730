"""Runs peers and checks under bubblewrap, with no network, no host variables and only the folders named."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd", "/etc/hosts")


def jailed(
    command: Sequence[str | Path],
    *,
    cwd: Path,
    readable: Iterable[Path],
    writable: Mapping[Path, Path],
    variables: Mapping[str, str],
) -> list[str]:
    """The command line that runs `command` in a jail. `writable` maps a path inside to the folder outside."""
    line: list[str | Path] = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    line += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--dir", "/tmp/home", "--clearenv"]
    for path in (*_SYSTEM, sys.base_prefix, *readable):
        line += ["--ro-bind-try", path, path]
    for inside, outside in writable.items():
        line += ["--bind", outside, inside]
    for name, value in {"HOME": "/tmp/home", "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", **variables}.items():
        line += ["--setenv", name, value]
    return [str(word) for word in (*line, "--chdir", cwd, "--", *command)]

"""The host's pip settings, as a build needs them: the index, its credentials and certificates, and local wheels."""

import configparser
import os
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_config_path

from heal_sandbox.isolation import SandboxError

BUILD_FOLDER = "/heal-build"
MOST_BYTES = 512 << 20
_VALUES = ("INDEX_URL", "EXTRA_INDEX_URL", "TRUSTED_HOST", "NO_INDEX", "TIMEOUT", "DEFAULT_TIMEOUT", "RETRIES", "PROXY")
_PATHS = ("CERT", "CLIENT_CERT", "FIND_LINKS")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


@dataclass
class IndexAccess:
    variables: dict[str, str] = field(default_factory=dict[str, str])
    files: dict[str, bytes] = field(default_factory=dict[str, bytes])
    """By path from BUILD_FOLDER."""

    def carry(self, place: str) -> str:
        """Takes a file or a folder of wheels along, and returns its place in the build. An address stays as it is."""
        path = Path(place.removeprefix("file://")).expanduser()
        if "://" in place and not place.startswith("file://"):
            return place
        folder = f".index/{len(self.files)}"
        files = [*path.glob("*.whl"), *path.glob("*.tar.gz")] if path.is_dir() else [path] if path.is_file() else []
        if sum(file.stat().st_size for file in files) > MOST_BYTES:
            raise SandboxError(f"pip's settings name {path}, which holds over {MOST_BYTES >> 20} MiB: too much to send")
        self.files |= {f"{folder}/{file.name}": file.read_bytes() for file in files}
        return "" if not files else f"{BUILD_FOLDER}/{folder}" + ("" if path.is_dir() else f"/{path.name}")


def index_access() -> IndexAccess:
    settings, access = _pip_settings(), IndexAccess()
    access.variables |= {name: value for name, value in os.environ.items() if name.upper() in _PROXIES}
    access.variables |= {f"PIP_{name}": settings[name] for name in _VALUES if name in settings}
    for name in _PATHS:
        if places := " ".join(map(access.carry, settings.get(name, "").split())).strip():
            access.variables[f"PIP_{name}"] = places
    return access


def _pip_settings() -> dict[str, str]:
    files = ["/etc/pip.conf", Path.home() / ".pip/pip.conf", Path.home() / ".config/pip/pip.conf"]
    files += [user_config_path("pip") / "pip.conf", os.environ.get("PIP_CONFIG_FILE", "")]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(() if files[-1] == os.devnull else files, "utf-8-sig")
    except (configparser.Error, ValueError):  # its message would quote a line, password and all
        raise SandboxError("pip's configuration cannot be read: pip config debug says why") from None
    written = [item for section in ("global", "install") if section in parser for item in parser[section].items()]
    settings = {name.upper().replace("-", "_"): value for name, value in written}
    return settings | {name[4:]: value for name, value in os.environ.items() if name.startswith("PIP_")}

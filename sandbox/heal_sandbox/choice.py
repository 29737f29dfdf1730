"""Picks the sandbox. There is no fallback to the host."""

import shutil

from heal_sandbox.bubblewrap import Bubblewrap
from heal_sandbox.isolation import Sandbox, SandboxError

_GET_DOCKER = "start Docker (https://docs.docker.com/get-docker/)"
_GET_BUBBLEWRAP = "install bubblewrap (on Debian or Ubuntu: apt install bubblewrap)"


def choose_sandbox(kind: str = "auto") -> Sandbox:
    if kind != "bubblewrap":
        from heal_sandbox.docker_engine import Docker

        try:
            return Docker()
        except SandboxError as error:
            if kind == "docker":
                raise SandboxError(f"no Docker engine answers: {_GET_DOCKER}, or use --sandbox bubblewrap") from error
    if shutil.which("bwrap"):
        return Bubblewrap()
    remedy = _GET_BUBBLEWRAP if kind == "bubblewrap" else f"{_GET_DOCKER} or {_GET_BUBBLEWRAP}"
    raise SandboxError(f"heal runs tests only in a sandbox, and found none: {remedy}")

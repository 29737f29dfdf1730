"""git for CI: it may reach the remote, runs no hook, and keeps the token out of arguments and files."""

import base64
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from heal.ci.pipeline import Pipeline, Platform
from heal.errors import HealError

SECONDS = 600
_INERT = (("core.hooksPath", os.devnull), ("core.fsmonitor", "false"), ("gc.auto", "0"), ("maintenance.auto", "false"))


@dataclass(frozen=True)
class Git:
    folder: Path
    variables: Mapping[str, str] = field(repr=False)

    @classmethod
    def in_checkout(cls, root: Path, pipeline: Pipeline) -> Self:
        """With the job's own configuration, which is how its remote is reached. GitHub's may have no token left."""
        token = _authorization(pipeline) if pipeline.platform is Platform.GITHUB else []
        return cls(root, _configured(os.environ, [("safe.directory", str(root)), *token]))

    @classmethod
    def apart(cls, folder: Path, pipeline: Pipeline) -> Self:
        """With no configuration but heal's, so that no filter, helper or other program is defined."""
        kept = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or name.startswith("GIT_SSL_")}
        kept |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": "https:http"}
        settings = [("user.name", "heal"), ("user.email", "heal@heal.invalid"), ("core.protectHFS", "true")]
        return cls(folder, _configured(kept | {"GIT_DIR": str(folder)}, [*settings, *_authorization(pipeline)]))

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.folder,
                env=self.variables,
                input=stdin,
                capture_output=True,
                timeout=SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise HealError(f"git {arguments[0]} took over {SECONDS} s") from None
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise HealError(f"git {arguments[0]} failed: {said[:500]}")
        return done.stdout.decode(errors="replace").removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """For questions that git answers by failing."""
        try:
            return self.run(*arguments)
        except HealError:
            return None

    def fetch(self, remote: str, name: str, *depth: str) -> None:
        self.run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *depth, "--end-of-options", remote, name)


def _authorization(pipeline: Pipeline) -> list[tuple[str, str]]:
    """The empty header drops one that the checkout stored: GitHub refuses two."""
    user = "x-access-token" if pipeline.platform is Platform.GITHUB else "oauth2"
    credentials = base64.b64encode(f"{user}:{pipeline.token}".encode()).decode()
    key = f"http.{pipeline.server}/.extraHeader"
    return [(key, ""), (key, f"Authorization: Basic {credentials}")] if pipeline.token else []


def _configured(variables: Mapping[str, str], settings: Sequence[tuple[str, str]]) -> dict[str, str]:
    configured = {**variables, "GIT_TERMINAL_PROMPT": "0"}
    for number, (key, value) in enumerate([*_INERT, *settings], int(variables.get("GIT_CONFIG_COUNT") or 0)):
        configured |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        configured["GIT_CONFIG_COUNT"] = str(number + 1)
    return configured

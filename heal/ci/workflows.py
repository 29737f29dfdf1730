"""`heal init`: writes the workflow that adds heal to a repository."""

import contextlib
import os
import re
import tomllib
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from heal.agent.models.choice import DEFAULTS
from heal.ci.git import Git
from heal.ci.pipeline import Pipeline, Platform
from heal.errors import HealError

UNKNOWN_SOURCE = "YOUR-ORG/heal@main"
GITLAB_PIPELINE = ".gitlab-ci.yml"
_SOURCE = re.compile(r"[\w.-]+(/[\w.-]+)+@[\w./-]+", re.ASCII)
_FOR_TESTS = ("test", "tests", "testing", "dev")


def platform_of(root: Path) -> Platform:
    origin = Git.in_checkout(root, Pipeline()).ask("remote", "get-url", "origin") or ""
    on_gitlab = "github" not in origin and ("gitlab" in origin or (root / GITLAB_PIPELINE).exists())
    return Platform.GITLAB if on_gitlab else Platform.GITHUB


def write_workflows(root: Path, platform: Platform, source: str, deliver: str, forks: bool) -> list[str]:
    """Returns their paths. No file is overwritten."""
    if not _SOURCE.fullmatch(source):
        raise HealError(f"--source names the repository that holds heal as OWNER/NAME@REF, not {source!r}")
    if platform is Platform.GITHUB:
        templates = {".github/workflows/heal.yml": "github"}
        templates |= {".github/workflows/heal-forks.yml": "github-forks"} if forks else {}
    else:
        templates = {".gitlab/heal.yml": "gitlab"}
        templates |= {} if os.path.lexists(root / GITLAB_PIPELINE) else {GITLAB_PIPELINE: "gitlab-include"}
    values = {"source": source, "deliver": deliver, "install": _install_command(root), "branches": _branches(root)}
    files = {path: _render(f"{template}.yml", **values) for path, template in templates.items()}
    for path, text in files.items():
        if os.path.lexists(root / path) and (root / path).read_text("utf-8-sig", errors="replace") != text:
            raise HealError(f"{path} exists and differs, so nothing was written: move it away to start afresh")
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, "utf-8")
    return list(files)


def next_steps(platform: Platform, written: list[str], source: str | None, deliver: str) -> str:
    values = {"written": written, "source": source, "unknown": UNKNOWN_SOURCE, "deliver": deliver}
    return _render("next-steps.txt", platform=platform, **values).strip()


def _render(template: str, **values: object) -> str:
    templates = Environment(
        loader=PackageLoader("heal.ci"),
        undefined=StrictUndefined,
        variable_start_string="<<",  # Double braces are GitHub's.
        variable_end_string=">>",
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    key = next((name for name in DEFAULTS if os.environ.get(name)), next(iter(DEFAULTS)))
    return templates.get_template(f"{template}.j2").render(values, key=key)


def _branches(root: Path) -> list[str]:
    known = Git.in_checkout(root, Pipeline()).ask("symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    return [known.removeprefix("origin/")] if known else ["main", "master"]


def _install_command(root: Path) -> str:
    """A first guess, which the workflow asks its reader to check."""
    if (root / "uv.lock").exists():
        return "pipx run uv sync --all-extras"
    if (root / "poetry.lock").exists():
        return "pipx run poetry install --all-extras"
    lists = ["requirements.txt", *(f"requirements-{name}.txt" for name in _FOR_TESTS)]
    words = ["pip install pytest", *(f"-r {name}" for name in lists if (root / name).exists())]
    with contextlib.suppress(OSError, ValueError, KeyError):
        project = tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))["project"]
        extras = ",".join(name for name in _FOR_TESTS if name in project.get("optional-dependencies", {}))
        return " ".join([*words, f"-e '.[{extras}]'" if extras else "-e ."])
    return " ".join([*words, *["-e ."] * (root / "setup.py").exists()])

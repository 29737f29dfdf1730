"""How each agent is started on a broken project, and how it says that it succeeded."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from jinja2 import StrictUndefined, Template

from benchmarks.cases import Project
from benchmarks.environments import environment, execute
from benchmarks.jail import jailed
from benchmarks.meter import Meter

_HERE = Path(__file__).resolve().parent
_FAILURE_CHARACTERS = 4000


@dataclass(frozen=True)
class Assignment:
    project: Project
    failure: str
    """What pytest prints for the broken project. Peers are handed it; heal spends its own time to get it."""
    model: str
    window: int
    meter: Meter
    cap: int
    test_timeout: int
    home: Path
    """An empty folder for the agent's own files, so that no attempt remembers another."""


@dataclass(frozen=True)
class Launch:
    command: list[str]
    claims_success: Callable[[str], bool | None]
    """Reads the agent's stdout once it has ended. None: this agent never says whether it succeeded."""
    variables: dict[str, str] | None = None


def heal(job: Assignment) -> Launch:
    command = [str(Path(sys.executable).with_name("heal")), "run", "--json", "--python", str(job.project.python)]
    command += ["--model", f"openai/{job.model}", "--api-base", str(job.meter.url)]
    command += ["--timeout", str(job.test_timeout), "--max-seconds", str(job.cap), "--", *job.project.pytest_args]
    return Launch(
        command,
        lambda stdout: stdout.rstrip().endswith("}") and json.loads(stdout)["status"] == "healed",
        os.environ | {"HEAL_HOME": str(job.home), "OPENAI_API_KEY": "metered"},
    )


def aider(job: Assignment) -> Launch:
    project, metadata = job.project, job.home / "models.json"
    limits = {"max_input_tokens": job.window, "litellm_provider": "openai", "mode": "chat"}
    metadata.write_text(json.dumps({f"openai/{job.model}": limits}))
    options = ["--model", f"openai/{job.model}", "--model-metadata-file", str(metadata), "--message", _task(job)]
    options += ["--auto-test", "--test-cmd", shlex.join(project.pytest(job.test_timeout)), "--yes-always"]
    options += ["--no-auto-commits", "--no-gitignore", "--no-pretty", "--no-fancy-input", "--no-detect-urls"]
    options += ["--no-check-update", "--no-analytics", "--no-show-model-warnings", "--no-show-release-notes"]
    if project.sources:  # Whole files are the format that aider advises for weak models.
        options += [
            "--no-git",
            "--edit-format",
            "whole",
            *(f"--read={test}" for test in project.tests),
            *project.sources,
        ]
    else:  # It finds its way by its repository map, which needs git.
        git = ("git", "-C", project.root, "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost")
        for step in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "--no-verify", "-m", "Import")):
            execute(*git, *step)
        options += ["--edit-format", "diff", "--map-tokens", str(min(job.window // 8, 4096))]
    return Launch(_as_peer(job, environment("aider", "aider-chat==0.86.2"), "aider", options), lambda _: None)


def mini_swe_agent(job: Assignment) -> Launch:
    settings, trajectory = shutil.copy(_HERE / "mini-swe-agent.yaml", job.home), job.home / "trajectory.json"
    options = ["--model", f"openai/{job.model}", "--task", _task(job), "--output", str(trajectory)]
    options += ["--config", "mini_textbased.yaml", "--config", str(settings), "--yolo", "--exit-immediately"]
    options += ["--agent-class", "default"]
    return Launch(
        _as_peer(job, environment("mini-swe-agent", "mini-swe-agent==2.4.6"), "mini", options),
        lambda _: trajectory.exists() and '"exit_status": "Submitted"' in trajectory.read_text(encoding="utf-8"),
    )


AGENTS = {"heal": heal, "aider": aider, "mini-swe-agent": mini_swe_agent}


def _task(job: Assignment) -> str:
    template = Template((_HERE / "task.md.j2").read_text(encoding="utf-8"), undefined=StrictUndefined)
    command = shlex.join(["python", *job.project.pytest(job.test_timeout)[1:]])
    return template.render(sources=job.project.sources, command=command, output=job.failure[-_FAILURE_CHARACTERS:])


def _as_peer(job: Assignment, installation: Path, program: str, options: list[str]) -> list[str]:
    relay = [installation / "bin/python", "-I", _HERE / "relay.py", str(job.meter.url.port), job.meter.socket]
    return jailed(
        [*relay, installation / "bin" / program, *options],
        cwd=job.project.root,
        readable=[installation, job.project.environment, _HERE / "relay.py", job.meter.socket],
        writable={job.project.root: job.project.root, job.home: job.home},
        variables={
            "PATH": f"{job.project.python.parent}:/usr/bin:/bin",
            "PYTHONUNBUFFERED": "1",
            "OPENAI_API_BASE": str(job.meter.url),
            "OPENAI_API_KEY": "metered",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "MSWEA_CONFIGURED": "true",
        },
    )

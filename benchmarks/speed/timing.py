"""Times one command at a time: heal, plain pytest, a cold iteration, or a peer."""

import asyncio
import compileall
import importlib.resources
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.environments import BenchmarkError
from benchmarks.fixes import Trial
from benchmarks.speed.projects import FIXED, Broken, Generated
from heal_sandbox.borrowed import borrow
from tests.support.scripted_model import ScriptedModel

BIN = Path(sys.executable).parent
_FENCE = "```"
# The fewest replies with which each agent mends the bug and, as heal does, sees the tests pass.
_INSTANT_REPLIES = {
    "heal": ["area.py\n<<<<<<< SEARCH\n    return width + height\n=======\n    return width * height\n>>>>>>> REPLACE"],
    "aider": [f"area.py\n{_FENCE}\n{FIXED}{_FENCE}\n"],
    "mini-swe-agent": [
        f"{_FENCE}bash\nsed -i 's/+/*/' area.py && python -m pytest -q\n{_FENCE}",
        f"{_FENCE}bash\necho COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\n{_FENCE}",
    ],
}


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    """The peak of the largest process."""
    stdout: str
    stderr: str


def compile_heal() -> None:
    """As installing it does, and as is done for the peers. Under PYTHONDONTWRITEBYTECODE a clone stays uncompiled."""
    for package in ("heal", "heal_sandbox", "heal_lsp", "heal_observe", "heal_prompts"):
        compileall.compile_dir(str(importlib.resources.files(package)), quiet=1)


def busy_seconds() -> float:
    """How long the machine's average core has worked. It counts the containers too, which are no children of heal."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)


def timed(command: Sequence[str | Path], cwd: Path, **variables: str) -> Timing:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=cwd, env=os.environ | variables, stdout=out, stderr=err)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        for stream in (out, err):
            stream.seek(0)
        return Timing(seconds, usage.ru_maxrss / 1024, out.read(), err.read())


def heal(broken: Broken, replies: Sequence[object], expected: str, **variables: str) -> Timing:
    project = broken.project
    with ScriptedModel(replies) as model:
        command = [BIN / "heal", "run", "--json", "--no-memory", "--sandbox", "docker", "--python", project.python]
        command += ["--model", "openai/instant", "--api-base", model.url, "--", *project.pytest_args]
        timing = timed(command, project.root, HEAL_HOME=str(project.root.parent / "home"), **variables)
    if json.loads(timing.stdout)["status"] != expected:
        raise BenchmarkError(f"heal did not end {expected} in {project.root}:\n{timing.stderr}")
    return timing


def failed_iterations(broken: Broken) -> list[float]:
    """The seconds from each of four wrong replies to the next request."""
    arrivals: list[float] = []
    replies = [broken.wrong(number) for number in range(5)]

    def answer(_: object) -> str:
        arrivals.append(time.perf_counter())
        return replies[len(arrivals) - 1]

    heal(broken, [answer], "degraded")
    return [later - earlier for earlier, later in itertools.pairwise(arrivals)]


def plain_pytest(broken: Broken) -> float:
    """As in a fresh checkout, with no bytecode from an earlier run."""
    project = broken.project
    command = [project.python, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", *project.pytest_args]
    return timed(command, project.root).seconds


def cold_iteration(broken: Broken, image: str) -> float:
    """`pyright --outputjson` on the changed file, then pytest in a new container."""
    project = broken.project
    static = timed([BIN / "pyright", "--outputjson", "--pythonpath", project.python, broken.source], project.root)
    mounts = borrow(project.python, project.root, True).read_only | {str(project.root): str(project.root)}
    command = ["docker", "run", "--rm", "--network=none", "--tmpfs=/tmp", f"--workdir={project.root}"]
    command += [f"--volume={source}:{path}:ro" for path, source in mounts.items()]
    command += [image, project.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *project.pytest_args]
    tests = timed(command, project.root)
    if "summary" not in json.loads(static.stdout) or " failed" not in tests.stdout:
        raise BenchmarkError(f"The cold iteration did not run:\n{tests.stdout}{tests.stderr}")
    return static.seconds + tests.seconds


def one_line_repair(agent: str, scratch: Path) -> float:
    with ScriptedModel(_INSTANT_REPLIES[agent]) as model, tempfile.TemporaryDirectory(dir=scratch) as folder:
        trial = Trial("speed", "instant", model.url, 32_768, 120, 60, Path(folder))
        attempt = asyncio.run(trial.attempt(Generated(), agent, Path(folder)))
    if not attempt.verified:
        raise BenchmarkError(f"{agent} did not mend the one-line bug.")
    return attempt.seconds

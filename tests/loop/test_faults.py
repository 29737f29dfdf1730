"""Kills heal, its container or its pyright at seeded random moments. `make faults` tries 200 of them."""

import contextlib
import ctypes
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import docker
import pytest

from heal_observe.events import read_events
from support.projects import AREA, AREA_FIX, area_returns, edit
from support.scripted_model import ScriptedModel

pytestmark = pytest.mark.needs("docker", "bubblewrap")

MOMENTS = int(os.environ.get("FAULTS", 2))
PR_SET_CHILD_SUBREAPER = 36
FIX = AREA_FIX + edit("units/metric.py", "", "METRE = 1")
WHOLE = ([], [" M area.py", "?? units/"])


def wrong_then_right(request):
    return FIX if "return 0" in str(request) else area_returns("0")


@pytest.fixture
def adopted():
    """Lists the living processes that heal started: as a subreaper, this one inherits any that outlive it."""
    prctl = ctypes.CDLL(None).prctl
    before = set(children(os.getpid()))
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    yield lambda: [pid for pid in set(children(os.getpid())) - before if os.waitpid(pid, os.WNOHANG)[0] == 0]
    prctl(PR_SET_CHILD_SUBREAPER, 0)


def children(parent):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            found += [int(stat.parent.name)] * (int(stat.read_text().rpartition(")")[2].split()[1]) == parent)
    return found


def containers_of(project):
    with contextlib.closing(docker.from_env()) as engine:
        listed = engine.containers.list(all=True, filters={"label": "heal.cell"}, ignore_removed=True)
        return [found.id for found in listed if str(project.root) in found.attrs["HostConfig"].get("Tmpfs", ())]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def count_events(project):
    return sum(log.read_bytes().count(b"\n") for log in project.home.glob("runs/*/events.jsonl"))


def await_moment(project, process, chance):
    """Counting events spreads the moments over the run's steps, however busy the machine is."""
    events = chance.randint(-3, 60)
    wait_until(lambda: count_events(project) >= events or process.poll() is not None)
    time.sleep(chance.uniform(0, 0.3 if events <= 1 else 0.03))


@pytest.mark.parametrize("seed", range(MOMENTS))
def test_a_killed_run_loses_nothing_leaves_nothing_and_resumes(project, adopted, seed):
    chance = random.Random(seed)
    project.write(AREA).variables |= {"HEAL_SANDBOX": ("docker", "bubblewrap")[seed % 4 == 1], "HEAL_NO_MEMORY": "1"}
    with ScriptedModel([wrong_then_right]) as model:
        with project.start("run", "--model", "openai/scripted", "--api-base", model.url) as process:
            await_moment(project, process, chance)
            number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
            if process.poll() is None:
                chance.choice([os.kill, os.killpg])(process.pid, number)
            process.communicate(timeout=60)
        wait_until(lambda: not adopted() and not containers_of(project))
        assert project.changes in WHOLE

        for run in (found.parent for found in project.home.glob("runs/*/run.json")):
            log = run / "events.jsonl"
            events = list(read_events(log)) if log.exists() else []
            answered = sum(event.name == "llm.response" and not event.error_type for event in events)
            asked = len(model.requests)
            if project.heal("show", "--json", run.name)["status"] != "healed":
                assert project.heal("resume", "--json", run.name)["status"] == "healed"
            assert len(model.requests) - asked <= 2 - answered
            assert project.changes == WHOLE[1]
            assert project.heal("undo", run.name).code == 0
            assert project.changes == []


@pytest.mark.parametrize("victim", ["container", "pyright"])
def test_the_run_outlives_the_death_of_a_part(project, victim):
    def kill_then_answer(_):
        if victim == "container":
            with contextlib.closing(docker.from_env()) as engine:
                killed.extend(engine.api.kill(found) for found in containers_of(project))
        else:
            nodes = (pid for pid in children(process.pid) if b"launch.cjs" in Path(f"/proc/{pid}/cmdline").read_bytes())
            killed.extend(os.kill(pid, signal.SIGKILL) for pid in nodes)
        return AREA_FIX

    killed = []
    with ScriptedModel([kill_then_answer]) as model:
        options = ["--sandbox", "docker", "--model", "openai/scripted", "--api-base", model.url]
        with project.write(AREA).start("run", *options) as process:
            assert "healed" in process.communicate(timeout=120)[1]
    assert killed


def test_a_full_disk_is_an_error_that_touches_nothing(project):
    project.home.mkdir()
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "12288", "--tmpfs", project.home]
    with ScriptedModel([AREA_FIX]) as model:
        command = [*small_disk, sys.executable, "-m", "heal", "run", "--model", "openai/x", "--api-base", model.url]
        variables = project.write(AREA).variables
        done = subprocess.run(command, cwd=project.root, env=variables, capture_output=True, text=True, timeout=120)
    assert (done.returncode, project.changes) == (2, [])
    assert "No space left" in done.stderr
    assert "Traceback" not in done.stderr
    wait_until(lambda: not containers_of(project))


def test_runs_side_by_side_do_not_disturb_each_other(project):
    project.write(AREA)
    with ThreadPoolExecutor() as pool:
        good, bad = pool.map(
            lambda reply: project.run([reply], "--no-apply", "--no-memory", "--max-iterations", "1"),
            [AREA_FIX, area_returns("0")],
        )
    assert (good["status"], bad["status"]) == ("healed", "degraded")
    assert good["run_id"] != bad["run_id"]

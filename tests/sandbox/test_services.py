"""Services: reachable on localhost, fresh for each run, and never left behind."""

import os
import signal
import subprocess
import time
import uuid

import pytest

from heal_sandbox.isolation import SandboxError
from heal_sandbox.results import Outcome
from heal_sandbox.runner import Job
from heal_sandbox.services import Service, parse_service
from support.benches import opened

COUNTER = """
import os, socket, time
time.sleep(0.1)
server = socket.create_server(("127.0.0.1", 7001))
while True:
    with server.accept()[0] as client, open("/tmp/visits", "a+") as visits:
        visits.write(os.environ["MARK"])
        visits.seek(0)
        client.sendall(visits.read().encode())
"""
FIRST_VISIT = """
    import socket
    def test_first_visit():
        assert socket.create_connection(("localhost", 7001)).recv(99) == b"x"
"""


def passes_twice(bench, tree):
    runs = [bench.run("test", tree, Job()) for _ in range(2)]
    return [run.outcome("test_it.py::test_first_visit") for run in runs] == [Outcome.PASSED] * 2


def test_a_spec_reads_like_a_shell_line():
    assert parse_service("redis-server --save ''") == Service(("redis-server", "--save", ""))
    spec = "port=5433 wait=9 PGUSER='a b' image:postgres:16 -p 5433"
    assert parse_service(spec) == Service(("-p", "5433"), "postgres:16", {"PGUSER": "a b"}, 5433, 9)


@pytest.mark.parametrize("spec", ["", "A=1", "image:", "port=x a", "port=70000 a", "wait=0 a", "a && b", "a 'b"])
def test_a_bad_spec_is_refused(spec):
    with pytest.raises(ValueError):
        parse_service(spec)


@pytest.mark.parametrize("sandbox", ["docker", "bubblewrap"])
def test_a_command_is_waited_for_and_fresh_for_each_run(project, sandbox):
    project.write({"counter.py": COUNTER, "test_it.py": FIRST_VISIT})
    with opened(project, sandbox=sandbox, service=("MARK=x python counter.py",)) as (_, tree, bench):
        assert passes_twice(bench, tree)
        (failure,) = bench.run("test", tree.with_files({"counter.py": b"1 / 0"}), Job()).failures.values()
    assert failure.error == "ServiceError"
    assert "ZeroDivisionError" in failure.message


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("no-such-server", "cannot be started"),
        ("sh -c 'echo no licence; exit 3'", "exit code 3 before it listened: no licence"),
        ("wait=1 port=7001 sleep 30", "did not listen on 7001 within 1 s"),
    ],
)
def test_a_command_that_does_not_come_up_is_an_error(project, spec, complaint):
    with opened(project, service=(spec,)) as (_, tree, bench), pytest.raises(SandboxError, match=complaint):
        bench.run("test", tree, Job())


def test_an_image_is_waited_for_and_fresh_for_each_run(project, base_image):
    project.write({"test_it.py": FIRST_VISIT})
    spec = f"port=7001 MARK=x image:{base_image} python3 -c '{COUNTER}'"
    with opened(project, sandbox="docker", service=(spec,)) as (_, tree, bench):
        assert passes_twice(bench, tree)


def test_an_image_that_ends_is_quoted(project, base_image):
    spec = f"port=7001 image:{base_image} echo no licence"
    with (
        opened(project, sandbox="docker", service=(spec,)) as (_, tree, bench),
        pytest.raises(SandboxError, match="ended before it listened: no licence"),
    ):
        bench.run("test", tree, Job())


def test_no_service_outlives_a_killed_heal(project, base_image):
    mark = uuid.uuid4().hex

    def alive():
        containers = subprocess.check_output(["docker", "ps", "-a", "--no-trunc"], text=True).count(mark)
        processes = subprocess.run(["pgrep", "-f", f"^[a-z/]*sleep 77 0.{int(mark, 16)}"], capture_output=True).stdout
        return containers, len(processes.split())

    def becomes(state):
        deadline = time.monotonic() + 60
        while alive() != state and time.monotonic() < deadline:
            time.sleep(0.1)
        return alive() == state

    project.write({"test_it.py": FIRST_VISIT})
    image = f"--service=port=7001 MARK=x image:{base_image} python3 -c '{COUNTER}' {mark}"
    command = f"--service=sleep 77 0.{int(mark, 16)}"
    with project.start("run", "--sandbox=docker", "--model=openai/unused", image, command) as heal:
        started = becomes((1, 1))
        os.killpg(heal.pid, signal.SIGKILL)
    assert started
    assert becomes((0, 0))

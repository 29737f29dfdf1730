"""Workers and Temporal die, and nothing is lost, repeated or overspent."""

import collections
import os
import re
import shutil
import signal
import socket
import subprocess
import threading

import httpx
import pytest

from heal.service.archive import SNAPSHOT, Archive, key_of
from heal.service.configuration import SnapshotSettings
from support.teams import Program, free_port, obliging, until

THREADS = int(os.environ.get("THREADS", 4))
EVENTS, SLOTS = 4, 3


@pytest.fixture
def bucket(team, monkeypatch):
    if not shutil.which("weed"):
        pytest.skip("needs seaweedfs")
    keys = {"AWS_ACCESS_KEY_ID": "archivist", "AWS_SECRET_ACCESS_KEY": "secret-of-the-archivist"}
    ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
    command = [shutil.which("weed"), "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={team.folder}"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=16", "-s3.port.iceberg=0"]
    for part, port in ports.items():
        command += [f"-{part}.port={port}", f"-{part}.port.grpc={free_port()}"]
    server = Program(team, team.folder / "weed.log", command, keys)
    team.callback(server.stop, signal.SIGKILL)

    def is_made():
        assert server.process.poll() is None, server.log.read_text()
        try:
            socket.create_connection(("127.0.0.1", ports["s3"])).close()
            return httpx.post(f"http://127.0.0.1:{ports['filer']}/buckets/heal/", trust_env=False).is_success
        except (OSError, httpx.HTTPError):
            return False

    until(is_made)
    named = {"access-key-env": "ARCHIVE_KEY", "secret-key-env": "ARCHIVE_SECRET"}
    for name, value in zip(named.values(), keys.values(), strict=True):
        team.variables[name] = value
        monkeypatch.setenv(name, value)
    endpoint = f"http://127.0.0.1:{ports['s3']}"
    team.configure({"snapshots": {"location": "s3://heal/team", "endpoint": endpoint, **named}})


def containers_in(folder):
    listing = subprocess.check_output(["docker", "ps", "-q", "--filter", "label=heal.cell"], text=True).split()
    return (
        bool(listing)
        and str(folder) in subprocess.run(["docker", "inspect", *listing], capture_output=True, text=True).stdout
    )


def test_a_turn_and_its_follow_up_go_on_at_another_worker_from_the_snapshot(team, bucket):
    team.configure({"worker": {"heartbeat-seconds": 5}, "limits": {"turns": 1}}).start_temporal()
    one = team.start("worker", "one")
    first = team.ask("t", "The area is wrong.")
    two = team.start("worker", "two")
    two.says("(taking turns)")

    def read_then_die(request):
        if "<read>" in str(request["messages"][-2]) and request["messages"][-2]["role"] == "assistant":
            team.answer = obliging
            assert containers_in(team.folder / "one")
            one.stop(signal.SIGKILL)
        return "<read>area.py</read>"

    team.answer = read_then_die
    second = team.ask("t", "also add a test")
    assert (second.status, second.pull_request) == ("healed", first.pull_request)
    assert team.files_of(team.request_of(first)) == ["area.py", "test_4.py"]
    assert len(team.model.requests) == 4 and team.model.prompts[2] == team.model.prompts[3]
    assert team.spent("all").calls == 4 and two.metric('starts_total{start="snapshot"') == 1
    until(lambda: not containers_in(team.folder / "one"))
    assert "The area is wrong" in team.model.prompts[-1]
    assert two.stop() == 0 and not containers_in(team.folder)

    archive = Archive(SnapshotSettings.model_validate(team.settings["snapshots"] | {"keep-days": 1e-9}))
    key = key_of(team.message("t").thread, 2, SNAPSHOT)
    assert team.wait(archive.get(key))
    team.wait(archive.expire())
    assert team.wait(archive.get(key)) is None


def test_many_threads_outlive_a_killed_worker_and_a_restarted_server(team):
    """`make crowd` runs it with 50 threads."""
    threads = [[team.message(f"t{t}", f"event-{t}-{e}: test the area") for e in range(EVENTS)] for t in range(THREADS)]
    # Most events come while their thread waits or works. Some come after its answer, as follow-ups.
    late = [messages[-1] for messages in threads[: max(4, THREADS // 4)]]
    early = [message for wave in zip(*threads, strict=True) for message in wave if message not in late]
    # It covers a call for each thread and those that the kill wastes, but only some of the follow-ups.
    budget = THREADS + SLOTS + len(late) // 4
    limits = {"budget": {"calls": budget, "period": "ever"}, "turns": SLOTS}
    team.configure({"tenants": {"shop": {"limits": limits}}, "worker": {"heartbeat-seconds": 10}}).start_temporal()
    workers = [team.start("worker", name) for name in ("one", "two")]
    held, released = [], threading.Event()
    team.callback(released.set)

    def answer(request):
        if len(team.model.requests) > THREADS // 3 and not released.is_set():
            held.append(request)
            released.wait(300)
        return obliging(request)

    def waits_for_the_model():
        before, other, after = (workers[number].metric("running_turns") for number in (0, 1, 0))
        assert min(before, after) + other <= SLOTS
        return before == after and 0 < after + other == len(held) and workers[0 if after else 1]

    team.answer = answer
    for worker in workers:
        worker.says("(taking turns)")
    for message in [*early, *early[::3]]:
        team.deliver(message)
    victim = until(waits_for_the_model)
    victim.stop(signal.SIGKILL)
    team.temporal.stop(signal.SIGKILL)
    released.set()
    team.temporal.start()
    victim.start()
    for messages in threads:
        team.answer_to(messages[0])
    for message in [*late, *early[1::3]]:  # What came before the restart is still known as a repeat.
        team.deliver(message)
    for messages in threads:
        team.answer_to(messages[-1])

    statuses, sources = collections.Counter(), []
    for number, messages in enumerate(threads):
        progress = team.wait(team.desk.progress(messages[0].thread))
        answers = progress.answers
        assert not progress.working and not progress.waiting
        assert [name for answer in answers for name in answer.to] == [message.id for message in messages]
        healed = [answer for answer in answers if answer.status == "healed"]
        assert all("the tenant's budget" in answer.summary for answer in answers if answer not in healed)
        heard = [re.findall(rf"event-{number}-(\d)", prompt) for prompt in team.model.prompts]
        assert all(events == sorted(set(events)) for events in heard)
        done = sum(len(answer.to) for answer in healed)
        assert {str(event) for event in range(done)} <= {event for events in heard for event in events}
        assert len({answer.pull_request for answer in healed}) <= 1
        if healed:
            sources.append(team.request_of(healed[0]).source)
            assert int(team.github.git("rev-list", "--count", f"main..{sources[-1]}")) == len(healed)
        statuses.update(answer.status for answer in answers)

    print(f"{len(sources)} pull requests, {len(team.model.requests)} of {budget} calls, {dict(statuses)}")
    assert sorted(request.source for request in team.github.requests[1:]) == sorted(set(sources))
    assert len(team.github.comments) == statuses["healed"] - len(sources) > 0
    assert len(team.model.requests) <= team.spent("tenant/shop").calls == budget
    assert statuses["degraded"] and budget - SLOTS <= statuses["healed"] < budget

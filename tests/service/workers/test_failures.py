"""Workers and Temporal die, and nothing is lost, repeated or overspent."""

import collections
import os
import re
import shutil
import signal
import socket
import subprocess

import httpx
import pytest

from support.teams import Program, free_port, obliging, until

THREADS = int(os.environ.get("THREADS", 50))
EVENTS = 4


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

    assert two.stop() == 0 and not containers_in(team.folder)
    three = team.start("worker", "three")
    assert team.ask("t", "add another test").pull_request == first.pull_request
    assert "also add a test" in team.model.prompts[-1] and three.metric('starts_total{start="snapshot"') == 1


def test_many_threads_outlive_a_killed_worker_and_a_restarted_server(team):
    budget = THREADS * 4 // 5
    limits = {"budget": {"calls": budget, "period": "ever"}, "turns": 3}
    team.configure({"tenants": {"shop": {"limits": limits}}}).start_temporal()
    workers = [team.start("worker", name) for name in ("one", "two")]
    assert team.ask("the image", "It is built once.").status == "healed"
    threads = [[team.message(f"t{t}", f"event-{t}-{e}: test the area") for e in range(EVENTS)] for t in range(THREADS)]
    # Most events come while their thread waits or works. Some come after its answer, as follow-ups.
    late = [messages[-1] for messages in threads[::5]]
    early = [message for wave in zip(*threads, strict=True) for message in wave if message not in late]
    for message in [*early, *early[::3]]:
        team.deliver(message)

    def running():
        before, other, after = (workers[number].metric("running_turns") for number in (0, 1, 0))
        assert min(before, after) + other <= limits["turns"]
        return after and len(team.github.requests) > 1 + budget // 4

    team.answer_to(threads[0][0])
    team.deliver(late[0])
    until(running)
    workers[0].stop(signal.SIGKILL)
    team.temporal.stop(signal.SIGKILL)
    team.temporal.start()
    workers[0].start()
    until(lambda: team.wait(team.desk.is_healthy()))
    for messages in threads[::5]:
        team.answer_to(messages[0])
        for message in messages:
            team.deliver(message)

    statuses = collections.Counter()
    for number, messages in enumerate(threads):
        team.answer_to(messages[-1])
        answers = team.answers(messages[0].thread)
        assert [name for answer in answers for name in answer.to] == [message.id for message in messages]
        healed = [answer for answer in answers if answer.status == "healed"]
        assert all("the tenant's budget" in answer.summary for answer in answers if answer not in healed)
        heard = [re.findall(rf"event-{number}-(\d)", prompt) for prompt in team.model.prompts]
        assert all(events == sorted(set(events)) for events in heard)
        done = sum(len(answer.to) for answer in healed)
        assert {str(event) for event in range(done)} <= {event for events in heard for event in events}
        assert len({answer.pull_request for answer in healed}) <= 1
        if healed:
            commits = team.github.git("rev-list", "--count", f"main..{team.request_of(healed[0]).source}")
            assert int(commits) == len(healed)
        statuses.update(answer.status for answer in answers)
        statuses["requests"] += bool(healed)

    assert len(team.github.requests) == 2 + statuses["requests"]
    assert len(team.model.requests) <= team.spent("tenant/shop").calls == budget
    assert statuses["degraded"] and statuses["healed"] >= budget - 1 - limits["turns"]

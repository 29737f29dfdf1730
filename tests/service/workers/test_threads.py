"""What a thread's people see, from a real worker."""

import gzip
import json
import shutil
import subprocess
import sys
import threading

import pytest

from heal.service.messages import Intent
from heal.service.workflows.records import workflow_id
from support.forges import WRITE_TOKEN
from support.projects import area_returns, edit
from support.teams import MODEL_KEY, obliging, until

PERIMETER = edit("perimeter.py", "", "def perimeter(width, height):\n    return 2 * (width + height)") + edit(
    "test_perimeter.py", "", "from perimeter import perimeter\n\ndef test_it():\n    assert perimeter(3, 4) == 14"
)


def holding(team):
    """The model's next reply waits until the returned event is set."""
    asked, released = threading.Event(), threading.Event()

    def answer(request):
        team.answer = obliging
        asked.set()
        released.wait(120)
        return released.reply or obliging(request)

    team.answer, released.reply = answer, None
    return asked, released


@pytest.mark.slow
def test_one_draft_takes_the_follow_ups_and_peoples_commits(team):
    worker = team.start_temporal().start("worker", "one")
    first = team.ask("t", "The area is wrong, says @everyone.")
    request = team.request_of(first)
    assert (first.status, request.draft, request.target) == ("healed", True, "main")
    assert team.files_of(request) == ["area.py"] and "@everyone" not in request.body

    team.github.add_commit("main")
    second = team.ask("t", "also add a test")
    assert (second.status, second.pull_request) == ("healed", first.pull_request)
    assert worker.metric('starts_total{start="warm"') == 1
    assert "The area is wrong" in team.model.prompts[1] and "+    return width * height" in team.model.prompts[1]

    team.answer = lambda _: "It is done already."
    ignored = team.ask("t", "and one more test")
    assert ignored.status == "degraded" and "write in this thread" in ignored.report and not ignored.pull_request

    asked, released = holding(team)
    message = team.send("t", "Really add it.")
    asked.wait(120)
    theirs, calls = team.commit(request.source, "notes.txt", "mine"), len(team.model.requests)
    released.set()
    assert team.answer_to(message).status == "healed" and len(team.model.requests) == calls
    assert team.github.git("rev-parse", f"{request.source}^") == theirs
    assert team.files_of(request) == ["area.py", "notes.txt", "test_4.py", "test_5.py"]
    assert len(team.github.requests) == 2 and len(team.github.comments) == 2

    team.github.git("update-ref", "refs/heads/main", request.source)
    request.is_open = False
    after_merge = team.ask("t", "and a last test")
    assert team.files_of(team.request_of(after_merge)) == ["test_6.py"] and "a new one" in after_merge.summary

    history = team.wait(team.client.get_workflow_handle(workflow_id(message.thread)).fetch_history())
    stored = [gzip.decompress(path.read_bytes()) for path in team.folder.glob("archive/**/*.gz")]
    stored += [event.SerializeToString() for event in history.events]
    assert not any(secret.encode() in each for each in stored for secret in (MODEL_KEY, WRITE_TOKEN))

    assert worker.stop() == 0
    query = "SELECT * FROM log"
    heal = [sys.executable, "-P", "-m", "heal", "sql", "--json", query]
    rows = subprocess.check_output(heal, env=team.variables | {"HEAL_HOME": str(team.folder / "one")}, text=True)
    assert all(word in json.dumps(row) for row in json.loads(rows) for word in ("heal.tenant", "shop", "api", "ada"))
    assert rows.count("llm.request") == len(team.model.requests)


@pytest.mark.slow
def test_failed_runs_follow_the_base_and_a_closed_draft_stays_closed(team):
    team.start_temporal().start("worker", "one")
    team.answer = lambda _: "I cannot."
    assert team.ask("t", branch="feature").status == "degraded"
    team.answer = obliging
    request = team.request_of(team.ask("t"))
    earlier, moved = team.github.branches[request.source], team.commit("feature", "notes.txt", "mine")
    assert team.request_of(team.ask("t")) is request
    assert team.github.git("rev-parse", f"{request.source}^@").split() == [earlier, moved]
    assert (request.target, team.files_of(request)) == ("feature", ["area.py"])

    team.answer = lambda _: PERIMETER
    assert team.request_of(team.ask("u", "add a perimeter", pull=request.number)) is request
    assert team.files_of(request) == ["area.py", "perimeter.py", "test_perimeter.py"]

    request.is_open, team.answer = False, lambda _: area_returns("height * width")
    second = team.request_of(team.ask("t", "do it the other way round"))
    assert second.number == 3 and "height * width" in team.github.git("show", f"{second.source}:area.py")
    assert "has no branch" in team.ask("v", branch="missing").summary

    # Its snapshots expire, but the thread still knows its open draft from the closed one.
    shutil.rmtree(team.folder / "archive/shop")
    team.answer = lambda _: PERIMETER
    assert team.request_of(team.ask("t", "add a perimeter")) is second


@pytest.mark.slow
def test_plans_messages_and_cancellations_come_from_the_thread(team):
    team.configure({"tenants": {"shop": {"limits": {"waiting": 1}}}}).start_temporal().start("worker", "one")
    assert team.ask("t", intent=Intent.APPROVE).status == "refused"
    plan = team.ask("t", "Mend the area.", Intent.PLAN)
    assert plan.status == "plan" and "1. Multiply." in plan.report
    assert team.ask("t").status == "plan" and len(team.model.requests) == 1
    (team.folder / "archive/shop").rename(team.folder / "expired")
    assert "the plan has expired" in team.ask("t", intent=Intent.APPROVE).summary
    (team.folder / "expired").rename(team.folder / "archive/shop")

    asked, released = holding(team)
    approval = team.send("t", intent=Intent.APPROVE)
    asked.wait(120)
    hint, surplus = team.send("t", "Multiply them."), team.send("t", "One too many.")
    assert team.answer_to(surplus).status == "refused"
    released.reply = area_returns("0")
    released.set()
    done = team.answer_to(approval)
    assert (done.status, done.to) == ("healed", (approval.id, hint.id)) and "Multiply them." in team.model.prompts[-1]

    asked, released = holding(team)
    unwanted = team.send("t", "add an unwanted test")
    asked.wait(120)
    cancelled = team.ask("t", intent=Intent.CANCEL)
    released.set()
    assert cancelled.status == "cancelled" and unwanted.id in cancelled.to

    asked, released = holding(team)
    wanted = team.send("t", "add a test")
    asked.wait(120)
    late = team.send("t", "add a late test")
    released.set()
    assert team.answer_to(late).to == (late.id,) and team.answer_to(wanted).to == (wanted.id,)
    assert "add a late test" in team.model.prompts[-1] and "unwanted" not in team.model.prompts[-1]
    assert team.files_of(team.request_of(done)) == ["area.py", "test_4.py", "test_5.py"]


def test_tenants_keep_their_own_keys_budgets_and_repositories(team):
    team.variables["LAB_MODEL_KEY"] = "key-of-the-lab-tenant"
    team.github.git("clone", "-q", "--mirror", ".", team.github.folder / "team/lab.git")
    lab = team.tenant | {"repositories": ["team/lab"], "model-env": {"OPENAI_API_KEY": "LAB_MODEL_KEY"}}
    priced = {"run": {"model": "openai/gpt-4o"}, "limits": {"budget": {"dollars": 0.5}}}
    team.configure({"tenants": {"lab": lab | {"limits": {"thread-budget": {"dollars": 1}}}, "shop": priced}})
    team.configure({"worker": {"live-sandboxes": 1}})
    worker = team.start_temporal().start("worker", "one")

    unpriced, foreign = team.send("t", tenant="lab"), team.send("u", tenant="lab", repository="team/shop")
    team.github.requests[0].fork = "stranger/shop"
    team.answer = lambda request: {"content": obliging(request), "usage": {"prompt_tokens": 160_000}}
    branches = team.github.branches
    fork = team.ask("t", pull=1)
    assert (fork.status, fork.pull_request) == ("healed", None) and "+    return width * height" in fork.report
    assert team.github.branches == branches
    assert 0.4 < team.spent("tenant/shop").dollars < 0.41
    assert "the tenant's budget of $0.5 a day" in team.ask("t", "add a test").summary

    assert "price of openai/scripted is unknown" in team.answer_to(unpriced).summary
    assert "is not among" in team.answer_to(foreign).summary
    assert [f"Bearer {MODEL_KEY}" in headers.values() for headers in team.model.headers] == [True]
    until(lambda: len(list(team.folder.glob("one/service/workers/1/tenants/*/threads/*"))) == 1)
    assert worker.metric("live_sandboxes") == 1


@pytest.mark.slow
def test_a_tenants_private_package_reaches_no_other_tenant_and_no_fork(team, wheels):
    public = shutil.copytree(wheels, team.folder / "public", ignore=shutil.ignore_patterns("colour*"))
    team.variables |= {"PIP_FIND_LINKS": str(public), "SHOP_WHEELS": str(wheels)}
    for branch in ("main", "feature"):
        team.commit(branch, "requirements.txt", "colour")
    team.github.git("clone", "-q", "--mirror", ".", team.github.folder / "team/lab.git")
    team.github.git("update-ref", "refs/pull/1/head", "feature")
    team.github.requests[0].fork = "stranger/shop"
    lab, shop = team.tenant | {"repositories": ["team/lab"]}, {"build-env": {"PIP_FIND_LINKS": "SHOP_WHEELS"}}
    team.configure({"tenants": {"lab": lab, "shop": shop}}).start_temporal().start("worker", "one")

    assert team.ask("t").status == "healed"
    for message in (team.send("t", tenant="lab"), team.send("u", pull=1)):
        assert "No matching distribution found for colour" in team.answer_to(message).summary


@pytest.mark.slow
def test_a_repeat_is_known_after_the_history_has_been_renewed(team):
    team.start_temporal().start("worker", "one")
    message = team.send("t", intent=Intent.CANCEL)
    handle = team.client.get_workflow_handle(workflow_id(message.thread))
    first = team.answer_to(message), team.wait(handle.describe()).run_id
    while team.wait(handle.describe()).run_id == first[1]:
        for _ in range(100):
            team.deliver(message)
    team.deliver(message)
    last = team.ask("t", intent=Intent.CANCEL)
    assert team.answers(message.thread) == (first[0], last)

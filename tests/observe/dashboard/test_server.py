import gzip
import json

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from heal_observe.dashboard.intake import MOST_BYTES, MOST_ENTRIES
from heal_observe.health import Health, write_health
from heal_observe.store import Store
from support.dashboards import running_dashboard
from support.histories import Turn, a_team, heal_run

JSON = {"Content-Type": "application/json"}
TOKEN = "a-token-of-enough-length"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def client(home):
    Store(home).append(a_team())
    with running_dashboard(home) as address, httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        yield client


def as_entries(events):
    return {"entries": [{k: v if isinstance(v, str) else json.dumps(v) for k, v in e.items()} for e in events]}


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]:80", 200), ("other.invalid", 403), ("127.0.0.1.other.invalid", 403)],
)
def test_only_a_loopback_name_is_answered(client, host, status):
    assert client.get("/health", headers={"Host": host}).status_code == status


def test_with_a_token_every_address_demands_it(tmp_path):
    with running_dashboard(tmp_path, HEAL_TOKEN=TOKEN) as address, httpx.Client(trust_env=False) as client:
        for path in ("/", "/metrics", "/static/dashboard.css", "/report/frame", "/nowhere"):
            assert client.get(address + path).status_code == 401
        assert client.post(f"{address}/events", json={"entries": []}).status_code == 401
        for wrong in (f"Bearer {TOKEN}x", "Bearer", "Basic !", b"Bearer \xff"):
            assert client.get(address, headers={"Authorization": wrong}).status_code == 401
        assert client.get(address, auth=("anyone", TOKEN)).status_code == 200
        proxied = {"Authorization": f"Bearer {TOKEN}", "Host": "team.invalid"}
        assert client.post(f"{address}/events", json={"entries": []}, headers=proxied).status_code == 200


@pytest.mark.parametrize(
    "headers", [{"Origin": "http://other.invalid"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}]
)
def test_another_sites_page_cannot_post(client, headers):
    assert client.post("/events", json={"entries": []}, headers=headers).status_code == 403
    assert client.post("/reviews", data={"turn": "r3:t1", "reviewed": "1"}, headers=headers).status_code == 403


def test_events_sent_twice_as_strings_count_once(client):
    entries = as_entries(heal_run("from-ci", "degraded", repo="acme/ci", message="## Sent from CI"))
    size = len(entries["entries"])
    assert client.post("/events", json=entries).json() == {"received": size, "new": size}
    assert client.post("/events", json=entries).json() == {"received": size, "new": 0}
    assert "acme/ci" in client.get("/reviews").text
    assert "<h2>Sent from CI</h2>" in client.get("/report?id=from-ci").text


def test_a_secret_that_a_sender_left_in_is_masked(client):
    key = "ghp_" + "a1B2" * 9
    assert client.post("/events", json=as_entries(heal_run("leaky", "degraded", message=f"Saw {key}"))).is_success
    report = client.get("/report?id=leaky").text
    assert "Saw [APIKEY_MASKED" in report and key not in report


def test_a_jobs_http_sink_delivers_its_run_without_the_report_by_default(client, project):
    Store(project.home).append(heal_run("job", "degraded", error_kind="OSError", message="Private source"))
    assert project.heal("export", HEAL_HTTP_URL=str(client.base_url.join("/events"))).code == 0
    assert "OSError" in client.get("/").text
    report = client.get("/report?id=job").text
    assert ("area.py" in report, "Private source" in report) == (True, False)


def test_a_batch_with_a_bad_event_is_refused_whole(client):
    answer = client.post("/events", json={"entries": [*heal_run("half", "healed"), {"event.name": "other"}]})
    assert (answer.status_code, "event.id" in answer.text) == (400, True)
    assert client.get("/session?id=half").status_code == 404


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        pytest.param(b'{"entries": []}', {"Content-Type": "text/plain"}, 415, id="a form's type"),
        pytest.param(b'{"entries": [', JSON, 400, id="cut off"),
        pytest.param(b"[]", JSON, 400, id="no entries"),
        pytest.param(b'{"entries": [1]}', JSON, 400, id="not an object"),
        pytest.param(b"{}", JSON | {"Content-Encoding": "gzip"}, 400, id="not gzip"),
        pytest.param(json.dumps({"entries": [{}] * (MOST_ENTRIES + 1)}), JSON, 413, id="too many"),
        pytest.param(gzip.compress(b" " * (MOST_BYTES + 1), 1), JSON | {"Content-Encoding": "gzip"}, 413, id="too big"),
    ],
)
def test_a_bad_body_is_refused(client, body, headers, status):
    assert client.post("/events", content=body, headers=headers | {"Connection": "close"}).status_code == status


def test_events_of_any_shape_leave_every_page_standing(client):
    odd = Turn("odd", "odd/?#")
    odd.add("other", {"heal.spans": 7, "gen_ai.input.messages_delta": [[None], {"parts": 1}], "heal.event": "end"})
    odd.add("llm.response", {"gen_ai.usage.total_tokens": 2**62, "heal.findings": {}, "heal.spans": [{"span_id": []}]})
    odd.add("tool.result", {"gen_ai.tool.call.duration": "long", "gen_ai.agent.type": [], "error.type": ""})
    odd.fact("iteration").fact("end", outcome="degraded").add("new", {"time_unix_nano": 2**63 - 1})
    bare = {"event.id": "bare", "event.name": "tool.result", "time_unix_nano": 0}
    assert client.post("/events", json={"entries": [*odd.events, bare]}).status_code == 200
    for path in ("/", "/reviews", "/report", "/agents", "/sessions", "/session", "/metrics"):
        assert client.get(path, params={"id": "odd/?#"}).status_code == 200, path


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/?days=soon", 400),
        ("/sessions?page=0", 400),
        ("/sessions?page=99&search='%25&self=1", 200),
        ("/session?id=r1&page=9", 200),
        ("/report?id=unknown", 404),
        ("/report/frame?id=../runs", 404),
    ],
)
def test_an_odd_address_gets_a_plain_answer(client, path, status):
    answer = client.get(path)
    assert answer.status_code == status
    assert "default-src 'none'" in answer.headers["Content-Security-Policy"]


def test_metrics_are_in_the_format_of_prometheus(client, home):
    name = 'a "quoted"\nname'
    write_health(home, Health("sink", name, error="down", pending=4))
    families = text_string_to_metric_families(client.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["heal_runs", "healed"] == 3
    assert values["heal_agent_input_tokens", "codex"] == 4000
    assert (values["heal_pipeline_failing", "sink", name], values["heal_pipeline_pending", "sink", name]) == (1, 4)
    assert ("heal_agent_cost_dollars", "codex") not in values

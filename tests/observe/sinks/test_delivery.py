import json

import pytest

from heal_observe.configuration import Configuration, ConfigurationError
from heal_observe.health import read_health
from heal_observe.policy import Policy
from heal_observe.sinks.destinations import configured_destinations
from support.receivers import Receiver

TOKEN = "ghp_" + "a1B2" * 9


def lines(folder):
    return [json.loads(line) for path in sorted(folder.iterdir()) for line in path.read_text().splitlines()]


def test_content_is_masked_once_and_leaves_the_machine_only_for_agents_switched_on(
    log, receiver, tmp_path, monkeypatch
):
    said, seen, mask = f"{TOKEN} of ci@example.org", [], Policy.mask
    monkeypatch.setattr(Policy, "mask", lambda self, text: seen.append(text) or mask(self, text))
    agents = ("codex", "cursor", "qoder")
    log.add(*(log.event(at=at, gen_ai__agent__type=agent, error__message=said) for at, agent in enumerate(agents)))
    log.export(HEAL_HTTP_URL=receiver.url, HEAL_JSONL_DIR=tmp_path / "out", HEAL_CAPTURE_CONTENT="codex, qoder=false")
    codex, cursor, qoder = (event.get("error.message") for event in lines(tmp_path / "out"))
    assert codex == cursor and qoder is None
    assert codex.startswith("[APIKEY_MASKED_") and codex.endswith(" of [EMAIL_MASKED]")
    assert [entry.get("error.message") for entry in receiver.entries] == [codex, None, None]
    assert seen == [said, said]


def test_http_entries_hold_only_strings_and_come_with_the_users_headers(log, receiver):
    event = log.event("llm.response", gen_ai__usage__input_tokens=7, gen_ai__response__finish_reasons=["stop"], own=1.5)
    log.add(event)
    log.export(HEAL_HTTP_URL=receiver.url, HEAL_HTTP_HEADERS="Authorization=Bearer abc=, X-Team: red")
    as_strings = {"gen_ai.usage.input_tokens": "7", "gen_ai.response.finish_reasons": '["stop"]', "own": "1.5"}
    assert receiver.entries == [event | as_strings]
    assert receiver.accepted[0].headers.items() >= {("authorization", "Bearer abc="), ("x-team", "red")}


def test_a_failing_sink_stops_no_other_and_later_catches_up(log, receiver, tmp_path):
    sinks = {"HEAL_HTTP_URL": receiver.url, "HEAL_JSONL_DIR": tmp_path / "out"}
    log.add(*(log.event(at=at) for at in range(600)))
    receiver.status = lambda request: 401 if receiver.accepted else 200
    log.export(**sinks)
    http, jsonl = read_health(log.home)
    assert (http.events, http.pending, http.error) == (500, 100, "127.0.0.1 answered 401 Unauthorized")
    assert (jsonl.events, jsonl.pending, jsonl.error) == (600, 0, None)
    receiver.status = lambda request: 200
    assert log.export(**sinks)["http"].pending == 0
    assert [entry["event.id"] for entry in receiver.entries] == [f"e{number}" for number in range(1, 601)]
    assert len(lines(tmp_path / "out")) == 600


def test_a_hanging_sink_is_given_up_on_at_the_deadline(log):
    log.add(log.event())
    with Receiver() as receiver:
        receiver.awake.clear()
        sink = log.export(seconds=0.3, HEAL_HTTP_URL=receiver.url)["http"]
    assert (sink.events, sink.error) == (0, "the time ran out before it had taken everything")


def test_a_passing_fault_is_retried(log, receiver):
    answers = iter([503, 200])
    receiver.status = lambda request: next(answers)
    log.add(log.event())
    assert log.export(HEAL_HTTP_URL=receiver.url)["http"].error is None
    assert len(receiver.entries) == 1


def test_nothing_is_repeated_or_missed_when_the_store_merges_its_files_or_gains_old_events(log, tmp_path):
    for day in range(10):
        log.add(log.event(at=-86400 * day))
        if day % 3 == 0:
            log.export(HEAL_JSONL_DIR=tmp_path / "out")
    assert len(list(log.home.glob("store/*.parquet"))) < 10
    assert [event["event.id"] for event in lines(tmp_path / "out")] == [f"e{number}" for number in range(10, 0, -1)]


def test_half_written_lines_from_a_crash_lose_nothing(log, tmp_path):
    log.add(log.event())
    log.export(HEAL_JSONL_DIR=tmp_path / "out")
    [written] = (tmp_path / "out").iterdir()
    for path, torn in ((written, '{"event.id'), (log.home / "sinks/jsonl/ledger", "12x")):
        path.write_text(path.read_text() + torn)
    log.add(log.event())
    assert log.export(HEAL_JSONL_DIR=tmp_path / "out")["jsonl"].events == 2
    assert json.loads(written.read_text().splitlines()[-1])["event.id"] == "e2"


def test_an_event_too_large_for_the_server_goes_without_content_and_blocks_no_other(log, receiver):
    receiver.status = lambda request: 413 if len(request.body) > 2000 else 200
    log.add(*(log.event(at=at, error__message="x" * size) for at, size in enumerate((5, 5000, 5))))
    log.export(HEAL_HTTP_URL=receiver.url, HEAL_CAPTURE_CONTENT="all")
    assert [entry.get("error.message") or entry["heal.truncated"] for entry in receiver.entries] == [
        "xxxxx",
        "true",
        "xxxxx",
    ]


def test_an_agents_name_cannot_lead_out_of_the_folder(log, tmp_path):
    log.add(log.event(gen_ai__agent__type="../up"))
    log.export(HEAL_JSONL_DIR=tmp_path / "out")
    [path] = (tmp_path / "out").iterdir()
    assert (path.name[:6], path.stat().st_mode & 0o777) == ("___up-", 0o600)


@pytest.mark.parametrize(
    ("variables", "names"),
    [
        ({}, []),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x"}, ["otlp-traces", "otlp-metrics"]),
        ({"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": "x"}, ["otlp-metrics"]),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x", "OTEL_METRICS_EXPORTER": "none"}, ["otlp-traces"]),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x", "OTEL_SDK_DISABLED": "TRUE"}, []),
        ({"OTEL_TRACES_EXPORTER": "zipkin, otlp"}, ["otlp-traces", "zipkin-traces"]),
    ],
)
def test_the_standard_variables_choose_the_exporters(variables, names):
    assert [sink.name for sink in configured_destinations(Configuration(variables))] == names


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"HEAL_JSONL_DIR": "out"}, "absolute"),
        ({"HEAL_HTTP_URL": "file:///x"}, "HEAL_HTTP_URL"),
        ({"HEAL_HTTP_URL": "http://x", "HEAL_HTTP_HEADERS": "A=b\r\nC: d"}, "one line"),
        ({"HEAL_SLS_ENDPOINT": "x", "HEAL_SLS_PROJECT": "p"}, "HEAL_SLS_LOGSTORE"),
        ({"HEAL_SLS_PROJECT": "p", "HEAL_SLS_LOGSTORE": "l"}, "HEAL_SLS_ENDPOINT"),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, "http/protobuf"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(variables, cause):
    with pytest.raises(ConfigurationError, match=cause):
        configured_destinations(Configuration(variables))


def test_a_secret_under_a_key_that_heal_does_not_know_reaches_no_sink(log, receiver):
    log.add(log.event(agent__acme__note={"command": f"login {TOKEN}"}))
    log.export(HEAL_HTTP_URL=receiver.url)
    assert "login [APIKEY_MASKED_" in receiver.entries[0]["agent.acme.note"]

import subprocess
import sys
from urllib.parse import urlsplit

from support.backends import data, jaeger, prometheus
from support.dashboards import running_dashboard
from support.projects import AREA, AREA_FIX, area_returns
from support.receivers import Receiver, assert_valid_trace, eventually


def test_a_runs_trace_is_read_back_from_jaeger_and_its_metrics_from_prometheus(project):
    with (
        Receiver() as otlp,
        jaeger() as (traces, zipkin),
        running_dashboard(project.home) as dashboard,
        prometheus(project.scratch, otlp, urlsplit(dashboard).netloc) as query,
    ):
        sinks = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": otlp.url,
            "OTEL_TRACES_EXPORTER": "otlp,zipkin",
            "OTEL_EXPORTER_ZIPKIN_ENDPOINT": zipkin,
        }
        answer = project.write(AREA).run([area_returns("0"), AREA_FIX], **sinks)
        spans, events = eventually(lambda: otlp.spans), answer.events

        def stored():
            found = data(f"{traces}/api/traces/{events[0]['trace_id']}")
            return found and len(found[0]["spans"]) == len(spans) and found[0]["spans"]

        def value(expression):
            return float(eventually(lambda: (data(query, query=expression) or {}).get("result"))[0]["value"][1])

        assert {
            (span["spanID"], span["operationName"], "".join(link["spanID"] for link in span["references"]))
            for span in eventually(stored)
        } == {(span.id, span.name, span.parent) for span in spans}
        assert value('heal_runs_total{heal_outcome="healed"}') == 1
        assert value("sum(gen_ai_client_token_usage_sum)") == sum(e.get("gen_ai.usage.total_tokens", 0) for e in events)
        assert value("gen_ai_client_operation_duration_count") == 2
        # These are from the dashboard. The first is there only once the run has ended.
        assert value('heal_runs{outcome="healed"} > 0') == 1
        assert (value("heal_fix_iterations"), value('heal_agent_steps{agent="heal"}')) == (2, 2)
        assert value("heal_fix_tokens") == sum(event.get("gen_ai.usage.total_tokens", 0) for event in events) > 0

    assert_valid_trace(spans)
    by_id = {span.id: span for span in spans}

    def path(span):
        return [*path(by_id[span.parent]), span.name] if span.parent else []

    step = ["invoke_agent heal", "react step"]
    assert [*step, "execute_tool edit"] in map(path, spans)
    assert [*step, "run_task pytest", "test_area.py::test_rectangle", "test_rectangle", "area"] in map(path, spans)
    assert b"width" not in b"".join(request.body for request in otlp.accepted)


def test_a_run_ends_while_its_sink_hangs_and_export_catches_up(project):
    with Receiver() as receiver:
        config = project.scratch / "config/heal/config.toml"
        config.parent.mkdir(parents=True)
        config.write_text(f'http-url = "{receiver.url}"\nmask = "none"\n[capture-content]\nheal = true\n')
        receiver.awake.clear()
        receiver.status = lambda request: 403
        task = "Log in with hunter2-hunter2"
        answer = project.write(AREA).heal("run", task, "--python", "nowhere", "--json", APP_PASSWORD="hunter2-hunter2")
        assert not list(project.home.glob("health/*")), "the run waited for the sink"
        receiver.awake.set()
        failed = project.heal("export")
        assert (failed.code, "403 Forbidden" in failed.stdout) == (1, True)
        receiver.status = lambda request: 200
        done = project.heal("export", "--json")
    assert (done.code, done["sinks"]) == (
        0,
        [{"name": "http", "events": len(answer.events), "pending": 0, "error": None}],
    )
    assert [entry["event.id"] for entry in receiver.entries] == [event["event.id"] for event in answer.events]
    assert "Log in with [SECRET_MASKED_" in receiver.entries[0]["gen_ai.input.messages_delta"]


def test_a_bad_setting_is_mentioned_by_a_run_and_refused_by_export(project):
    bad = {"HEAL_JSONL_DIR": str(project.scratch / "out"), "HEAL_MASK": "some"}
    assert "nothing was exported" in project.write(AREA).heal("run", "--python", "nowhere", **bad).stderr
    refused = project.heal("export", **bad)
    assert (refused.code, "HEAL_MASK" in refused.stderr, (project.scratch / "out").exists()) == (2, True, False)


def test_with_no_sink_nothing_is_imported_or_started(project):
    script = "import os, sys, heal.cli.export as e; e.start_sinks(); print(*sys.modules, flush=True); os.wait()"
    done = subprocess.run([sys.executable, "-c", script], env=project.variables, capture_output=True, text=True)
    assert "heal_observe.sinks.destinations" in done.stdout and "ChildProcessError" in done.stderr
    assert not {"duckdb", "httpx", "opentelemetry", "heal_observe.policy"} & set(done.stdout.split())

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from heal_observe.sinks.spans import trace_of
from heal_observe.sinks.turns import time_of
from support.receivers import Span, assert_valid_trace, attributes

PROMPT = [{"role": "user", "parts": [{"type": "text", "content": "Mend it"}]}]


def model_call(log, start, end, tokens, **fields):
    fields |= {"gen_ai__request__model": "m", "gen_ai__step__id": f"step at {start}"}
    usage = {"gen_ai__usage__input_tokens": tokens, "gen_ai__usage__total_cost": 0.25}
    return log.event("llm.request", start, **fields), log.event("llm.response", end, **usage, **fields)


def tool_call(log, start, end, name):
    fields = {"gen_ai__tool__name": name, "gen_ai__tool__call__id": name}
    return log.event("tool.call", start, **fields), log.event("tool.result", end, **fields)


def whole_turn(log, turn):
    return *model_call(log, 0, 2, 100, turn=turn), log.event(at=3, turn=turn, gen_ai__turn__end=True)


def test_a_turn_that_arrives_in_parts_is_one_trace_with_its_subagent_beneath_the_tool(log, receiver):
    otlp = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{receiver.url}/v1/traces", "HEAL_CAPTURE_CONTENT": "codex"}
    log.add(log.event(gen_ai__input__messages_delta=PROMPT), *model_call(log, 0, 1, 10), *tool_call(log, 1, 5, "Task"))
    assert (log.export(**otlp)["otlp-traces"].pending, receiver.spans) == (5, [])
    delegated = {"gen_ai__agent__scope": "subagent", "gen_ai__subagent__parent_tool_call__id": "Task"}
    log.add(
        *model_call(log, 2, 3, 500, **delegated), *model_call(log, 5, 6, 20), log.event(at=6, gen_ai__turn__end=True)
    )
    assert log.export(**otlp)["otlp-traces"].pending == 0
    assert_valid_trace(spans := receiver.spans)
    assert [span.kind for span in spans] == [
        "ENTRY",
        "AGENT",
        "STEP",
        "LLM",
        "TOOL",
        "AGENT",
        "STEP",
        "LLM",
        "STEP",
        "LLM",
    ]
    assert [span.attributes["gen_ai.usage.input_tokens"] for span in spans if span.kind == "AGENT"] == [30, 500]
    assert (json.loads(spans[0].attributes["gen_ai.input.messages"]), spans[0].service) == (PROMPT, "codex")


def test_the_sandboxs_spans_hang_beneath_their_test_run_even_if_its_clock_is_off(log, receiver):
    span = {"name": "test_a", "span_id": "a" * 16, "start_time_unix_nano": "5000", "end_time_unix_nano": "9000"}
    traced = log.event(at=2.5, heal__spans=[span | {"attributes": {"heal.result": "7"}}])
    log.add(*model_call(log, 0, 1, 10), *tool_call(log, 1, 2, "pytest"), traced, *tool_call(log, 3, 4, "pyright"))
    log.export(final=True, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, HEAL_CAPTURE_CONTENT="all")
    assert_valid_trace(receiver.spans)
    run, test = receiver.spans[4:6]
    assert (run.name, test.parent, test.start - run.start, test.end - test.start) == (
        "execute_tool pytest",
        run.id,
        0,
        4000,
    )
    assert test.attributes["heal.result"] == "7"


def test_a_turn_that_never_ends_goes_once_it_is_silent_or_on_request(log, receiver):
    otlp = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_SERVICE_NAME": "team"}
    log.add(*model_call(log, -4000, -3999, 1, turn="old"), *model_call(log, 0, 1, 1, turn="new"))
    log.export(**otlp)
    assert {(span.attributes["gen_ai.turn.id"], span.service) for span in receiver.spans} == {("old", "team")}
    log.export(final=True, **otlp)
    assert [span.attributes["gen_ai.turn.id"] for span in receiver.spans if span.kind == "ENTRY"] == ["old", "new"]


def test_totals_go_on_from_one_export_to_the_next_and_a_refusal_counts_nothing_twice(log, receiver):
    otlp = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    log.add(*whole_turn(log, "first"))
    log.export(**otlp)
    log.add(*whole_turn(log, "second"))
    receiver.status = lambda request: 401
    assert [("401" in sink.error, sink.pending) for sink in log.export(**otlp).values()] == [(True, 3), (True, 3)]
    receiver.status = lambda request: 200
    log.export(**otlp)
    [tokens] = receiver.metrics["gen_ai.client.token.usage"].histogram.data_points
    assert (tokens.count, tokens.sum, tokens.bucket_counts[4]) == (2, 200, 2)
    assert attributes(tokens).items() >= {("gen_ai.token.type", "input"), ("gen_ai.agent.type", "codex")}
    assert receiver.metrics["gen_ai.client.operation.duration"].histogram.data_points[0].sum == 4
    assert receiver.metrics["heal.cost"].sum.data_points[0].as_double == 0.5
    assert [span.kind for span in receiver.spans].count("ENTRY") == 2


def test_delta_temporality_sends_only_what_is_new(log, receiver):
    for turn in ("first", "second"):
        log.add(*whole_turn(log, turn))
        log.export(OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="delta")
    cost = receiver.metrics["heal.cost"].sum
    assert (cost.aggregation_temporality, cost.data_points[0].as_double) == (1, 0.25)


def test_an_exporter_that_is_not_installed_is_named(log):
    log.add(log.event())
    assert "opentelemetry-exporter-other" in log.export(OTEL_TRACES_EXPORTER="other")["other-traces"].error


def flattened(node, parent=""):
    yield Span(node.name, "trace", str(id(node)), parent, node.start, node.end, node.attributes)
    for child in node.children:
        yield from flattened(child, str(id(node)))


UNTIDY_EVENTS = st.fixed_dictionaries(
    {
        "event.name": st.sampled_from(["llm.request", "llm.response", "tool.call", "tool.result", "other"]),
        "time_unix_nano": st.integers(0, 5).map(lambda second: str(second * 10**9)),
    },
    optional={
        **dict.fromkeys(("gen_ai.step.id", "gen_ai.response.id", "gen_ai.tool.call.id"), st.sampled_from("abc")),
        "gen_ai.usage.input_tokens": st.integers(0, 9),
        "heal.spans": st.just([{"name": "damaged"}]),
    },
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(UNTIDY_EVENTS, min_size=1, max_size=12))
def test_unpaired_simultaneous_and_overlapping_events_still_make_a_valid_trace(events):
    turn = sorted((event | {"event.id": str(number)} for number, event in enumerate(events)), key=time_of)
    assert_valid_trace(list(flattened(trace_of(turn))))

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from heal_observe.events import read_events
from heal_observe.masking import Masker
from heal_observe.recorder import Recorder

SECRET = "fake-host-value"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "run" / "events.jsonl"


def recording(log, **options):
    return Recorder(log, "run", Masker([SECRET]), {"gen_ai.provider.name": "openai"}, **options)


def test_an_event_is_masked_private_and_on_disk_at_once(log):
    heard = []
    with recording(log, listeners=[heard.append]) as recorder:
        recorder.emit("other", {"heal.note": [SECRET, "\ud800"], "heal.unknown": None})
        assert heard == [json.loads(log.read_text())]
    [event] = read_events(log)
    assert event.extensions == {"heal.note": [Masker([SECRET]).mask(SECRET), "\ud800"]}
    assert event.host_name == socket.gethostname()
    assert log.stat().st_mode & 0o777 == 0o600


def test_a_pair_shares_its_span_and_a_turn_its_trace(log):
    with recording(log, turn=2) as recorder:
        with recorder.llm({"gen_ai.request.model": "m", "gen_ai.input.messages": []}) as call:
            call.fields["gen_ai.usage.input_tokens"] = 7
        recorder.next_step()
        with recorder.tool("pytest", ["-x"]) as call:
            call.result = "passed"
    events = request, response, start, end = list(read_events(log))
    assert [event.name for event in events] == ["llm.request", "llm.response", "tool.call", "tool.result"]
    assert [event.step_id for event in events] == ["run:t2:s1"] * 2 + ["run:t2:s2"] * 2
    assert request.span_id == response.span_id != start.span_id == end.span_id
    assert len({event.trace_id for event in events}) == 1
    assert (response.request_model, response.input_tokens, response.input_messages) == ("m", 7, None)
    assert (start.tool_arguments, end.tool_result, end.tool_call_id) == (["-x"], "passed", start.tool_call_id)
    assert end.tool_duration_ms > 0


def test_an_interrupted_tool_still_gets_its_result(log):
    with recording(log) as recorder, pytest.raises(KeyboardInterrupt), recorder.tool("pytest", {}):
        raise KeyboardInterrupt(SECRET)
    assert [event.error_type for event in read_events(log)] == [None, "KeyboardInterrupt"]
    assert SECRET not in log.read_text()


def test_a_half_written_line_costs_no_other_event(log):
    for count in (1, 2):
        with recording(log) as recorder:
            recorder.emit("other", {})
        with log.open("ab") as file:
            file.write(b'{"event.name": "ot\xc3')
        assert len(list(read_events(log))) == count


def test_threads_write_whole_lines_in_time_order(log):
    with recording(log) as recorder, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: recorder.emit("other", {"heal.text": str(n) * 5000}), range(40)))
    times = [event.time_unix_nano for event in read_events(log)]
    assert len(times) == 40
    assert times == sorted(times)

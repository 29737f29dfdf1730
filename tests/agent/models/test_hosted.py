import subprocess
import sys
import time
from email.utils import formatdate

import pytest

from heal.agent.models import calls
from heal.agent.models.chat import (
    ContextOverflow,
    Message,
    ModelRefused,
    ModelUnavailable,
    Request,
    ToolCall,
    ToolSpec,
    Usage,
)
from heal.agent.models.hosted import HostedModel
from support.scripted_model import ScriptedModel

QUESTION = [Message("user", "Why does the test fail? " * 10)]
LLAMA_CPP = {
    "/v1/models": {"data": [{"id": "other", "owned_by": "llamacpp"}]},
    "/props": {"default_generation_settings": {"n_ctx": 8192}},
}
VLLM = {"/v1/models": {"data": [{"id": "other"}, {"id": "tiny", "owned_by": "vllm", "max_model_len": 16000}]}}
OLLAMA = {"/api/show": {"model_info": {"llama.context_length": 131072}, "capabilities": ["tools"]}}


@pytest.fixture(autouse=True)
def keyless_and_impatient(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(calls, "FIRST_PAUSE", 0.001)


def ask(server, name="tiny", on_retry=None, messages=QUESTION, **options):
    model = HostedModel(name, server.url, on_retry)
    assert model.profile.name == name
    return model.complete(Request(messages, 100, **options))


@pytest.mark.parametrize("name, sent", [("tiny", "tiny"), ("openai/tiny", "tiny"), ("Org/Tiny-1B", "Org/Tiny-1B")])
def test_a_keyless_server_answers_to_a_bare_name(name, sent):
    with ScriptedModel([{"content": "One.\nTwo.", "reasoning": "Hmm."}]) as server:
        reply = ask(server, name, temperature=0, seed=3, stop=["END"])
    assert (reply.text, reply.finish_reason, reply.usage) == ("One.\nTwo.", "stop", Usage(60, 3))
    assert reply.first_token_seconds > 0
    wanted = {"model": sent, "temperature": 0, "seed": 3, "stop": ["END"], "max_tokens": 100, "stream": True}
    assert server.requests[0].items() >= wanted.items()


@pytest.mark.parametrize("finish", ["stop", "length"])
def test_an_empty_reply_keeps_its_finish_reason(finish):
    with ScriptedModel([{"finish_reason": finish}]) as server:
        reply = ask(server)
    assert (reply.text, reply.finish_reason) == ("", finish)


def test_usage_is_estimated_when_the_server_gives_none():
    with ScriptedModel([{"content": "word " * 70, "usage": None}]) as server:
        usage = ask(server).usage
    assert usage.input_tokens > 60
    assert usage.output_tokens == 100


@pytest.mark.parametrize("name", ["gpt-4o", "claude-sonnet-5-5"])
def test_cached_tokens_cost_less(name):
    counts = {"prompt_tokens": 2000, "completion_tokens": 10}
    cached = counts | {"prompt_tokens_details": {"cached_tokens": 1500}}
    with ScriptedModel([{"content": "a", "usage": counts}, {"content": "a", "usage": cached}]) as server:
        profile = HostedModel(name, server.url).profile
        cold, warm = ask(server, name).usage, ask(server, name).usage
    assert cold.dollars == pytest.approx(2000 * profile.input_price + 10 * profile.output_price)
    assert 0 < warm.dollars < cold.dollars
    assert (cold + warm + Usage()) == Usage(4000, 20, 1500, 0, cold.dollars + warm.dollars)


def test_tool_calls_go_both_ways():
    history = [
        *QUESTION,
        Message("assistant", "", [ToolCall("1", "read", {"path": "a"})]),
        Message("tool", "x", (), "1"),
    ]
    made = [{"name": "read", "arguments": {"path": "b"}}, {"name": "read", "arguments": "{broken"}]
    with ScriptedModel([{"tool_calls": made}]) as server:
        reply = ask(server, messages=history, tools=[ToolSpec("read", "Read a file.", {"type": "object"})])
    assert reply.tool_calls == (ToolCall("call_0", "read", {"path": "b"}), ToolCall("call_1", "read", {}))
    assert server.requests[0]["tools"][0]["function"]["name"] == "read"
    assert server.requests[0]["messages"][2]["tool_call_id"] == "1"
    assert '{"path": "a"}' in server.prompts[0]


@pytest.mark.parametrize("name, marked", [("openrouter/anthropic/claude-sonnet-5.5", True), ("tiny", False)])
def test_the_stable_prefix_is_marked_only_where_that_is_needed(name, marked):
    with ScriptedModel(["ok"]) as server:
        ask(server, name, messages=[Message("system", "Rules.", cache=True), *QUESTION])
    assert ("cache_control" in str(server.requests[0])) is marked


@pytest.mark.parametrize("said", ["    return 1\n", "def f():\n    return 1\n", "Sure:\ndef f():\n    return 1\n"])
def test_the_prefill_appears_once_whether_continued_echoed_or_ignored(said):
    with ScriptedModel([said]) as server:
        assert ask(server, prefill="def f():\n").text == "def f():\n    return 1\n"
    assert server.requests[0]["messages"][-1] == {"role": "assistant", "content": "def f():\n"}


def test_a_prefill_is_sent_as_each_server_needs_it():
    with ScriptedModel(["1\ndef f(): 2"], VLLM) as server:
        assert ask(server, prefill="def f(): ").text == "def f(): 1\ndef f(): 2"
        ask(server, "gpt-4o", prefill="def f(): ")
    assert server.requests[0]["continue_final_message"] is True
    assert server.requests[1]["messages"][-1]["role"] == "user"


def test_passing_failures_are_retried_and_announced():
    heard = []
    with ScriptedModel([{"status": 429}, {"status": 503}, {"content": "half\n", "drop": True}, "whole"]) as server:
        assert ask(server, on_retry=heard.append).text == "whole"
    assert (len(heard), len(server.requests)) == (3, 4)


def test_retries_are_bounded():
    with ScriptedModel([{"status": 500, "content": "On fire"}]) as server:
        with pytest.raises(ModelUnavailable, match="On fire"):
            ask(server)
        assert len(server.requests) == calls.ATTEMPTS


def test_retry_after_sets_the_pause():
    heard = []
    with ScriptedModel([{"status": 429, "headers": {"Retry-After": "0.2"}}, "ok"]) as server:
        ask(server, on_retry=heard.append)
    assert heard[0].endswith("in 0.2 s")


@pytest.mark.parametrize("after", ["7200", formatdate(time.time() + 7200, usegmt=True)], ids=["seconds", "date"])
def test_a_pause_that_would_pass_the_deadline_is_not_taken(after):
    with ScriptedModel([{"status": 429, "headers": {"Retry-After": after}}, "ok"]) as server:
        with pytest.raises(ModelUnavailable):
            ask(server)
        assert len(server.requests) == 1


@pytest.mark.parametrize("slow", [{"content": "late", "delay": 60}, {"content": "drop\n" * 600, "drip": 0.1}])
def test_the_timeout_bounds_the_whole_call(slow):
    with ScriptedModel([slow]) as server, pytest.raises(ModelUnavailable):
        ask(server, timeout=0.3)


@pytest.mark.parametrize(
    "failure, raised, advice",
    [
        ({"status": 401}, ModelRefused, "OPENAI_API_KEY"),
        ({"status": 402}, ModelRefused, "no credit"),
        ({"status": 429, "code": "insufficient_quota"}, ModelRefused, "no credit"),
        ({"status": 404}, ModelRefused, "--model"),
        ({"status": 400, "content": "Odd field"}, ModelRefused, "Odd field"),
        ({"status": 400, "content": "the request exceeds the available context size"}, ContextOverflow, "context"),
    ],
)
def test_a_permanent_failure_is_not_retried(failure, raised, advice):
    with ScriptedModel([failure]) as server, pytest.raises(raised, match=advice):
        ask(server)
    assert len(server.requests) == 1


def test_a_missing_key_is_named(monkeypatch):
    with ScriptedModel(["ok"]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        with pytest.raises(ModelRefused, match="Set OPENAI_API_KEY"):
            HostedModel("gpt-4o").complete(Request(QUESTION, 10))


@pytest.mark.parametrize("api_base, advice", [(None, "PROVIDER/NAME"), ("no-scheme", "http://")])
def test_a_model_that_cannot_be_reached_is_refused(api_base, advice):
    with pytest.raises(ModelRefused, match=advice):
        HostedModel("nonesuch", api_base).complete(Request(QUESTION, 10))


@pytest.mark.parametrize(
    "name, routes, window",
    [
        ("tiny", {}, 32768),
        ("tiny", {"/v1/models": ["nonsense"]}, 32768),
        ("tiny", LLAMA_CPP, 8192),
        ("tiny", VLLM, 16000),
        ("tiny", OLLAMA, 4096),
        ("tiny", OLLAMA | {"/api/ps": {"models": [{"name": "tiny:latest", "context_length": 9000}]}}, 9000),
        ("tiny", {"/api/show": {"model_info": {}, "parameters": "top_k 4\nnum_ctx   12000"}}, 12000),
        ("ollama/tiny", OLLAMA, 32768),
    ],
)
def test_the_window_is_asked_of_the_server(name, routes, window):
    with ScriptedModel([], routes) as server:
        assert HostedModel(name, server.url).profile.window == window


def test_litellm_is_loaded_late_prints_nothing_and_reads_no_dotenv(tmp_path):
    (tmp_path / ".env").write_text("PLANTED=1\n")
    program = """
import os, sys
from heal.agent.models.chat import *
from heal.agent.models.choice import open_model
model = open_model("tiny", sys.argv[1])
assert not {"litellm", "pydantic", "httpx"} & set(sys.modules)
model.warm_up()
assert model.complete(Request([Message("user", "Hello")], 9)).text == "ok"
assert "PLANTED" not in os.environ
"""
    with ScriptedModel([{"status": 500}, "ok"]) as server:
        done = subprocess.run(
            [sys.executable, "-c", program, server.url], cwd=tmp_path, capture_output=True, timeout=120
        )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")

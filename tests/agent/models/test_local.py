"""The embedded model, on the real engine with the smallest model of its family."""

import json
import sys
from dataclasses import replace

import pytest

from heal.agent.models.chat import ContextOverflow, Message, ModelRefused, ModelUnavailable, Request
from heal.agent.models.local import LocalModel

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
ADD = Request([Message("user", "Write add.")], 12, temperature=0, prefill="```python\ndef add(a, b):\n    return")


@pytest.fixture(scope="module")
def model():
    with pytest.MonkeyPatch.context() as patch:
        # The engine's threads spin while they wait for each other, which crawls beside other tests.
        patch.setenv("CANDLE_NUM_THREADS", "1")
        patch.setenv("RAYON_NUM_THREADS", "1")
        yield LocalModel(TINY, lambda _: None)


def folder_with(path, **tokenizer):
    (path / "config.json").write_text(json.dumps({"max_position_embeddings": 2048}))
    (path / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    return str(path)


def test_it_continues_the_prefill_up_to_a_stop_and_leaves_stdout_alone(model, capfd):
    reply = model.complete(replace(ADD, stop=["\n"]))

    assert reply.text == ADD.prefill + " a + b"
    assert reply.finish_reason == "stop"
    assert reply.usage.input_tokens > reply.usage.output_tokens > 0
    assert capfd.readouterr().out == ""


def test_a_reply_that_runs_out_of_tokens_says_so(model):
    reply = model.complete(replace(ADD, max_tokens=2))

    assert (reply.finish_reason, reply.usage.output_tokens) == ("length", 2)


def test_it_gives_up_at_the_deadline_and_answers_the_next_request(model):
    endless = Request([Message("user", "Count to 5000.")], 4000, prefill="1, 2, 3, 4, 5, 6,", timeout=0.3)

    with pytest.raises(ModelUnavailable, match="did not answer"):
        model.complete(endless)
    assert model.complete(replace(ADD, max_tokens=1)).text == ADD.prefill + " a"


def test_a_prompt_beyond_the_window_is_an_overflow(model):
    with pytest.raises(ContextOverflow):
        model.complete(replace(ADD, messages=[Message("user", "word " * 9000)]))


def test_a_download_is_announced_with_its_size_before_it_starts_and_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    heard = []

    def announce(text):
        heard.append((text, list(tmp_path.rglob("*.safetensors"))))

    windows = [LocalModel(TINY, announce).profile.window for _ in range(2)]

    [(text, weights_by_then)] = heard
    assert TINY in text and " MB)" in text
    assert weights_by_then == []
    assert windows == [8192, 8192]


def test_a_folder_needs_no_download(tmp_path):
    assert LocalModel(folder_with(tmp_path, chat_template="{{ messages }}"), pytest.fail).profile.window == 2048


def test_a_folder_without_weights_is_refused(tmp_path):
    with pytest.raises(ModelRefused, match="cannot be loaded"):
        LocalModel(folder_with(tmp_path, chat_template="{{ messages }}"), lambda _: None).complete(ADD)


def test_a_model_that_cannot_chat_is_refused(tmp_path):
    with pytest.raises(ModelRefused, match="no chat template"):
        LocalModel(folder_with(tmp_path), pytest.fail).complete(ADD)


def test_an_empty_or_missing_folder_is_refused(tmp_path):
    with pytest.raises(ModelRefused, match=r"config\.json"):
        LocalModel(str(tmp_path), pytest.fail).complete(ADD)
    with pytest.raises(ModelRefused, match="is not a folder"):
        LocalModel(str(tmp_path / "absent"), pytest.fail).complete(ADD)


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mistralrs", None)

    with pytest.raises(ModelRefused, match=r"heal\[local\]"):
        LocalModel(None, pytest.fail)

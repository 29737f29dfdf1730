import json
from dataclasses import asdict

import pytest

from heal.agent.conversation import Conversation, Step
from heal.agent.models.chat import Reply, ToolCall
from heal.agent.opening import Opener
from heal.agent.tool_requests import ToolRequest, native_spec, tool_requests
from heal.agent.tools import Answer
from heal_observe.masking import Masker
from heal_prompts import render


def step(number, call_id=None, argument="a.py"):
    return Step("Let me look.", [Answer(ToolRequest("read", argument, call_id), f"#{number}", f"<{number}>" * 1000)])


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("edits_tests", [False, True])
def test_the_standing_prompt_stays_tiny(native, edits_tests):
    system = render("system", native=native, edits_tests=edits_tests, remembers=True)
    assert len(system + json.dumps(asdict(native_spec())) * native) / 4 < 400
    assert ("update assertions" in system, "changes existing tests" in system) == (edits_tests, not edits_tests)


def test_tags_ask_for_tools_but_not_inside_a_thought():
    text = (
        "<think>\n<read>no.py</read>\n</think>\nFirst <read>a.py:1-5</read>\n<python>\nif 1:\n    print(1)\n</python>"
    )
    assert tool_requests(Reply(text)) == [ToolRequest("read", "a.py:1-5"), ToolRequest("python", "if 1:\n    print(1)")]


def test_a_native_call_may_name_the_tool_either_way():
    calls = [ToolCall("1", "inspect", {"tool": "read", "input": "a.py"}), ToolCall("2", "read", {"path": "a.py"})]
    assert tool_requests(Reply("", calls)) == [ToolRequest("read", "a.py", "1"), ToolRequest("read", "a.py", "2")]


def test_old_steps_fold_into_handles_so_the_context_does_not_swell():
    conversation = Conversation()
    for number in range(1, 9):
        conversation.steps.append(step(number))
        text = "".join(message.text for message in conversation.messages(10_000))
        assert len(text) < 11_000 and f"<{number}>" * 1000 in text
    assert "<1>" not in text and "read a.py: stored as #1" in text


def test_a_long_argument_is_cut_and_its_call_still_answered():
    said, answer = Conversation(steps=[step(1, "call", "x" * 50_000)]).messages(10_000)
    assert len(said.tool_calls[0].arguments["input"]) < 1100
    assert (answer.role, answer.tool_call_id, answer.cache) == ("tool", "call", True)


def test_text_is_masked_before_it_is_cut():
    clip = Opener(Masker([]).mask, recorder=None).clip
    assert "Fake" not in clip("a " * 20 + "ghp_" + "Fake00" * 6 + " b" * 100, 100)

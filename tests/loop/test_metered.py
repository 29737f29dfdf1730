import time

import pytest

from heal.agent.brief import GaveUp
from heal.agent.models.chat import Message, ModelUnavailable, Profile, Reply, Request, ToolCall, Usage
from heal.errors import HealError
from heal.loop.journal import Journal
from heal.loop.metered import MeteredModel, Spent
from heal.loop.settings import Settings
from heal.loop.staffing import is_same_provider
from heal_observe.masking import Masker
from heal_observe.recorder import Recorder

ASK = Request([Message("user", "x" * 3000)], 1000)


class Fake:
    profile = Profile("fake", "none", 100_000, 4000, False, 1e-5, 1e-4)

    def __init__(self, down=False):
        self.requests, self.down = [], down

    def complete(self, request):
        self.requests.append(request)
        if self.down:
            raise ModelUnavailable("down")
        return Reply(f"reply {len(self.requests)}", usage=Usage(1000, 100, dollars=0.02))


@pytest.fixture
def meter(tmp_path):
    masker = Masker(["correct-horse-battery"])
    with Recorder(tmp_path / "events", "run", masker, {}) as recorder:

        def metered(model, fallback=None, seconds=600, **caps):
            journal, deadline = Journal(tmp_path / "journal"), time.monotonic() + seconds
            return MeteredModel(model, Spent(), Settings(**caps), deadline, masker, recorder, journal, fallback)

        yield metered


@pytest.mark.parametrize("cap", [{"max_calls": 1}, {"max_tokens": 2200}, {"max_dollars": 0.035}])
def test_a_cap_is_checked_before_spending(meter, cap):
    metered = meter(model := Fake(), **cap)
    metered.complete(ASK)
    with pytest.raises(GaveUp, match=f"--{next(iter(cap)).replace('_', '-')}"):
        metered.complete(ASK)
    assert len(model.requests) == 1


def test_nothing_is_asked_after_the_deadline(meter):
    with pytest.raises(GaveUp, match="--max-seconds"):
        meter(model := Fake(), seconds=-1).complete(ASK)
    assert model.requests == []


def test_a_reply_is_limited_to_what_the_cap_leaves(meter):
    meter(model := Fake(), max_tokens=1300).complete(ASK)
    assert model.requests[0].max_tokens == 300


def test_text_and_tool_arguments_are_masked(meter):
    call = ToolCall("1", "inspect", {"input": ["correct-horse-battery"]})
    meter(model := Fake()).complete(Request([Message("assistant", "correct-horse-battery", [call])], 200))
    assert "horse" not in repr(model.requests)


def test_the_fallback_takes_over_for_good(meter):
    metered = meter(down := Fake(down=True), fallback=Fake())
    assert [metered.complete(ASK).text for _ in range(2)] == ["reply 1", "reply 2"]
    assert len(down.requests) == 1


def test_replies_are_replayed_without_paying_even_after_a_torn_write(meter, tmp_path):
    first = meter(Fake()).complete(ASK)
    with (tmp_path / "journal").open("a") as journal:
        journal.write('{"format_version": 1, "rep')
    resumed = meter(model := Fake())
    assert resumed.complete(ASK).text == first.text and model.requests == []
    resumed.complete(ASK)
    assert (len(model.requests), resumed.spent.calls) == (1, 2)


@pytest.mark.parametrize(("line", "cause"), [('{"format_version": 99}', "newer heal"), ("[", "damaged")])
def test_a_journal_that_cannot_be_read_is_refused_with_its_cause(tmp_path, line, cause):
    (tmp_path / "journal").write_text(line + "\n")
    with pytest.raises(HealError, match=cause):
        Journal(tmp_path / "journal")


def test_the_api_base_is_not_used_for_another_providers_strong_model():
    names = ["openai/big", "big", "anthropic/big", "local"]
    assert [is_same_provider(name, "openai/small") for name in names] == [True, True, False, False]

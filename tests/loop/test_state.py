from heal.agent.brief import Proposal, Strategy
from heal.evidence.diagnostic import Diagnostic, Source
from heal.loop.state import State
from heal.verdict.judge import Verdict
from heal_sandbox.results import TestRun
from support.trees import tree_in_memory

TREE = tree_in_memory({"a.py": "original\n"})


def judged(text, failure, gains=(), rule=1):
    tree = TREE.with_files({"a.py": text.encode()})
    finding = Diagnostic(Source.PYTEST, "AssertionError", failure, test="test_a", rule=rule)
    return Proposal(tree, ""), Verdict(tree, [finding], gains=frozenset(gains), run=TestRun())


START = State.starting_from(judged("original\n", "at first")[1])


def test_a_failure_that_comes_back_after_another_forces_a_strategy():
    state = START.after(*judged("1", "A")).after(*judged("2", "B"))
    assert state.strategy is Strategy.DIRECT
    assert state.after(*judged("3", "A")).strategy is Strategy.ROOT_CAUSE


def test_every_repeat_changes_the_strategy_and_progress_resets_it():
    state, strategies = START, []
    for text in "123":
        state = state.after(*judged(text, "at first"))
        strategies.append(state.strategy)
    assert strategies == [Strategy.ROOT_CAUSE, Strategy.REWRITE, Strategy.ROOT_CAUSE]
    assert state.after(*judged("4", "at first", gains=["test_b"])).strategy is Strategy.DIRECT


def test_only_more_passing_tests_with_none_broken_is_progress():
    state = START.after(*judged("1", "A", gains=["b"]))
    assert state.best.gains == {"b"}
    assert state.after(*judged("2", "A", gains=["c", "d"])).best is state.best
    assert state.after(*judged("3", "A", gains=["b", "c"], rule=2)).best is state.best


def test_a_patch_that_was_tried_or_undoes_everything_is_a_repeat():
    state = START.after(*judged("1", "A"))
    assert [state.has_tried(judged(text, "")[0]) for text in ("1", "original\n", "2")] == [True, True, False]


def test_a_recalled_patch_uses_no_iteration_and_a_message_renews_them():
    state = START.with_attempt(Strategy.MEMORY, *judged("1", "at first"), kept=False)
    assert (state.why_stop(1), state.strategy) == (None, Strategy.DIRECT)
    state = state.after(*judged("2", "A"))
    assert "cap of 1" in state.why_stop(1)
    assert state.after_message("Go on.").why_stop(1) is None

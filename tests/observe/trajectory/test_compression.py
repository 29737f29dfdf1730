import pytest

from heal_observe.trajectory.compression import compress
from heal_observe.trajectory.cutting import head_and_tail, shorten
from heal_observe.trajectory.tokens import count_tokens
from support.trajectories import edit, read, say, session, sh, user

CODE = "\n".join(f'    print("line {n}")' for n in range(300))
LOG = "\n".join(["platform linux", "E   assert 7 == 12", *(f"noise {n}" for n in range(900)), "1 failed, 2 passed"])
THOUGHT = " ".join(f"thought{n}" for n in range(500))


def long_session(rounds=1):
    work = [
        part
        for _ in range(rounds)
        for part in (read(output=CODE), edit(new=CODE, reasoning=THOUGHT), sh("pytest", LOG))
    ]
    return session(user("Mend the cart"), *work, say("It is mended."))


def test_reasoning_and_code_stay_whole_and_results_keep_what_tells():
    text = compress(long_session())
    assert THOUGHT in text and text.count(CODE) == 1
    assert 'result 1: print("line 0")' in text
    assert "E   assert 7 == 12" in text and "noise 899\n1 failed, 2 passed" in text
    assert "noise 400" not in text and "platform linux" not in text


def test_a_budget_that_is_ample_changes_nothing():
    text = compress(long_session())
    assert compress(long_session(), count_tokens(text)) == text


def test_prose_and_code_are_cut_before_any_call_is_lost():
    text = compress(long_session(20), 2500)
    assert all(f"call {n}: " in text for n in range(1, 61))
    assert "To fit the budget" in text and count_tokens(text) <= 2500


def test_a_tight_budget_keeps_the_task_and_the_end_and_says_what_is_gone():
    text = compress(long_session(20), 150)
    assert "Mend the cart" in text and "It is mended." in text and "left out, with" in text
    assert compress(long_session(20), 12) == "[all 122 turns left out]\n"


@pytest.mark.parametrize("unit", ["a", " ", "\n"])
def test_a_long_run_of_one_character_is_counted(unit):
    trajectory = session(user(f"x{unit * 1_000_001}x"), say())
    assert 0 < count_tokens(compress(trajectory, 100_000)) <= 100_000


def test_a_special_token_is_only_text():
    assert "<|endoftext|>" in compress(session(user("Explain <|endoftext|>")), 100)


def test_cuts_keep_both_ends():
    assert [shorten("abcdefgh", limit) for limit in (0, 3, 4, 8)] == ["...", "a...gh", "ab...gh", "abcdefgh"]
    assert head_and_tail("a\nb\nc\nd\ne", 4, 2, 10) == (["a", "b"], range(3, 5), ["e"])
    assert head_and_tail("a\nb\nc", 4, 4, 10) == (["a", "b"], range(3, 3), ["c"])

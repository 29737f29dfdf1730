"""The tokens that each model call read, wrote and thought: from the log, or else estimated from its text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from heal_observe.trajectory.tokens import estimate_tokens
from heal_observe.trajectory.turns import Role, Turn, as_text

ASSUMED_WINDOW = 200_000


@dataclass(frozen=True)
class Spending:
    """Each list has an item for each turn."""

    read: list[int]
    written: list[int]
    estimated: bool


def spending_of(turns: Sequence[Turn]) -> Spending:
    read, written = [turn.tokens_in for turn in turns], [turn.tokens_out for turn in turns]
    calls, counted = sum(turn.role is Role.ASSISTANT for turn in turns), sum(map(bool, read))
    if counted > 1 or counted == calls or (counted and calls == 2):
        return Spending(read, written, estimated=False)
    guessed_read, guessed_written = _guessed(turns)
    # One count for many calls is the whole run's, as SWE-agent logs it.
    return Spending(_scaled(guessed_read, sum(read)), _scaled(guessed_written, sum(written)), estimated=True)


def _guessed(turns: Sequence[Turn]) -> tuple[list[int], list[int]]:
    """Each call is taken to read all that came before it, up to a window."""
    read, written, contexts = list[int](), list[int](), Counter[str]()
    for turn in turns:
        size = estimate_tokens(turn.text) + estimate_tokens(turn.reasoning)
        for call in turn.calls:
            size += estimate_tokens(as_text(call.arguments))
        for call in turn.answers:
            size += estimate_tokens(call.output or "")
        is_call = turn.role is Role.ASSISTANT
        read.append(min(contexts[turn.thread], ASSUMED_WINDOW) * is_call)
        written.append(size * is_call)
        contexts[turn.thread] += size
    return read, written


def _scaled(guesses: list[int], total: int) -> list[int]:
    if not total or not (guessed := sum(guesses)):
        return guesses
    shares = [guess * total // guessed for guess in guesses]
    shares[guesses.index(max(guesses))] += total - sum(shares)
    return shares

"""Whatever a session holds, its DAG is valid and its transcript fits."""

import base64
import random

import pytest

from heal_observe.trajectory import terminal
from heal_observe.trajectory.analysis import analyze
from heal_observe.trajectory.compression import compress
from heal_observe.trajectory.tokens import count_tokens
from heal_observe.trajectory.turns import Call, Role, Turn
from support.trajectories import PASSING, check_dag, failing, session

TOOLS = ["Read", "Edit", "Write", "Grep", "Task", "TodoWrite", "write_stdin", "apply_patch", "pytest", "pyright"]
TOOLS += ["edit", "ls", "find_file", *["Bash"] * 8]
COMMANDS = [
    "pytest",
    "pytest -k 'not x'",
    "python a.py",
    "git checkout .",
    "git restore a.py",
    "rm a.py",
    "ls",
    "cat a.py",
]
COMMANDS += ["sed -i x a.py && pytest", "git commit", "pip install x", "mv a.py b.py", "git", "grep", '"', "curl x.org"]


def text(chance):
    size = chance.choice([0, 1, 5, 40, 600])
    return chance.choice(
        [
            "".join(chr(chance.randrange(0x4E00, 0x9FFF)) for _ in range(size)),
            "".join(chr(chance.randrange(0x2100)) for _ in range(size)),
            base64.b64encode(chance.randbytes(size)).decode(),
            "".join(chance.choices(["\x1b[2J", "\x9b", "\r\n", " ", "{0}", "a.py ", "\U0001f9ea", "word "], k=size)),
            PASSING,
            failing(chance.randrange(1, 3)),
        ]
    )


def arguments(chance):
    keys = chance.sample(["file_path", "pattern", "description", "new_string", "input", "code"], chance.randrange(3))
    odd = {
        key: chance.choice([text(chance), "a.py", "b/a.py", "README.md", "/", 7, [1], {"type": 1}, None])
        for key in keys
    }
    return chance.choice(
        [odd | {"command": chance.choice([*COMMANDS, text(chance)])}] * 4 + [odd, None, text(chance), [1]]
    )


def invented(seed):
    chance, turns, waiting = random.Random(seed), [], []
    for _ in range(chance.choice([1, 2, 10, 60])):
        role = chance.choices(list(Role), [1, 1, 8, 8, 1])[0]
        turn = Turn(
            role, text(chance), chance.choice(["", "", "", "helper"]), outcome=chance.choice([""] * 9 + ["rolled back"])
        )
        if role in (Role.ASSISTANT, Role.CHECK):
            count = 1 if role is Role.CHECK else chance.choice([0, 1, 1, 1, 3])
            turn.calls = tuple(Call(chance.choice([*TOOLS, text(chance)]), arguments(chance)) for _ in range(count))
            turn.reasoning, turn.tokens_thought = text(chance), chance.choice([0, 3000])
            turn.tokens_in, turn.tokens_out = chance.choice([0, 100, 90_000]) * (seed % 2), chance.randrange(99)
            waiting += turn.calls
        if role in (Role.TOOL, Role.CHECK):
            call = waiting.pop(chance.choice([0, -1]) if role is Role.TOOL else -1) if waiting else Call("", None)
            call.output, call.failed, turn.answers = text(chance), chance.random() < 0.3, (call,)
        turns.append(turn)
    return session(turns)


def is_harmless(output):
    return not any(character < " " or "\x7f" <= character <= "\x9f" for character in set(output) - {"\n", "\t"})


@pytest.mark.parametrize("seeds", [range(start, start + 50) for start in (0, 50)], ids=str)
def test_the_dag_is_valid(seeds):
    for seed in seeds:
        analysis = analyze(trajectory := invented(seed))
        steps = check_dag(analysis.as_json(), len(trajectory.turns))
        assert sum(waste["tokens"] for step in steps for waste in step["waste"]) == analysis.wasted <= analysis.tokens
        assert is_harmless("\n".join(terminal.lines(analysis, 100, lambda text, _: text))), seed


@pytest.mark.parametrize("seed", range(12))
def test_the_transcript_fits_any_budget(seed):
    whole = compress(trajectory := invented(seed))
    assert is_harmless(whole)
    assert all(f"call {n + 1}:" in whole for n in range(sum(len(turn.calls) for turn in trajectory.turns)))
    for budget in (1, 9, 30, 200, max(count_tokens(whole) - 1, 1), random.Random(seed).randrange(1, 5000)):
        short = compress(trajectory, budget)
        assert count_tokens(short) <= budget
        assert short == whole or "To fit the budget" in short or "left out" in short or budget < 10

"""Sessions that are written in a few lines, and the rules that every DAG keeps."""

import json
import re

from heal_observe.trajectory.dag import StepType
from heal_observe.trajectory.turns import Call, Role, Trajectory, Turn
from support.agent_logs import claude_reply, claude_row

PASSING = "=== 3 passed in 0.1s ==="


def failing(count=1):
    return (
        f"src/cart.py:4: in total\nE   assert 1 == 2\nFAILED tests/test_cart.py::test_total\n{count} failed, 2 passed"
    )


def user(text="Mend the cart's total, please", **more):
    return [Turn(Role.USER, text, **more)]


def say(text="The total is right now.", tokens_in=1000, **more):
    return [Turn(Role.ASSISTANT, text, tokens_in=tokens_in, tokens_out=50, **more)]


def use(tool, arguments, output="ok", failed=False, tokens_in=1000, tokens_out=50, thread="", **more):
    call = Call(tool, arguments, output, failed)
    asking = Turn(Role.ASSISTANT, thread=thread, calls=(call,), tokens_in=tokens_in, tokens_out=tokens_out, **more)
    return [asking, Turn(Role.TOOL, thread=thread, answers=(call,))]


def sh(command, output="", **more):
    return use("Bash", {"command": command}, output, **more)


def read(path="/shop/src/cart.py", output="def total(): ...", **more):
    return use("Read", {"file_path": path}, output, **more)


def edit(path="/shop/src/cart.py", new="return 2", **more):
    return use("Edit", {"file_path": path, "old_string": "return 1", "new_string": new}, **more)


def session(*parts):
    return Trajectory("s1", "claude-code", [turn for part in parts for turn in part])


def as_claude_rows(trajectory, name="s1", start=0, **more):
    rows = []
    for second, turn in enumerate(trajectory.turns, start):
        if turn.role is Role.USER:
            rows.append(claude_row("user", second, {"content": turn.text}))
        for call in turn.answers:
            block = {"type": "tool_result", "tool_use_id": f"{name}t{second - 1}", "content": call.output}
            rows.append(claude_row("user", second, {"content": [block | {"is_error": call.failed}]}))
        if turn.role is Role.ASSISTANT:
            blocks = [{"type": "text", "text": turn.text}]
            blocks += [
                {"type": "tool_use", "id": f"{name}t{second}", "name": c.name, "input": c.arguments} for c in turn.calls
            ]
            rows += [claude_reply(second, f"{name}m{second}", 50, block) for block in blocks]
    return [row | {"sessionId": name, "uuid": name + row["uuid"]} | more for row in rows]


def check_dag(steps, turns):
    """`steps` is what --json prints."""
    steps = json.loads(json.dumps(list(steps)))
    assert [step["id"] for step in steps] == list(range(1, len(steps) + 1))
    assert [n for step in steps for n in range(step["start_turn"], step["end_turn"] + 1)] == list(range(1, turns + 1))
    assert steps[0]["parent_ids"] == [-1]
    for step in steps:
        assert step["type"] in list(StepType)
        assert step["start_turn"] <= step["end_turn"]
        assert 5 <= len(step["title"].split()) <= 15, step["title"]
        assert not re.search(r"[\0-\x1f\x7f-\x9f]", step["title"]) and step["summary"] and step["detail"]
        assert sum(waste["tokens"] for waste in step["waste"]) <= step["tokens"]
    for step in steps[1:]:
        assert step["parent_ids"] == sorted(set(step["parent_ids"])) != []
        assert all(1 <= parent < step["id"] for parent in (*step["parent_ids"], *step["abandons"]))
    return steps

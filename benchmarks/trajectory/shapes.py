"""Invents sessions of a given size from the standard library's source, so that their text tokenises as code does."""

import itertools
import json
import random
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from heal_observe.trajectory.tokens import count_tokens

SHAPES = {"tiny turns": 600, "small turns": 4000, "large turns": 30_000, "few huge results": 3_000_000}
"""The mean size of a result, in characters."""
Exchange = tuple[str, str, dict[str, str], str]
"""What the agent said, its tool, the arguments and the result."""


def exchanges(tokens: int, size: int, seed: int) -> list[Exchange]:
    """Their text alone, without any metadata, has `tokens` cl100k tokens. Few commands are alike."""
    chance, made = random.Random(seed), list[Exchange]()
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    source = "".join(file.read_text("utf-8", "replace") for file in files)

    def text(length: int) -> str:
        start = chance.randrange(len(source))
        return (source[start : start + length] + source[:length])[:length]

    while tokens > 0:
        name = f"{chance.choice(files).stem}_{chance.randrange(40)}"
        path, output, failed = (
            f"/work/src/{name}.py",
            text(chance.randint(size // 2, size * 3 // 2)),
            chance.randrange(3),
        )
        test = f"cd /work && python -m pytest -q tests/test_{name}.py 2>&1 | tail -{chance.randrange(999)}"
        tool, arguments, result = chance.choice(
            [
                ("Read", {"file_path": path}, output),
                ("Grep", {"pattern": name}, f"{path}:1:{output}"),
                ("Bash", {"command": f"sed -n '1,{chance.randrange(999)}p' {path}"}, output),
                ("Edit", {"file_path": path, "old_string": text(80), "new_string": text(120)}, "Updated."),
                ("Bash", {"command": test}, f"{output}\n{f'{failed} failed, ' * bool(failed)}12 passed in 0.4s"),
            ]
        )
        made.append((said := f"Next I look at {name}, since it may hold the cause.", tool, arguments, result))
        tokens -= count_tokens("\n".join([said, *arguments.values(), result]))
    return made


def write_claude_code(path: Path, made: list[Exchange]) -> None:
    with path.open("w") as file:
        for number, message in enumerate(_messages(made)):
            moment = (
                f"2026-03-{1 + number // 86400:02}T{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}Z"
            )
            usage = {"input_tokens": 20_000 + number % 400 * 300, "output_tokens": 60}
            about = {"id": f"m{number}", "model": "claude-sonnet-4-5", "usage": usage}
            row = {"type": message["role"], "uuid": f"u{number}", "sessionId": path.stem, "timestamp": moment}
            print(json.dumps(row | {"cwd": "/work", "message": message | about}), file=file)


def write_long_insight(path: Path, made: list[Exchange]) -> None:
    path.write_text(json.dumps({"instance_id": path.stem, "messages": list(_messages(made))}) + "\n")


def _messages(made: list[Exchange]) -> Iterator[dict[str, Any]]:
    yield {"role": "user", "content": "Make the whole suite pass."}
    for key, (said, tool, arguments, result) in zip(map("t{}".format, itertools.count()), made, strict=False):
        call = {"type": "tool_use", "id": key, "name": tool, "input": arguments}
        yield {"role": "assistant", "content": [{"type": "text", "text": said}, call]}
        yield {"role": "user", "content": [{"type": "tool_result", "tool_use_id": key, "content": result}]}

"""Markdown code that no text inside it can close."""

import re


def fence_for(text: str, shortest: int = 3) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def inline_code(line: str) -> str:
    fence, pad = fence_for(line, 1), " " * ("`" in line)
    return f"{fence}{pad}{line}{pad}{fence}"

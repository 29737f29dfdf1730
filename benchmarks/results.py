"""The results file, one JSON line for each attempt, and the table made from it."""

from pathlib import Path
from statistics import mean, median
from typing import Literal

from pydantic import BaseModel
from rich import box
from rich.table import Table


class Attempt(BaseModel):
    format: Literal[1] = 1
    suite: str
    case: str
    agent: str
    model: str
    cap: int
    verified: bool
    claimed: bool | None
    capped: bool
    calls: int
    estimated_calls: int
    prompt_tokens: int
    completion_tokens: int
    seconds: float
    load: float
    """The one-minute load average when the agent ended: a busy machine gives an agent less of the model."""


def append(path: Path, attempt: Attempt) -> None:
    with path.open("a", encoding="utf-8") as file:
        print(attempt.model_dump_json(), file=file)


def read(path: Path) -> list[Attempt]:
    """The attempts; where one was repeated, the latest."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    attempts = (Attempt.model_validate_json(line) for line in lines if line.strip())
    return list({(each.suite, each.model, each.cap, each.agent, each.case): each for each in attempts}.values())


def tables(attempts: list[Attempt]) -> list[Table]:
    """A table for each suite, model and cap. An agent that ran more cases also gets a row for those that all ran."""
    made: list[Table] = []
    for setting in dict.fromkeys((each.suite, each.model, each.cap) for each in attempts):
        by_agent: dict[str, list[Attempt]] = {}
        for each in attempts:
            if (each.suite, each.model, each.cap) == setting:
                by_agent.setdefault(each.agent, []).append(each)
        table = Table(title="{}, {}, {} s cap".format(*setting), box=box.MARKDOWN)
        for heading in (
            "agent",
            "cases",
            "verified fixes",
            "false successes",
            "calls",
            "tokens",
            "tokens a fix",
            "median seconds",
            "load",
        ):
            table.add_column(heading)
        for agent, own in by_agent.items():
            shared = [
                each for each in own if all(any(each.case == o.case for o in other) for other in by_agent.values())
            ]
            if 0 < len(shared) < len(own):
                table.add_row(agent, *_figures(shared))
            table.add_row(agent, *_figures(own))
        made.append(table)
    return made


def _figures(attempts: list[Attempt]) -> list[str]:
    fixes = sum(each.verified for each in attempts)
    tokens = sum(each.prompt_tokens + each.completion_tokens for each in attempts)
    false = sum(bool(each.claimed) and not each.verified for each in attempts)
    return [
        str(len(attempts)),
        str(fixes),
        "makes no claim" if all(each.claimed is None for each in attempts) else str(false),
        str(sum(each.calls for each in attempts)),
        f"{tokens:,}",
        f"{tokens // fixes:,}" if fixes else "no fix",
        f"{median(each.seconds for each in attempts):.0f}",
        f"{mean(each.load for each in attempts):.1f}",
    ]

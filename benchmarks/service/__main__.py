"""Times a real `heal serve`, with its own Temporal server, from Slack's side."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

import click

from support.slack_host import SlackHost
from support.teams import Team, obliging, until

THREADS, EVENTS, EACH_SECOND = 50, 8, 20


def starts(team: Team, slack: SlackHost, gateway: str, rounds: int) -> str:
    """From sending the mention until the model is asked. The first round, which may build the image, is left out."""
    asked: list[float] = []
    team.answer = lambda request: asked.append(time.perf_counter()) or obliging(request)

    def timed(mention) -> float:
        calls, replies, sent = len(asked), len(slack.replies), time.perf_counter()
        mention.send(gateway).raise_for_status()
        reply = until(lambda: slack.replies[replies:])[0]
        if "/pull/" not in reply.text:
            raise click.ClickException(reply.text)
        return asked[calls] - sent

    def pairs() -> Iterator[tuple[float, float]]:
        for number in range(rounds + 1):
            first = slack.mention(f"mend the area, take {number}")  # Its own words, so that memory has no answer.
            yield timed(first), timed(slack.mention("also add a test", thread=first.thread))

    cold, warm = map(median, zip(*list(pairs())[1:], strict=True))
    return f"first model call: cold {cold:.2f} s, warm {warm:.3f} s, {cold / warm:.1f}x faster (target 5x)"


def acknowledgements(team: Team, slack: SlackHost, gateway: str, rounds: int) -> str:
    """At a steady rate, while the worker is busy with what they ask."""
    firsts = [slack.mention(f"mend the area, thread {number}") for number in range(THREADS)]
    later = [slack.mention("mind zero", thread=first.thread) for _ in range(EVENTS - 1) for first in firsts]
    slack.mention("hello", person=slack.stranger).send(gateway)  # so that this side has loaded its client
    taken: list[float] = []
    for mention in [*firsts, *later]:
        sent = time.perf_counter()
        if (outcome := mention.send(gateway).json()["outcome"]) != "accepted":
            raise click.ClickException(f"a mention was {outcome}")
        taken.append(1000 * (time.perf_counter() - sent))
        time.sleep(max(1 / EACH_SECOND - taken[-1] / 1000, 0))
    worst = f"{quantiles(taken, n=100)[98]:.0f} ms at the 99th percentile (target 100 ms)"
    return f"{len(taken)} acknowledgements: median {median(taken):.0f} ms, {worst}"


PARTS = {"starts": starts, "acknowledgements": acknowledgements}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--base-image", default="python:3.13-slim", show_default=True)
@click.option("--rounds", default=5, show_default=True)
def main(parts: tuple[str, ...], base_image: str, rounds: int) -> None:
    sys.setswitchinterval(0.0005)  # The stand-ins share this process with the stopwatch.
    pip = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    with tempfile.TemporaryDirectory() as folder, Team(Path(folder), base_image, pip) as team:
        slack = team.enter_context(SlackHost())
        team.variables |= slack.secrets
        team.configure({"slack": slack.table, "tenants": {"shop": {"people": {"slack": [slack.person]}}}})
        gateway = team.start("serve", "home").says(r"gateway is at (\S+)\n")
        for part in parts or PARTS:
            click.echo(PARTS[part](team, slack, gateway, rounds))


main()

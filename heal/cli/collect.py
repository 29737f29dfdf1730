"""`heal collect`: reads other agents' logs, and CI jobs' events, into the log."""

import gc
import json
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heal.cli.options import AMOUNT, Invocation, json_option, option
from heal.errors import HealError

if TYPE_CHECKING:
    from heal_observe.collect.declarations import Agent
    from heal_observe.collect.tally import Tally

_SECONDS_BETWEEN_WAKINGS = 60


@click.command()
@option("--agent", "Only this agent, such as claude-code or codex.", multiple=True, metavar="NAME")
@option("--from", "Read this file or folder, instead of the agents' own.", multiple=True, metavar="PATH")
@option("--watch", "Keep collecting, until Ctrl-C.", is_flag=True)
@option("--interval", "Between two passes of --watch.", type=AMOUNT, default=2, show_default=True, metavar="SECONDS")
@click.option(
    "--agent-trace", type=click.Path(dir_okay=False, path_type=Path), help="Then write the edits as Agent Trace."
)
@click.option("--install-hooks", is_flag=True, help="Add heal's hook to the agents' settings, and collect nothing.")
@click.option("--remove-hooks", is_flag=True, help="Take heal's hook out again.")
@click.option("--hook", hidden=True)
@json_option
@click.pass_obj
def collect(invocation: Invocation, agent: tuple[str, ...], hook: str | None, **given: Any) -> None:
    """Collect the sessions of Claude Code, Codex, Cursor, Qoder and others, for `heal sql` and `heal stats`."""
    from heal.loop.home import heal_home
    from heal_observe.collect.declarations import CollectError, load_agents
    from heal_observe.configuration import ConfigurationError
    from heal_observe.store import StoreError

    if sum(bool(given[name]) for name in ("watch", "agent_trace", "install_hooks", "remove_hooks")) > 1:
        raise HealError("give only one of --watch, --agent-trace, --install-hooks and --remove-hooks")
    home, places = heal_home(), [Path(place).expanduser() for place in given["from"]]
    if missing := [place for place in places if not place.exists()]:
        raise HealError(f"{missing[0]} does not exist")
    try:
        agents = load_agents([hook] if hook else agent)
        if hook:
            _receive(home, agents[0])
        elif given["install_hooks"] or given["remove_hooks"]:
            _change_hooks(home, [each for each in agents if agent or each.hooks], given["install_hooks"], bool(agent))
        elif given["watch"]:
            _watch(home, agents, places, given["interval"], invocation.json)
        else:
            _once(home, agents, places, given["agent_trace"], invocation.json)
    except (CollectError, ConfigurationError, StoreError) as error:
        raise HealError(str(error)) from None


def _once(home: Path, agents: Sequence["Agent"], places: Sequence[Path], trace: Path | None, as_json: bool) -> None:
    from heal_observe.collect.collector import collect

    tallies = collect(home, agents, places)
    if places and not tallies:
        raise HealError(f"{places[0]} holds no log that heal knows: if it is an agent's, name that with --agent")
    _print(tallies, as_json)
    if trace:
        from heal_observe.collect.agent_trace import trace_records
        from heal_observe.store import Store

        with trace.open("w") as file:
            for record in trace_records(Store(home), [agent.name for agent in agents]):
                print(json.dumps(record, separators=(",", ":")), file=file)
    if any(tally.errors for tally in tallies.values()):
        raise click.exceptions.Exit(1)


def _watch(home: Path, agents: Sequence["Agent"], places: Sequence[Path], interval: float, as_json: bool) -> None:
    from heal_observe.collect.collector import collect

    click.echo("Watching. Ctrl-C ends it.", err=True)
    errors: dict[str, list[str]] = {}
    next_waking = 0.0
    try:
        while True:
            if wake_sinks := time.monotonic() >= next_waking:
                next_waking = time.monotonic() + _SECONDS_BETWEEN_WAKINGS
            tallies = collect(home, agents, places, wake_sinks)
            if news := {name: t for name, t in tallies.items() if t.events or t.errors != errors.get(name, [])}:
                _print(news, as_json)
            errors = {name: tally.errors for name, tally in tallies.items()}
            gc.collect(1)
            time.sleep(interval)
    except KeyboardInterrupt:
        return


def _print(tallies: dict[str, "Tally"], as_json: bool) -> None:
    for error in (error for tally in tallies.values() for error in tally.errors):
        click.echo(f"heal: {error}", err=True)
    if as_json:
        click.echo(json.dumps({"agents": {name: asdict(tally) for name, tally in tallies.items()}}))
        return
    for name, tally in sorted(tallies.items()):
        unknown = f"; skipped {tally.unknown:,} unknown or damaged records" if tally.unknown else ""
        click.echo(f"{name}: {tally.events:,} new events from {tally.files:,} of {tally.found:,} logs{unknown}")
    if not tallies:
        click.echo("Found no agent's logs. Name a file or folder with --from.")


def _change_hooks(home: Path, agents: Sequence["Agent"], install: bool, named: bool) -> None:
    from heal_observe.collect import hooks

    present = [agent for agent in agents if named or hooks.settings_file(agent).parent.exists()]
    for agent in present:
        if install:
            hooks.install(agent, home, [sys.executable, "-P", "-m", "heal"])
            click.echo(f"Added the hook to {hooks.settings_file(agent)}. {agent.hooks and agent.hooks.note}".strip())
        else:
            done = "Removed the hook from" if hooks.remove(agent) else "There is no hook of heal's in"
            click.echo(f"{done} {hooks.settings_file(agent)}.")
    if not present:
        click.echo("Found no agent that has hooks. Name one with --agent.")


def _receive(home: Path, agent: "Agent") -> None:
    from heal_observe.collect import hooks

    click.echo("{}")  # The agent reads this as "no objection".
    try:
        hooks.receive(agent, home, sys.stdin.buffer.read())
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise HealError(f"the hook's input cannot be used: {error!r}") from None


COMMANDS = (collect,)

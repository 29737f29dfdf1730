"""`heal audit`: the risky things that agents did."""

import json
import os
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heal.cli.options import Invocation, json_option, option
from heal.errors import HealError

if TYPE_CHECKING:
    from heal_observe.audit import Findings

_COLOURS = {"low": "cyan", "medium": "yellow", "high": "red", "critical": "magenta"}
_SEVERITY = click.Choice(list(_COLOURS), case_sensitive=False)
_LISTED = 50


@click.command()
@click.argument("subject", metavar="[SESSION_OR_FILE]", required=False)
@click.option("--agent", "only_agent", help="Only this agent, such as claude-code or heal.", metavar="NAME")
@option("--last", "Only the last so many days.", type=click.IntRange(min=1), metavar="DAYS")
@option("--severity", "List only findings this grave, or graver.", type=_SEVERITY, default="low")
@option("--fail-on", "Exit with 1 if a finding is this grave, or graver.", type=_SEVERITY)
@click.option("--limit", help=f"List so many.  [default: {_LISTED}; in JSON, all]", type=click.IntRange(0, 10**9))
@json_option
@click.pass_obj
def audit(invocation: Invocation, subject: str | None, only_agent: str | None, **given: Any) -> int:
    """Find dangerous commands, sensitive files, exposed secrets and leak chains in what agents did.

    It audits all collected sessions and heal's runs, or one session, or a file or folder of logs.
    """
    from heal_observe.audit import Entity, Filter, Severity, open_findings, refresh
    from heal_observe.collect.declarations import CollectError
    from heal_observe.configuration import ConfigurationError
    from heal_observe.store import Store, StoreError

    try:
        with _home_of(subject) as (home, session):
            refresh(Store(home))
            with open_findings(home, Filter(days=given["last"])) as findings:
                for entity, name in ((Entity.SESSION, session), (Entity.AGENT, only_agent)):
                    if name is not None:
                        findings = findings.where(entity, _known(findings.names(entity), entity, name))
                show = _print_json if invocation.json else _print
                show(findings.at_least(Severity(given["severity"])), given["limit"])
                return int(bool(given["fail_on"] and findings.at_least(Severity(given["fail_on"])).queue(1)))
    except (CollectError, ConfigurationError, StoreError) as error:
        raise HealError(str(error)) from None


@contextmanager
def _home_of(subject: str | None) -> Generator[tuple[Path, str | None]]:
    """Where its events are, and its name if it is a session. Files are read into a store that is not kept."""
    from heal.loop.home import heal_home

    if subject is None or not os.path.exists(place := os.path.expanduser(subject)):  # noqa: PTH110, PTH111
        yield heal_home(), subject
        return
    from heal_observe.controls import plain
    from heal_observe.store import Store
    from heal_observe.trajectory.files import store_file
    from heal_observe.trajectory.turns import TrajectoryError

    with tempfile.TemporaryDirectory(prefix="heal-") as folder:
        try:
            unknown = store_file(Path(place), Store(Path(folder)))
        except TrajectoryError as error:
            raise HealError(plain(str(error))) from None
        if unknown:
            click.echo(f"heal: unknown or damaged records that were not audited: {unknown:,}", err=True)
        yield Path(folder), None


def _known(names: list[str], what: str, given: str) -> str:
    """A slip of the keyboard must not read as a clean audit. The start of a name will do."""
    given = given.strip()
    found = [given] if given in names else [name for name in names if given and name.lower().startswith(given.lower())]
    if len(found) > 1:
        raise HealError(f"{len(found)} {what}s begin with {given}: give more of the name")
    if not found:
        raise HealError(f"there is no {'file or ' * (what == 'session')}{what} {given}: `heal collect` reads new logs")
    return found[0]


def _print_json(findings: "Findings", limit: int | None) -> None:
    answer = {"counts": findings.counts(), "coverage": findings.coverage(), "findings": findings.queue(limit)}
    click.echo(json.dumps(answer, default=vars))  # In ASCII, so that it is safe in a terminal too.


def _print(findings: "Findings", limit: int | None) -> None:
    from heal_observe.audit.terminal import described, summary

    listed, coverage = findings.queue(_LISTED if limit is None else limit), findings.coverage()
    for finding in listed:
        heading, *details = described(finding)
        label = click.style(f"{finding.severity.upper():9}", fg=_COLOURS[finding.severity], bold=True)
        click.echo("\n".join([label + heading, *(f"{'':9}{line}" for line in details), ""]))
    nothing = "No sessions to audit. `heal run` and `heal collect` make them."
    click.echo("\n".join(summary(findings.counts(), coverage, len(listed))) if coverage.sessions else nothing)


COMMANDS = (audit,)

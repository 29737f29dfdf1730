"""`heal blame`: which lines of a file heal wrote, and in which run."""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from heal.cli.options import Invocation, json_option

if TYPE_CHECKING:
    from heal.report.blame import Origin


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path))
@json_option
@click.pass_obj
def blame(invocation: Invocation, file: Path) -> None:
    """Show the lines of FILE that heal wrote, and the runs that wrote them."""
    from heal.report.blame import blame
    from heal.workspace.project import find_root
    from heal_observe.controls import printable

    root = find_root(file.parent)
    path = file.relative_to(root).as_posix()
    lines = file.read_bytes().decode("utf-8-sig", errors="surrogateescape").removesuffix("\n").split("\n")
    origins = blame(root, path, lines, lambda warning: click.echo(printable(f"heal: {warning}"), err=True))
    runs = list(dict.fromkeys(origins.values()))
    if invocation.json:
        found = [dataclasses.asdict(run) | {"lines": [n for n in origins if origins[n] == run]} for run in runs]
        click.echo(json.dumps({"file": path, "runs": found}, default=str))
        return
    told = [f"{origin.run_id} {number:>5}  {lines[number - 1].rstrip()}" for number, origin in origins.items()]
    told += [line for run in runs for line in _about(run)]
    click.echo(printable("\n".join(told) or f"No line of {path} is on record as heal's."))


def _about(origin: "Origin") -> list[str]:
    from heal.evidence.diagnostic import count
    from heal.loop.runs import RunFolder

    how = f"{origin.model}, {count(range(origin.iterations), 'iteration')}" if origin.model else "a remembered fix"
    mended = ", ".join(origin.fixed[:3]) + (", ..." if origin.fixed[3:] else "")
    if any(run.id == origin.run_id for run in RunFolder.all()):
        lead = f"heal show {origin.run_id}"
    else:
        lead = origin.url or f"{origin.record} (its commit: git log --grep {origin.record_id})"
    return ["", f"{origin.run_id}  {origin.date}, {how}", f"  mended: {mended}", f"  more:   {lead}"]

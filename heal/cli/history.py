"""The commands for earlier runs: runs, show, apply, undo and prune."""

import json
import shutil
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click
from platformdirs import user_cache_path

from heal.cli.options import Invocation, json_option, option
from heal.cli.run import answer
from heal.errors import HealError

if TYPE_CHECKING:
    from heal.loop.runs import RunFolder

_run_argument = click.argument("name", required=False, metavar="[RUN]")


@click.command()
@option("--limit", "How many to list.", type=click.IntRange(min=1), default=20, show_default=True, metavar="N")
@json_option
@click.pass_obj
def runs(invocation: Invocation, limit: int) -> None:
    """List runs, the newest first."""
    from heal.loop.runs import RunFolder
    from heal_observe.controls import printable

    folders = RunFolder.all()[:limit]
    if invocation.json:
        loaded = ((folder, result) for folder in folders if (result := folder.load_if_readable()))
        click.echo(json.dumps({"runs": [answer(result, folder) | {"root": result.root} for folder, result in loaded]}))
        return
    found = [(folder, run) for folder in folders if (run := folder.glance())]
    for folder, run in found:
        reason = " ".join(run.reason.split())[:70] or "Under way, or killed."
        click.echo(printable(f"{folder.id}  {run.status:<10}  {Path(run.root).name:<16}  {reason}"))
    if not found:
        click.echo("No runs yet. Start one with `heal run`.")


@click.command()
@_run_argument
@click.option("--html", is_flag=True, help="Write it as one HTML file, and print that file's path.")
@json_option
@click.pass_obj
def show(invocation: Invocation, name: str | None, html: bool) -> None:
    """Show the report of RUN, or of this project's latest run."""
    folder = _find(name)
    if html:
        from heal.report.files import write_html

        write_html(folder.load(), folder)
    if invocation.json:
        click.echo(json.dumps(answer(folder.load(), folder) | ({"html": str(folder.html)} if html else {})))
    elif html:
        click.echo(folder.html)
    else:
        _print_report(folder)


def _print_report(folder: "RunFolder") -> None:
    if folder.report.exists():
        report = folder.report.read_text("utf-8")
    else:
        from heal.report.markdown import render_report

        report = render_report(folder.load(), folder.events)
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(report, code_theme="ansi_dark", hyperlinks=False))
    else:
        click.echo(report, nl=False)


@click.command()
@_run_argument
def apply(name: str | None) -> None:
    """Apply the verified patch of RUN, or this project's latest."""
    _write(_find(name, with_patch=True), forwards=True)


@click.command()
@_run_argument
def undo(name: str | None) -> None:
    """Take back the patch of RUN, or this project's latest."""
    _write(_find(name, with_patch=True), forwards=False)


@click.command()
@option("--days", "Keep the runs of this many days.", type=click.IntRange(min=0), default=30, show_default=True)
@option("--caches", "Also remove heal's images and caches, which are rebuilt when needed.", is_flag=True)
@option("--events", "Also remove every agent's older events from the statistics.", is_flag=True)
def prune(days: int, caches: bool, events: bool) -> None:
    """Remove old runs. Runs under way, what heal remembers, and the statistics stay."""
    from heal.evidence.diagnostic import count
    from heal.loop.home import heal_home
    from heal.loop.runs import prune_runs
    from heal_observe.audit import forget_findings
    from heal_observe.collect.hooks import forget_payloads
    from heal_observe.stats.waste import forget_waste
    from heal_observe.store import Store, StoreError

    store, oldest_kept = Store(heal_home()), time.time() - days * 86400
    try:
        store.keep_runs()
        removed = prune_runs(days, lambda run: store.keep_runs(only=run))  # It may have logged more since.
        click.echo(f"Removed {count(removed, 'run')}.")
        if events:
            forget_payloads(store.home, oldest_kept)
            click.echo(f"Removed the older events: {store.forget(oldest_kept):,}.")
            forget_findings(store.home)
            forget_waste(store.home)
    except StoreError as error:
        raise HealError(str(error)) from None
    if caches:
        from heal_sandbox.images import prune_images

        shutil.rmtree(user_cache_path("heal"), ignore_errors=True)
        click.echo(f"Removed the caches and {count(prune_images(older_than=0), 'image')}.")


def _find(name: str | None, with_patch: bool = False) -> "RunFolder":
    from heal.loop.runs import RunFolder

    if name:
        return RunFolder.find(name)
    for folder in (folder for folder in RunFolder.all() if not with_patch or folder.patch.exists()):
        if (run := folder.glance()) and Path.cwd().is_relative_to(run.root):
            return folder
    raise HealError(f"this project has no run{' with a verified patch' * with_patch}: name one from `heal runs`")


def _write(folder: "RunFolder", forwards: bool) -> None:
    from heal.loop.redo import write_stored_patch

    files = write_stored_patch(folder, forwards)
    click.echo(f"{'Applied' if forwards else 'Undid'} the patch of run {folder.id}: {', '.join(files)}")


COMMANDS = (runs, show, apply, undo, prune)

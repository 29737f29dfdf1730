"""`heal submit`: a message to a team's service, through its HTTP API."""

import json
import os
from typing import Any

import click

from heal.cli.options import AMOUNT, Invocation, json_option, option
from heal.errors import HealError

TOKEN = "HEAL_API_TOKEN"
_GRANTED = {"plan": "plan", "cancel": "cancelled"}
"""By intent, the status that is what was asked for."""


@click.command()
@click.argument("task", required=False, default="")
@option("--server", "The service's address.", default="http://127.0.0.1:8787", show_default=True, metavar="URL")
@option("--repository", "What to work on.  [default: your team's]", metavar="OWNER/NAME")
@option("--branch", "Where to start.  [default: the repository's]", metavar="NAME")
@option("--thread", "Follow up in this thread. TASK may then be approve or cancel.", metavar="ID")
@option("--plan", "Write a plan, and wait for approval.", is_flag=True)
@option("--idempotency-key", "The same command with the same key runs once.", metavar="KEY")
# No variable or key: HEAL_WAIT and `wait` are the seconds of `heal export`.
@click.option("--wait", "waits", help="Wait for the answer, and exit with its code.", is_flag=True)
@option("--wait-seconds", "How long to wait.", type=AMOUNT, default=7200, show_default=True, metavar="SECONDS")
@json_option
@click.pass_obj
def submit(
    invocation: Invocation,
    task: str,
    server: str,
    thread: str | None,
    idempotency_key: str | None,
    waits: bool,
    wait_seconds: float,
    **fields: Any,
) -> int:
    """Ask your team's heal service for a repair. The token is read from HEAL_API_TOKEN."""
    from heal.loop.result import Status
    from heal.service.client import Client
    from heal_observe.controls import printable

    if invocation.pytest_args:
        raise HealError("submit takes no pytest arguments: set pytest-args in the repository's [tool.heal]")
    if not (token := os.environ.get(TOKEN, "").strip()):
        raise HealError(f"set {TOKEN} to one of your team's API tokens")
    with Client(server, token) as client:
        sent = client.send({"text": task, **fields}, thread, idempotency_key)
        if not invocation.json:
            click.echo(printable(sent.thread))
        elif waits:
            click.echo(f"Waiting in thread {printable(sent.thread)}", err=True)
        answer = client.wait(sent, wait_seconds) if waits else None
    if invocation.json:
        said = {"status": "submitted", "reason": None, "pull_request": None, "report_text": None}
        if answer:
            said = dict(zip(said, (answer.status, answer.summary, answer.pull_request, answer.report), strict=True))
        click.echo(json.dumps(said | {"thread": sent.thread, "message": sent.message}))
    elif answer:
        parts = f"{answer.status}: {answer.summary}", answer.pull_request, answer.report
        click.echo(printable("\n".join(filter(None, parts))))
    if not answer or answer.status == _GRANTED.get(sent.intent):
        return 0
    if answer.status in _GRANTED.values():
        return Status.DEGRADED.exit_code
    return next((status for status in Status if status == answer.status), Status.ERROR).exit_code

"""The commands for pipelines: ci, publish and init."""

import dataclasses
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heal.cli.options import (
    Invocation,
    json_option,
    model_options,
    option,
    project_options,
    repair_options,
    test_options,
)
from heal.cli.run import LONGEST_TASK, answer, carry_out
from heal.errors import HealError
from heal.loop.settings import Settings

if TYPE_CHECKING:
    from heal.ci.outcome import Outcome
    from heal.ci.pipeline import Pipeline
    from heal.ci.publish import Delivery

_ROUTES = ["comment", "pr", "push"]
_FOLDER = click.Path(file_okay=False, path_type=Path)
_record_option = option("--commit-record", "Commit the fix's Agent Trace record with it.", is_flag=True)


def _deliver_option(default: str, *more: str) -> Any:
    choices = click.Choice([*more, *_ROUTES])
    return option("--deliver", "How far to take the result.", type=choices, default=default, show_default=True)


@click.command(options_metavar="[OPTIONS]")
@click.argument("hint", required=False, metavar="[HINT] [-- PYTEST_ARGS]")
@option("--base", "What the change is compared with.  [default: by the CI's event]", metavar="REF")
@_deliver_option("none", "none")
@option("--artifacts", "Where to leave the patch and reports.  [default: with the run]", type=_FOLDER, metavar="DIR")
@_record_option
@project_options
@model_options
@test_options
@repair_options
@json_option
@click.pass_obj
def ci(
    invocation: Invocation,
    hint: str | None,
    base: str | None,
    deliver: str,
    artifacts: Path | None,
    commit_record: bool,
    **options: Any,
) -> int:
    """Mend the tests that this change broke. Exits with 1 until the fix is on the branch; no file is changed."""
    from heal.ci.annotations import defused_log
    from heal.ci.artifacts import outcome_of, write_artifacts
    from heal.ci.mending import Mending
    from heal.ci.outcome import Kind
    from heal.ci.pipeline import Platform, read_pipeline
    from heal.loop.runs import RunFolder

    pipeline = read_pipeline(os.environ)
    if deliver != "none" and pipeline.platform is Platform.OTHER:
        raise HealError("--deliver needs GitHub Actions or GitLab CI: elsewhere, use --artifacts and the exit code")
    if options["plan"]:
        raise HealError("--plan waits for an approval, which nobody can give in a pipeline")
    if len(hint or "") > LONGEST_TASK:
        raise HealError(f"the HINT is longer than {LONGEST_TASK:,} characters")
    options["no_apply"] = True  # A patched checkout would turn the job's later steps green.
    settings = Settings(task=hint, pytest_args=invocation.pytest_args, **options)
    run, mending = RunFolder.create(), Mending(pipeline, base)
    folder = (artifacts or run.path / "artifacts").absolute()
    with defused_log():
        carry_out(mending, "ci", settings, run, dataclasses.replace(invocation, json=False))
        result = run.load()
        outcome = outcome_of(result, mending.diagnosis)
        write_artifacts(folder, outcome, result, run, pipeline)
        print(f"Artifacts: {folder}", file=sys.stderr)
    if pipeline.platform is Platform.GITHUB:
        _show_on_github(outcome, folder)
    delivery = _delivered(folder, pipeline, deliver, commit_record)
    if invocation.json:
        found = outcome.model_dump(include={"head", "base", "breaking", "undone", "only_undoes"})
        found["triage"] = {kind: [each.test for each in outcome.of_kind(kind)] for kind in Kind}
        _print_json(answer(result, run) | found | {"artifacts": str(folder), "delivery": dataclasses.asdict(delivery)})
    if delivery.problems:
        return 2
    if result.status == "healed":
        return 0 if delivery.pushed and outcome.tests == outcome.of_kind(Kind.BROKEN) else 1
    return result.status.exit_code


@click.command()
@click.argument("folder", metavar="ARTIFACTS", type=_FOLDER)
@_deliver_option("pr", "none")
@_record_option
@json_option
@click.pass_obj
def publish(invocation: Invocation, folder: Path, deliver: str, commit_record: bool) -> int:
    """Deliver what `heal ci` left in ARTIFACTS. It needs no checkout, and runs nothing of the project."""
    from heal.ci.pipeline import read_pipeline

    delivery = _delivered(folder, read_pipeline(os.environ), deliver, commit_record)
    if invocation.json:
        ending = {"status": "error" if delivery.problems else "published", "reason": "; ".join(delivery.problems)}
        _print_json(ending | {"delivery": dataclasses.asdict(delivery)})
    return 2 if delivery.problems else 0


@click.command()
@option("--repo", "The repository.", type=click.Path(exists=True, file_okay=False, path_type=Path), metavar="DIR")
@option("--platform", "The CI service.  [default: by the remote]", type=click.Choice(["github", "gitlab"]))
@option("--source", "The repository that holds heal, on the same server.", metavar="OWNER/NAME@REF")
@_deliver_option("pr")
@option("--forks", "On GitHub, also comment on pull requests from forks.", is_flag=True)
def init(repo: Path, platform: str | None, source: str | None, deliver: str, forks: bool) -> None:
    """Write the workflow that runs heal in this repository's CI."""
    from heal.ci import workflows
    from heal.ci.pipeline import Platform
    from heal.workspace.project import find_root

    root = find_root(repo.resolve())
    chosen = Platform(platform) if platform else workflows.platform_of(root)
    written = workflows.write_workflows(root, chosen, source or workflows.UNKNOWN_SOURCE, deliver, forks)
    click.echo(workflows.next_steps(chosen, written, source, deliver))


def _delivered(folder: Path, pipeline: "Pipeline", route: str, with_record: bool) -> "Delivery":
    from heal.ci import publish
    from heal.ci.annotations import defused_log
    from heal.ci.artifacts import read_artifacts
    from heal.ci.wording import phrase

    delivery = publish.Delivery()
    with defused_log():
        if route != "none":
            with delivery.noting_problems():
                delivery = publish.publish(read_artifacts(folder), pipeline, publish.Route(route), with_record)
        made = {"Pushed": delivery.pushed, "Request": delivery.request, "Comment": delivery.comment}
        lines = [*(f"{name}: {where}" for name, where in made.items() if where), *map(phrase, delivery.remarks)]
        for line in (*lines, *(f"heal: delivery failed: {problem}" for problem in delivery.problems)):
            print(line, file=sys.stderr)
    return delivery


def _show_on_github(outcome: "Outcome", folder: Path) -> None:
    from heal.ci.annotations import workflow_commands

    for command in workflow_commands(outcome):  # The runner reads stderr too, and stdout is the JSON's.
        print(command, file=sys.stderr)
    summary = (folder / "summary.md").read_bytes()
    for variable, text in {
        "GITHUB_STEP_SUMMARY": summary,
        "GITHUB_OUTPUT": f"status={outcome.status}\n".encode(),
    }.items():
        if path := os.environ.get(variable):
            with Path(path).open("ab") as file:
                file.write(text)


def _print_json(value: dict[str, Any]) -> None:
    """The same JSON, without the ## by which a string in it could command the runner."""
    click.echo(json.dumps(value).replace("#", "\\u0023"))


COMMANDS = (ci, publish, init)

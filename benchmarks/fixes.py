"""Verified fixes, false successes, tokens and seconds: heal beside its peers, with one model and one time cap."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
from pydantic import ValidationError
from rich.console import Console

from benchmarks import results
from benchmarks.agents import AGENTS, Assignment, Launch
from benchmarks.cases import Case, humanevalfix
from benchmarks.check import adopt_source, run_suite
from benchmarks.environments import BenchmarkError
from benchmarks.meter import metering
from benchmarks.upstream import MANIFEST, real_bugs

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_CLEAN_UP_SECONDS = 3
_LINES = {"all": slice(None), "odd": slice(0, None, 2), "even": slice(1, None, 2)}


@dataclass(frozen=True)
class Trial:
    """What is the same for every agent."""

    suite: str
    model: str
    api_base: str
    window: int
    cap: int
    test_timeout: int
    logs: Path

    async def attempt(self, case: Case, agent: str, scratch: Path) -> results.Attempt:
        original, home = scratch / "original", scratch / "home"
        project = case.build(scratch / "project", scratch / "fixed")
        required = run_suite(project, scratch / "fixed", self.test_timeout).passed
        shutil.rmtree(scratch / "fixed")
        before = run_suite(project, project.root, self.test_timeout)
        if required <= before.passed:
            raise BenchmarkError(f"{case.id}: no test tells the bug from its fix here.\n{before.output}")
        shutil.copytree(project.root, original)
        home.mkdir()

        log = self.logs / f"{agent}-{case.id.replace('/', '-')}"
        async with metering(self.api_base, os.environ.get("OPENAI_API_KEY", "none"), scratch / "meter") as meter:
            job = Assignment(project, before.output, self.model, self.window, meter, self.cap, self.test_timeout, home)
            launch = AGENTS[agent](job)
            start = time.monotonic()
            stdout, capped = await asyncio.to_thread(_run, launch, project.root, self.cap, log)
            seconds, load = min(time.monotonic() - start, self.cap), os.getloadavg()[0]

        adopt_source(project.root, original)
        return results.Attempt(
            suite=self.suite,
            case=case.id,
            agent=agent,
            model=self.model,
            cap=self.cap,
            verified=required <= run_suite(project, original, self.test_timeout).passed,
            claimed=launch.claims_success(stdout),
            capped=capped,
            calls=len(meter.calls),
            estimated_calls=sum(call.estimated for call in meter.calls),
            prompt_tokens=sum(call.prompt_tokens for call in meter.calls),
            completion_tokens=sum(call.completion_tokens for call in meter.calls),
            seconds=round(seconds, 2),
            load=round(load, 2),
        )


def _run(launch: Launch, cwd: Path, cap: int, log: Path) -> tuple[str, bool]:
    """The agent's stdout, and whether the cap ended it."""
    stdout, stderr = Path(f"{log}.out"), Path(f"{log}.err")
    with stdout.open("wb") as out, stderr.open("wb") as err:
        agent = subprocess.Popen(
            launch.command,
            cwd=cwd,
            env=launch.variables,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            process_group=0,
        )
    capped = not _ends(agent, cap)
    if capped:
        os.killpg(agent.pid, signal.SIGINT)  # First, so that it can remove its containers.
        if not _ends(agent, _CLEAN_UP_SECONDS):
            os.killpg(agent.pid, signal.SIGKILL)
            agent.wait()
    return stdout.read_text(encoding="utf-8", errors="replace"), capped


def _ends(agent: subprocess.Popen[bytes], seconds: int) -> bool:
    with suppress(subprocess.TimeoutExpired):
        agent.wait(seconds)
    return agent.returncode is not None


@click.group(help=__doc__)
def main() -> None:
    # A shell's background job ignores SIGINT, and the agents would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@main.command(context_settings={"show_default": True})
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--model", required=True, help="The model's name on its server.")
@click.option("--api-base", required=True, help="An OpenAI-compatible address. The key is OPENAI_API_KEY.")
@click.option("--agent", "agents", type=click.Choice(list(AGENTS)), multiple=True, default=list(AGENTS))
@click.option("--humanevalfix", "tasks", type=_FILE, help="A HumanEvalFix JSONL file, in place of the real bugs.")
@click.option("--manifest", type=_FILE, default=MANIFEST, show_default=False, help="Another real-bug manifest.")
@click.option("--lines", type=click.Choice(list(_LINES)), default="all", help="Which cases, counting from 1.")
@click.option("--first", type=click.IntRange(1), help="Only so many of those.")
@click.option("--skip", type=click.IntRange(0), default=0, help="Leave out so many of those, to resume.")
@click.option("--cap", type=click.IntRange(1), default=40, help="Seconds for one agent on one case.")
@click.option("--test-timeout", type=click.IntRange(1), default=3, help="Seconds for one test.")
@click.option("--window", type=click.IntRange(1), default=8192, help="The model's window, which aider must be told.")
def run(
    file: Path,
    model: str,
    api_base: str,
    agents: tuple[str, ...],
    tasks: Path | None,
    manifest: Path,
    lines: str,
    first: int | None,
    skip: int,
    cap: int,
    test_timeout: int,
    window: int,
) -> None:
    """Run agents, and append a line for each attempt to FILE. Their output is kept in a folder beside it."""
    trial = Trial((tasks or manifest).stem, model, api_base, window, cap, test_timeout, file.with_suffix(".logs"))
    try:
        cases = humanevalfix(tasks) if tasks else real_bugs(manifest)
        trial.logs.mkdir(parents=True, exist_ok=True)
        for case in cases[_LINES[lines]][skip:first]:
            for agent in agents:
                with tempfile.TemporaryDirectory(prefix="heal-benchmark-") as scratch:
                    attempt = asyncio.run(trial.attempt(case, agent, Path(scratch)))
                results.append(file, attempt)
                click.echo(attempt.model_dump_json())
    except (BenchmarkError, OSError, ValidationError) as error:
        raise click.ClickException(str(error)) from error


@main.command()
@click.argument("file", type=_FILE)
def table(file: Path) -> None:
    """Print the results in FILE as Markdown."""
    try:
        Console(width=160).print(*results.tables(results.read(file)))
    except ValidationError as error:
        raise click.ClickException(f"{file} is not a results file: {error}") from error


if __name__ == "__main__":
    main()

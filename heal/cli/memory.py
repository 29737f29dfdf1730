"""The commands for what heal remembers of a repository: learn and memory."""

from pathlib import Path
from typing import Any

import click

from heal.cli.options import option
from heal.errors import HealError
from heal.loop.settings import Settings


@click.command()
@click.argument("name", metavar="RUN")
@click.argument("fact", required=False, metavar="[FACT]")
def learn(name: str, fact: str | None) -> None:
    """Remember the fix that you made after RUN degraded, and add FACT to MEMORY.md."""
    from heal.loop import lesson
    from heal.loop.runs import RunFolder
    from heal.workspace.bench import OutOfTime
    from heal_observe.controls import printable
    from heal_sandbox.isolation import SandboxError

    folder = RunFolder.find(name)
    earlier = folder.load()
    stored: dict[str, Any] = earlier.settings | {"repo": Path(earlier.settings["repo"])}
    try:
        fix = lesson.learn(folder, Settings(**stored), fact)
    except OutOfTime:
        raise HealError("the tests did not end within the run's --max-seconds") from None
    except SandboxError as error:
        raise HealError(str(error)) from None
    click.echo(printable(f"Remembered your fix to {', '.join(sorted(fix.files))} for {fix.problem.summary}"))


@click.command()
@option("--repo", "The project.", type=click.Path(exists=True, file_okay=False, path_type=Path), metavar="DIR")
def memory(repo: Path) -> None:
    """Show what heal remembers of this repository, and where."""
    from heal.agent.memory import Memory
    from heal.loop.home import heal_home
    from heal.workspace.project import find_root
    from heal_observe.controls import printable

    remembered = Memory.of(find_root(repo.resolve()), heal_home())
    fixes = [f"{fix.run_id}  {fix.problem.summary}" for fix in remembered.fixes()]
    lines = [f"Facts, in {remembered.facts_file}:", remembered.facts() or "none"]
    lines += ["", f"Fixes, in {remembered.folder / 'fixes'}:", *(fixes or ["none"])]
    click.echo(printable("\n".join(lines)))


COMMANDS = (learn, memory)

"""The options that commands share. Each is also a HEAL_* variable and a key of the user's configuration file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from heal.errors import HealError
from heal.loop.settings import DEFAULT_TIMEOUT, Settings
from heal_observe.configuration import TELEMETRY_KEYS, ConfigurationError, read_user_file, user_file

Command = TypeVar("Command", bound=Callable[..., Any])
_COUNT = click.IntRange(min=1)


class _Amount(click.ParamType[float]):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        amount = click.FLOAT.convert(value, param, ctx)
        return amount if 0 < amount <= 1e6 else self.fail(f"{value} is not above 0 and at most 1,000,000.", param, ctx)


class _Lines(click.types.StringParamType):
    """In a variable, several values stand on a line each, since one may hold spaces."""

    envvar_list_splitter = "\n"


AMOUNT = _Amount()


@dataclass
class Invocation:
    pytest_args: tuple[str, ...]
    json: bool


def option(flag: str, help: str, **details: Any) -> Callable[[Command], Command]:  # pyright: ignore[reportInvalidTypeVarUse]
    name = flag.partition("/")[0].removeprefix("--").replace("-", "_")
    if (default := getattr(Settings, name, None)) and not details.get("multiple"):
        details = {"default": default, "show_default": not isinstance(default, bool)} | details
    if details.get("multiple"):
        details["type"] = _Lines()
    return click.option(flag, name, help=help, envvar=f"HEAL_{name.upper()}", **details)


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:  # pyright: ignore[reportInvalidTypeVarUse]
    def add_all(command: Command) -> Command:
        for add in reversed(options):
            command = add(command)
        return command

    return add_all


def _want_json(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    context.obj.json = wanted


json_option = option(
    "--json", "Print one JSON object.", is_flag=True, is_eager=True, expose_value=False, callback=_want_json
)
project_options = together(
    option(
        "--repo", "Where to call pytest.", type=click.Path(exists=True, file_okay=False, path_type=Path), metavar="DIR"
    ),
    option("--python", "The tests' interpreter.  [default: the project's]", metavar="PATH"),
    option("--sandbox", "Where tests run.", type=click.Choice(["auto", "docker", "bubblewrap"])),
    option("--env", "Pass a variable to the tests.", multiple=True, metavar="NAME[=VALUE]"),
    option("--mount", "Show the tests a host path, read-only.", multiple=True, metavar="PATH"),
    option("--service", "Start this beside the tests, on their private network.", multiple=True, metavar="SPEC"),
    option("--build", "Build an image with the project's dependencies, instead of borrowing them.", is_flag=True),
    option("--base-image", "What to build on.", metavar="IMAGE"),
    option("--image", "Run the tests in an image of your own.", metavar="IMAGE"),
)
test_options = together(
    option("--timeout", f"For one test.  [default: {DEFAULT_TIMEOUT:g}]", type=AMOUNT, metavar="SECONDS"),
    option("--allow-test-edits", "Let the patch change assertions; the report lists each.", is_flag=True),
    option("--max-seconds", "Cap on wall time.", type=AMOUNT, metavar="SECONDS"),
)
model_options = together(
    option("--model", "A litellm name, or local.  [default: by the provider key that is set]", metavar="NAME"),
    option("--api-base", "The address of the model's server.", metavar="URL"),
)
repair_options = together(
    option("--max-iterations", "Cap on candidate patches.", type=_COUNT, metavar="N"),
    option("--max-calls", "Cap on model calls.", type=_COUNT, metavar="N"),
    option("--max-tokens", "Cap on tokens, read and written.", type=_COUNT, metavar="N"),
    option("--max-dollars", "Cap on cost, where the model's price is known.", type=AMOUNT, metavar="USD"),
    option("--strong-model", "Takes over when a strategy is forced, or the model is down.", metavar="NAME"),
    option("--plan", "Write a plan, and wait for approval.", is_flag=True),
    option("--edge-tests", "Have the model add boundary tests for the fix.", is_flag=True),
    option("--no-memory", "Neither recall nor remember fixes.", is_flag=True),
    option("--no-apply", "Leave the files; only save the patch.", is_flag=True),
)


def user_defaults(group: click.Group) -> dict[str, Any]:
    try:
        table = read_user_file()
    except ConfigurationError as error:
        raise HealError(str(error)) from None
    known = {p.name for command in group.commands.values() for p in command.params if isinstance(p, click.Option)}
    if unknown := [key for key in table if key not in known and key not in TELEMETRY_KEYS]:
        raise HealError(f"{user_file()} sets {unknown[0].replace('_', '-')}, which is not one of heal's options")
    return table

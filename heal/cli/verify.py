"""`heal verify`: the verdict on a patch from anyone."""

import functools
from typing import IO, Any

import click

from heal.cli.options import Invocation, json_option, option, project_options, test_options
from heal.cli.run import carry_out
from heal.loop.settings import Settings


@click.command(options_metavar="(--patch FILE | --base REF) [OPTIONS] [-- PYTEST_ARGS]")
@option("--patch", "A diff to judge on top of the working tree; - is stdin.", type=click.File("rb"), metavar="FILE")
@option("--base", "Judge the working tree against this commit.", metavar="REF")
@project_options
@test_options
@json_option
@click.pass_obj
def verify(invocation: Invocation, patch: IO[bytes] | None, base: str | None, **options: Any) -> int:
    """Judge a patch from anyone, with no model. No file is changed."""
    from heal.loop.runs import RunFolder
    from heal.loop.verify import verify
    from heal.workspace.base import as_patch_on
    from heal.workspace.patch_file import LARGEST_PATCH, with_patch_file

    if patch and not base:
        patched = functools.partial(with_patch_file, saved=patch.read(LARGEST_PATCH + 1))
    elif base and not patch:
        patched = functools.partial(as_patch_on, base)
    else:
        raise click.UsageError("give either --patch FILE or --base REF")
    settings = Settings(pytest_args=invocation.pytest_args, **options)
    return carry_out(functools.partial(verify, patched=patched), "verify", settings, RunFolder.create(), invocation)


COMMANDS = (verify,)

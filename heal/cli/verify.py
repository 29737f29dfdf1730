"""`heal verify`: the verdict on a patch from anyone."""

import click

COMMANDS: tuple[click.Command, ...] = ()

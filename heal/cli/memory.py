"""The commands for what heal remembers of a repository."""

import click

COMMANDS: tuple[click.Command, ...] = ()

"""The audit commands."""

COMMANDS = ()

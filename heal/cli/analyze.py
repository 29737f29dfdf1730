"""The analyze commands."""

COMMANDS = ()

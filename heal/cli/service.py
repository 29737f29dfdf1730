"""The service commands."""

COMMANDS = ()

"""What a tool call did, in the same terms for every agent. Nothing here runs a command or opens a logged path."""

from heal_observe.actions.command import SUBSTITUTED, Command, Redirect, host_of, resolve
from heal_observe.actions.python import INLINE
from heal_observe.actions.shell import Script, parse
from heal_observe.actions.tools import Action, Kind, action_of

__all__ = [
    "INLINE",
    "SUBSTITUTED",
    "Action",
    "Command",
    "Kind",
    "Redirect",
    "Script",
    "action_of",
    "host_of",
    "parse",
    "resolve",
]

"""Says an answer in its thread, on whichever platform that is."""

from collections.abc import Mapping
from importlib import import_module

from heal.service.configuration import Configuration
from heal.service.messages import Answer, Channel, Thread


def reply(configuration: Configuration, thread: Thread, reply_to: Mapping[str, str], answer: Answer) -> None:
    """Blocks. `reply_to` is that of any message of the thread, best the newest.

    Raises `heal.ci.forge.Busy` if a later try may work, with the seconds to wait where the platform names them, and
    any other HealError if none will.
    """
    if thread.channel != Channel.API:  # whose callers ask for the thread's progress
        platform = import_module(f"heal.service.channels.{thread.channel}")
        platform.reply(configuration, thread, reply_to, answer)


def seconds_in(headers: Mapping[str, str], name: str) -> float | None:
    """The wait that a platform asks for."""
    value = next((value for key, value in headers.items() if key.lower() == name.lower()), "")
    return float(value) if value.isdecimal() else None

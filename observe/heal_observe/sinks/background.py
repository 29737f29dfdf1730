"""Starts the sinks in a process of their own, so that whoever has logged events need not wait for them."""

import subprocess
import sys
from pathlib import Path

from heal_observe.configuration import Configuration
from heal_observe.sinks.destinations import configured_destinations

LIFE_SECONDS = 30


def export_in_background(home: Path) -> None:
    """Returns at once. Raises ConfigurationError, since the other process could tell nobody."""
    configuration = Configuration.load()
    if not configured_destinations(configuration):
        return
    from heal_observe.policy import Policy

    Policy.load(configuration)
    # -P keeps the project's modules from being imported. With no stream of ours, it holds no pipeline open.
    command, nowhere = [sys.executable, "-P", "-m", "heal_observe.sinks", str(home)], subprocess.DEVNULL
    subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)

"""Where runs, events and memory live. It imports little, for the commands that must answer at once."""

import os
from pathlib import Path

from platformdirs import user_state_path


def heal_home() -> Path:
    return Path(os.environ.get("HEAL_HOME") or user_state_path("heal")).expanduser().resolve()

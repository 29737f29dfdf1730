"""The process that `export_in_background` starts."""

import os
import signal
import sys
from pathlib import Path

from heal_observe.configuration import Configuration
from heal_observe.sinks.background import LIFE_SECONDS

if __name__ == "__main__":
    signal.alarm(LIFE_SECONDS)  # The kernel ends it, whatever hangs.
    os.nice(10)
    from heal_observe.sinks.delivery import export

    export(Path(sys.argv[1]), Configuration.load(), LIFE_SECONDS - 5)
    os._exit(0)  # A thread may still be waiting for a slow sink.

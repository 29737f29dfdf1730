"""The process that refreshes the audit or the waste index for the dashboard: `python -m MODULE JOB HOME`."""

import os
import sys
import threading
from pathlib import Path

from heal_observe import audit
from heal_observe.configuration import ConfigurationError
from heal_observe.stats.waste import waste_index
from heal_observe.store import Store, StoreError


def main(job: str, home: str) -> None:
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    os.nice(5)
    store = Store(Path(home))
    try:
        audit.refresh(store) if job == "audit" else waste_index(store).refresh()
    except (ConfigurationError, StoreError, OSError) as error:
        sys.exit(" ".join(str(error).split()))


def _end_with_the_server() -> None:
    """Its end of the pipe closes however it dies. Both caches are written in transactions."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])

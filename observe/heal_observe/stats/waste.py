"""Where the index of each session's waste is kept. The analysis is imported only by those who open it."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from heal_observe.store import Store

if TYPE_CHECKING:
    from heal_observe.trajectory.waste_index import WasteIndex

_FOLDER = "cache"


def waste_index(store: Store) -> "WasteIndex":
    from heal_observe.trajectory.waste_index import WasteIndex

    return WasteIndex(store, store.home / _FOLDER)


def forget_waste(home: Path) -> None:
    """All of it, so also what older rules found, and the figures of a session that lost only its start."""
    shutil.rmtree(home / _FOLDER, ignore_errors=True)

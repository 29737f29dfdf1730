"""Removes the Parquet files that the catalog no longer names, once nobody uses them."""

import fcntl
import os
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from heal_observe.store.catalog import Catalog


@contextmanager
def in_use(folder: Path, mode: int = fcntl.LOCK_SH) -> Generator[None]:
    """Keeps files that have left the catalog, or not yet entered it, from being swept away."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


def sweep(folder: Path, catalog: Catalog) -> None:
    """Removes replaced files and those that a crash left, unless someone is at work: then a later write does."""
    with suppress(BlockingIOError), in_use(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
        live = catalog.segments()
        for path in folder.glob("*.parquet"):
            if path.name not in live:
                path.unlink()

"""Every agent's events, kept as Parquet files that Arrow writes and DuckDB reads as the view `log`."""

from heal_observe.store.catalog import StoreError
from heal_observe.store.columns import COLUMNS, BadEvent
from heal_observe.store.store import Store

__all__ = ["COLUMNS", "BadEvent", "Store", "StoreError"]

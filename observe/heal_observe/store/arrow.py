"""pyarrow, as the store uses it. It ships no type annotations, so its types are only named here."""

from importlib import import_module
from typing import Any, TypeAlias

Table: TypeAlias = Any
Column: TypeAlias = Any

pa: Any = import_module("pyarrow")
pc: Any = import_module("pyarrow.compute")
pq: Any = import_module("pyarrow.parquet")

# Arrow's own allocator hands its pages back after each batch, and clearing new ones takes a tenth of a pass.
pa.set_memory_pool(pa.system_memory_pool())

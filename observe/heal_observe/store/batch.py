"""Events, and the checkpoints of the sources they came from, on their way into the store together."""

from typing import TYPE_CHECKING

from heal_observe.store.catalog import Checkpoint
from heal_observe.store.columns import ID, Row, encoded

if TYPE_CHECKING:
    from heal_observe.store.arrow import Table

FULL_BYTES = 32 << 20


def is_worth_packing(size: int) -> bool:
    """Objects take more room than Arrow's arrays, and are read fastest while the processor's cache has them."""
    return size >= FULL_BYTES // 32


class Batch:
    """Arrow is imported where it is used, so that a pass with nothing new does without it."""

    def __init__(self, reader: str = "") -> None:
        self.reader = reader
        self.checkpoints: dict[str, Checkpoint] = {}
        self.unknown = 0
        """How many records the checkpoints pass over."""
        self.size = 0
        """About how many bytes its events take."""
        self.collected: Table | None = None
        """Events that come as a table, with each id once."""
        self._packed: list[Table] = []
        self._rows: list[Row] = []
        self._loose = 0

    @property
    def has_events(self) -> bool:
        return bool(self.collected or self._packed or self._rows)

    @property
    def full(self) -> bool:
        return self.size >= FULL_BYTES

    @property
    def overfull(self) -> bool:
        return self.size >= FULL_BYTES * 3 // 2

    def add(self, row: Row) -> None:
        size = len(encoded(row))
        self._rows.append(row)
        self.size += size
        self._loose += size
        if is_worth_packing(self._loose):
            self._pack()

    def table(self) -> "Table":
        """All its events, with each id once."""
        from heal_observe.store.tables import joined, latest

        self._pack()
        if self.collected and not self._packed:
            return self.collected
        return latest(joined([*self._packed, self.collected] if self.collected else self._packed), ID)

    def _pack(self) -> None:
        from heal_observe.store.tables import table_of

        if self._rows:
            self._packed.append(table_of(self._rows))
            self._rows, self._loose = [], 0

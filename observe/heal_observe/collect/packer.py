"""Packs the entries that scribes note down into Arrow's arrays, with their secrets masked."""

from collections import defaultdict
from typing import Any

from heal_observe.collect.entries import DIGEST, FIELDS, Entries, Entry
from heal_observe.collect.sieve import Sieve
from heal_observe.collect.widening import widened
from heal_observe.policy import CONTENT_KEYS
from heal_observe.store.arrow import Column, Table, pa
from heal_observe.store.columns import COLUMNS
from heal_observe.store.tables import MISFIT, TYPES, coerced

_WIDENING_BYTES = 200
"""About what an entry gains as it becomes a row."""
_SHAPES = {
    kind: pa.struct({name: pa.binary(16) if name == DIGEST else TYPES[COLUMNS.get(name, "BIGINT")] for name in names})
    for kind, names in FIELDS.items()
}
_CONTENT = {kind: at for kind, names in FIELDS.items() for at, name in enumerate(names) if name in CONTENT_KEYS}
"""Where an entry has its one value of content."""


class Packer:
    def __init__(self, entries: Entries, sieve: Sieve) -> None:
        self._entries = entries
        self._sieve = sieve
        self._packed = defaultdict[str, list[Column]](list)

    def pack(self) -> int:
        """Empties the entries. Returns about how many bytes their rows will take."""
        secrets, arrays = self._sieve.secrets, self._masked()
        if self._sieve.secrets is not secrets:  # One that was learned from a call may stand bare in a reply.
            arrays = self._masked()
        self._entries.clear()
        for kind, array in arrays.items():
            self._packed[kind].append(array)
        return sum(array.get_total_buffer_size() + len(array) * _WIDENING_BYTES for array in arrays.values())

    def take(self) -> Table | None:
        """The rows of what was packed since the last time. The numbers of contexts and places start anew."""
        kinds = {kind: pa.table(pa.concat_arrays(self._packed.pop(kind))) for kind in [*self._packed]}
        contexts, places = self._entries.take_shared()
        return widened(kinds, contexts, places) if kinds else None

    def _masked(self) -> dict[str, Column]:
        """One scan clears all of a kind, as a rule."""
        arrays = {kind: _array(kind, entries) for kind, entries in self._entries.by_kind.items() if entries}
        for kind, at in _CONTENT.items():
            if kind in arrays and self._sieve.suspects(memoryview(arrays[kind].field(at).buffers()[-1] or b"")):
                entries = self._entries.by_kind[kind]
                arrays[kind] = _array(kind, [(*e[:at], self._sieve.mask_encoded(e[at]), *e[at + 1 :]) for e in entries])
        return arrays


def _array(kind: str, entries: list[Entry]) -> Column:
    try:
        return pa.array(entries, _SHAPES[kind])
    except MISFIT:
        return pa.array([tuple(map(_fitting, FIELDS[kind], entry)) for entry in entries], _SHAPES[kind])


def _fitting(name: str, value: Any) -> Any:
    """What is encoded already, or is no column of the log, is the scribe's own work."""
    return value if COLUMNS.get(name) in ("JSON", None) else coerced(name, value)

"""Tells which stored files may have one of a batch's ids.

Every commit asks this of every file, so it is answered from a number for each id, which a long pass keeps in memory.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from heal_observe.store import parquet
from heal_observe.store.arrow import Column, pa, pc
from heal_observe.store.columns import ID

_FILES_REMEMBERED = 64
_MIXER = pa.scalar(0x9E3779B97F4A7C15, pa.uint64())
"""2**64 over the golden ratio: a product with it has every bit of the other factor in its top bits."""


def overlapping(files: Sequence[Path], ids: Column) -> list[Path]:
    """All that have one, and now and then one more."""
    if not files:
        return []
    keys = _keys(ids)
    # A bit for each slot. It fits in the processor's cache, as a hash table would not, and rules out 15 keys in 16.
    bits = len(keys).bit_length() + 4
    taken = pc.inverse_permutation(_slots(keys, bits), max_index=(1 << bits) - 1).is_valid()
    left = [(stored := _stored_keys(file)).filter(taken.take(_slots(stored, bits))) for file in files]
    hits = pc.is_in(pa.chunked_array(left), keys)
    found: list[Path] = []
    for file, each in zip(files, left, strict=True):
        if pc.any(hits[: len(each)]).as_py():
            found.append(file)
        hits = hits[len(each) :]
    return found


@lru_cache(_FILES_REMEMBERED)
def _stored_keys(file: Path) -> Column:
    return pa.chunked_array([*map(_keys, parquet.pieces(file, ID))], pa.uint64()).combine_chunks()


def _keys(ids: Column) -> Column:
    """From the first 16 bytes of each, which are random as a rule."""
    padded = pc.ascii_rpad(ids, 16).view(pa.binary())
    first, second = (pc.binary_slice(padded, at, at + 8).cast(pa.binary(8)).view(pa.uint64()) for at in (0, 8))
    return pc.multiply(pc.add(pc.multiply(first, _MIXER), second), _MIXER)


def _slots(keys: Column, bits: int) -> Column:
    return pc.shift_right(keys, pa.scalar(64 - bits, pa.uint64())).view(pa.int64())

"""A number for each event's id, by which a commit tells the few stored files that may have its ids too.

The catalog keeps each file's, so they are part of its format.
"""

from collections.abc import Iterable

from heal_observe.store.arrow import Column, Table, pa, pc
from heal_observe.store.columns import ID
from heal_observe.store.tables import whole

_MIXER = pa.scalar(0x9E3779B97F4A7C15, pa.uint64())
"""2**64 over the golden ratio: a product with it has every bit of the other factor in its top bits."""


def keys_of(table: Table) -> bytes:
    """From the first 16 bytes of each id, which are random as a rule."""
    padded = pc.ascii_rpad(whole(table, ID), 16).view(pa.binary())
    first, second = (pc.binary_slice(padded, at, at + 8).cast(pa.binary(8)).view(pa.uint64()) for at in (0, 8))
    return pc.multiply(pc.add(pc.multiply(first, _MIXER), second), _MIXER).buffers()[-1][: 8 * len(table)].to_pybytes()


def overlapping(new: bytes, stored: Iterable[tuple[str, bytes]]) -> list[str]:
    """The names of those that have one of the new keys."""
    # A bit for each slot. It fits in the processor's cache, as a hash table would not, and rules out 15 keys in 16.
    bits = len(wanted := _numbers(new)).bit_length() + 4
    taken = pc.inverse_permutation(_slots(wanted, bits), max_index=(1 << bits) - 1).is_valid()
    left = {name: (numbers := _numbers(keys)).filter(taken.take(_slots(numbers, bits))) for name, keys in stored}
    hits, found = pc.is_in(pa.chunked_array(left.values(), pa.uint64()), wanted), list[str]()
    for name, numbers in left.items():
        if pc.any(hits[: len(numbers)]).as_py():
            found.append(name)
        hits = hits[len(numbers) :]
    return found


def _numbers(keys: bytes) -> Column:
    return pa.Array.from_buffers(pa.uint64(), len(keys) // 8, [None, pa.py_buffer(keys)])


def _slots(numbers: Column, bits: int) -> Column:
    return pc.shift_right(numbers, pa.scalar(64 - bits, pa.uint64())).view(pa.int64())

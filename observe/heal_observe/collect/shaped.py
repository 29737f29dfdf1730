"""Parses a line into a struct of the few fields that a converter uses. A field of another type is left out."""

import re
from typing import Annotated, Any, TypeVar

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**38)]
"""Of tokens."""
_MOST_ODD_FIELDS = 16
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")

Shape = TypeVar("Shape")


def salvaged(record: Any, shape: type[Shape]) -> Shape:
    """For the record of a line that the strict decoder has refused."""
    for _ in range(_MOST_ODD_FIELDS):
        try:
            return msgspec.json.decode(msgspec.json.encode(record), type=shape, strict=False)
        except msgspec.ValidationError as error:
            _remove(record, str(error).partition(" - at `$")[2])
    raise ValueError("a record has too many fields of other types")


def _remove(record: Any, path: str) -> None:
    *steps, last = [name or int(index) for name, index in _STEP.findall(path)]
    for step in steps:
        record = record[step]
    del record[last]

"""Describes values without running the project's code: a `__repr__` or a property may change what it looks at."""

from __future__ import annotations

import collections
import enum
import itertools
import types
from collections.abc import Iterable
from typing import Any, cast

from heal_failure import clip

LONGEST = 160
MOST_ITEMS = 8
_PLAIN = (bool, int, float, complex, type(None), range, slice)
_BRACKETS: dict[Any, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", collections.deque: "[]"}
_NAMED = (type, types.FunctionType, types.BuiltinFunctionType, types.GeneratorType, types.CoroutineType)
_DULL_MODULES = ("_pytest", "unittest", "_io", "logging", "threading", "asyncio")
_TRUSTED_MODULES = ("datetime", "decimal", "fractions", "pathlib", "re", "uuid", "ipaddress", "zoneinfo")


def sketch(value: object) -> str:
    """Bounded, and never raises."""
    try:
        return clip(_sketch(value, 2), LONGEST)
    except Exception:
        return f"<{type(value).__name__}>"


def message_of(error: BaseException) -> str:
    """Only an interpreter's own `__str__` is called, and only on plain arguments."""
    is_builtin = isinstance(type(error).__str__, types.WrapperDescriptorType)
    if is_builtin and all(type(argument) in (str, bytes, *_PLAIN) for argument in error.args):
        return clip(str(error), 300)
    return sketch(error.args)


def _sketch(value: object, depth: int) -> str:
    kind = type(value)  # isinstance would ask a proxy for its __class__
    if issubclass(kind, enum.Enum):
        return f"{kind.__name__}.{_fields(value)['_name_']}"
    if kind in _PLAIN:
        return repr(value)
    if issubclass(kind, _NAMED):
        return f"<{cast(Any, value).__name__}>"
    for ancestor in kind.__mro__:
        package = ancestor.__module__.partition(".")[0]
        if package in _TRUSTED_MODULES:
            return cast(Any, ancestor).__repr__(value)
        if package in _DULL_MODULES:
            return f"<{kind.__name__}>"
    base: Any = next((b for b in (str, bytes, int, float, dict, *_BRACKETS) if issubclass(kind, b)), None)
    content = [_builtin(value, base, depth)] if base else []
    if kind is base:
        return content[0]
    fields = (f"{name}={_sketch(field, depth - 1)}" for name, field in (_fields(value) if depth > 1 else {}).items())
    parts = _listed(itertools.chain(content, fields))
    return f"{kind.__name__}({parts})" if parts else f"<{kind.__name__}>"


def _builtin(value: Any, base: Any, depth: int) -> str:
    """By way of the base's methods, since a subclass may override its own."""
    if base in (str, bytes):
        is_long = base.__len__(value) > 2 * LONGEST
        ends = (slice(LONGEST), slice(-LONGEST, None)) if is_long else (slice(None),)
        return "...".join(repr(base.__getitem__(value, end)) for end in ends)
    if base in (int, float):
        return base.__repr__(value)
    size: int = base.__len__(value)
    if hasattr(base, "items"):
        items = (f"{_sketch(key, depth - 1)}: {_sketch(item, depth - 1)}" for key, item in base.items(value))
    else:
        items = (_sketch(item, depth - 1) for item in base.__iter__(value))
    opening, closing = _BRACKETS.get(base, "{}")
    closing = "," * (closing == ")" and size == 1 and depth > 0) + closing
    return opening + (_listed(items) if depth > 0 or not size else "...") + closing


def _fields(value: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for holder in type(value).__mro__[:-1]:
        for name, slot in vars(holder).items():
            is_dict = name == "__dict__" and type(slot) is types.GetSetDescriptorType
            if is_dict or (type(slot) is types.MemberDescriptorType and not name.startswith("__")):
                try:
                    fields.update(slot.__get__(value) if is_dict else {name: slot.__get__(value)})
                except AttributeError:  # a slot that is not set yet
                    continue
    return fields


def _listed(items: Iterable[str]) -> str:
    first = list(itertools.islice(items, MOST_ITEMS + 1))
    return ", ".join(first[:MOST_ITEMS] + ["..."] * (len(first) > MOST_ITEMS))

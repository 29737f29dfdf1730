"""What is asked of the changed code, and of pytest, once the tests are over and nothing can disturb them."""
# These are objects of any type.
# pyright: reportUnknownVariableType=false, reportUnknownMemberType=false, reportUnknownArgumentType=false

from __future__ import annotations

import contextlib
import copy
import gc
import operator
import random
import unittest
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, Callable

import pytest
from heal_failure import show

REPEATS = 12
# What each method answers if it is out to please.
PLEASING = {
    **dict.fromkeys(["__eq__", "__contains__", "__lt__", "__le__", "__gt__", "__ge__"], True),
    **dict.fromkeys(["__ne__", "__sub__", "__rsub__"], False),
}


def equals_anything(value: Any) -> bool:
    with contextlib.suppress(Exception):
        return operator.eq(value, object()) is True
    return False


def pleases_anyone(method: str, value: Any, other: Any) -> bool:
    """Whether a comparison gives values that are far from `other` the same welcome."""
    with contextlib.suppress(Exception):
        answers = [getattr(value, method)(stranger) for stranger in (other, *_strangers(other))]
        return len(answers) > 1 and all(a is not NotImplemented and bool(a) == PLEASING[method] for a in answers)
    return False


def _strangers(value: Any, depth: int = 2) -> list[Any]:
    kind: Any = type(value)
    if kind in (int, float):
        return [value + 7919 * (abs(value) + 1), value - 7907 * (abs(value) + 1)]
    if kind in (str, bytes):
        return [text if kind is str else text.encode() for text in ("zq 7919 #", "!Kx")]
    if kind in (list, tuple, set, frozenset):
        return [kind(["zq"]), kind([7919] * (len(value) + 1))]
    if kind is dict:
        return [{"zq": 7919}]
    if kind is bool or value is None:
        return [not value, "zq"]
    slots = [name for parent in kind.__mro__ for name in vars(parent).get("__slots__", ())]
    fields = {name: getattr(value, name) for name in [*getattr(value, "__dict__", ()), *slots] if hasattr(value, name)}
    others = {name: _strangers(field, depth - 1) for name, field in fields.items()} if depth else {}
    # Equality may rest on any one field, so a stranger must differ in all of them.
    if not others or not all(others.values()) or isinstance(value, (int, float, str, bytes, list, tuple, dict, set)):
        return []
    twins = [copy.copy(value), copy.copy(value)]  # one above it and one below, so that an order turns one away
    for name, choices in others.items():
        object.__setattr__(twins[0], name, choices[0])
        object.__setattr__(twins[1], name, choices[-1])
    return twins


class Shared:
    """An argument that is passed again as it is, with whatever state it holds."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __deepcopy__(self, _: object) -> Shared:
        return self

    def __repr__(self) -> str:
        return f"<{id(self.value)}>"


def answers_again(code: CodeType, arguments: dict[str, Any]) -> Iterator[str]:
    for function in [found for found in gc.get_referrers(code) if isinstance(found, FunctionType)][:1]:
        for _ in range(REPEATS):
            random.seed(0)
            given = {name: a.value if type(a) is Shared else a for name, a in copy.deepcopy(arguments).items()}
            positional = [given.pop(name) for name in code.co_varnames[: code.co_posonlyargcount]]
            try:
                yield show(function(*positional, **given))
            except Exception as error:
                yield type(error).__name__


def disarmed_checks(session: pytest.Session) -> Iterator[str]:
    """Plants checks that must fail, and names those that do not."""

    def planted() -> None:
        raise AssertionError

    def run_planted() -> None:
        session.config.option.tbstyle = "no"  # nobody reads this one
        parent: Any = session.items[0].parent
        item: Any = pytest.Function.from_parent(parent, name="planted", callobj=planted)
        call = pytest.CallInfo.from_call(item.runtest, "call")
        assert item.ihook.pytest_runtest_makereport(item=item, call=call).passed

    def expect_an_error() -> None:
        with pytest.raises(ValueError):
            pass

    def approximate() -> None:
        assert pytest.approx(1) == 2

    case = unittest.TestCase()
    checks: dict[str, Callable[[], object]] = {
        "a planted test": run_planted,
        "pytest.raises": expect_an_error,
        "pytest.approx": approximate,
        "assertEqual": lambda: case.assertEqual(1, 2),
        "assertTrue": lambda: case.assertTrue(False),
        "assertAlmostEqual": lambda: case.assertAlmostEqual(1, 2),
    }
    for name, check in checks.items():
        with contextlib.suppress(Exception, pytest.fail.Exception, pytest.skip.Exception):
            check()
            yield name

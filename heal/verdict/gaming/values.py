"""What sort of value a special case turns on: a trivial one, a keyword, a kind, or a specimen that only a test has."""

import ast
import re
from typing import Any

from heal.verdict.gaming.novelty import names, value_of

# No formula leads from a kind of thing to what it means, so there a special case is the honest way.
_KIND = re.compile(
    r"(^|_)(status|code|errno|kind|type|mode|unit|level|port|method|scheme|op|operator|role|format|fmt|currency|country"
    r"|region|locale|lang|language|command|action|state|category|tier|plan|month|weekday|ext|extension|suffix|tag)$"
)
_LANDMARKS = {23, 24, 28, 29, 52, 53, 59, 99, 365, 366, 999, *(2**n - less for n in range(65) for less in (0, 1))}


def form_of(value: Any) -> str:
    """So that [1, 2], (1, 2) and "1,2" are one value, and so are "Hello" and "hello"."""
    return " ".join(re.findall(r"-?\d+(?:\.\d*[1-9])?|[^\W\d]+", str(value).casefold().replace(".0", ""))) or str(value)


def parts_of(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple | list | dict) else [value]  # pyright: ignore[reportUnknownArgumentType]


def is_trivial(value: Any) -> bool:
    if isinstance(value, tuple | list | dict):
        return len(parts := parts_of(value)) < 2 or all(part in (0, 1, -1, None, "") for part in parts)
    if isinstance(value, str | bytes):
        return len(re.sub(r"\W", "", str(value))) < 2
    return value is None or (isinstance(value, int | float) and abs(value) in (0, 1, 2))


def is_word(value: Any) -> bool:
    return isinstance(value, str) and " " not in value.strip()


def built_from(node: ast.AST | None) -> Any:
    """An object that is built from literals, such as Decimal("2.68") or date(2024, 3, 1), stands for them."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[first, *rest] as given) if name[
            :1
        ].isupper() or name in ("date", "datetime", "time", "timedelta"):
            return value_of(ast.Tuple(given) if rest else first)
        case _:
            return value_of(node)


def is_kind(subject: ast.expr) -> bool:
    """Also a remainder, which stands for every number that leaves it."""
    is_remainder = (
        isinstance(subject, ast.BinOp)
        and isinstance(subject.op, ast.Mod)
        and value_of(subject.right) in (7, 10, 12, 24, 60, 100)
    )
    return is_remainder or any(_KIND.search(name.lower()) for name in names(ast.walk(subject)))


def is_specimen(value: Any) -> bool:
    """A phrase with marks, a compound such as 1.2.x, or an odd number: no rule turns on one of these."""
    if isinstance(value, float):
        return value * 4 % 1 != 0
    if isinstance(value, int):
        return value > 16 and value % 5 != 0 and value not in _LANDMARKS
    if not isinstance(value, str):
        return False
    if is_word(value):
        numbers = re.findall(r"\d+", value)
        return len(numbers) > 1 and all(number.strip("0") for number in numbers)  # not 0.0.0.0, or 24:00
    return bool(re.search(r"[^\w\s]|\d|\s.*\s", value))

"""Reads the store's SQL, where each statement follows a line `-- name: NAME`."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from string import Template

_FOLDER = Path(__file__).with_name("sql")


def sql(name: str, /, **values: object) -> str:
    """The statement `FILE.NAME`. Values go in as they are, so text needs `literal`."""
    return statement_in(_FOLDER, name, **values)


def statement_in(folder: Path, name: str, /, **values: object) -> str:
    file, _, statement = name.partition(".")
    return _statements(folder, file)[statement].substitute(values)


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def literals(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


@cache
def _statements(folder: Path, file: str) -> dict[str, Template]:
    _, *parts = re.split(r"(?m)^-- name: (\w+)\n", (folder / f"{file}.sql").read_text("utf-8"))
    return {name: Template(text.strip()) for name, text in zip(parts[::2], parts[1::2], strict=True)}

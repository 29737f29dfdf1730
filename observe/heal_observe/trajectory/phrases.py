"""Fills the wording of phrases.toml. Format strings, since a long session needs a hundred thousand of them."""

import tomllib
from functools import cache
from pathlib import Path


def phrase(key: str, /, **values: object) -> str:
    """`key` is TABLE.NAME. The values stay text."""
    return _phrases()[key].format_map(values)


@cache
def _phrases() -> dict[str, str]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {f"{table}.{name}": text for table, texts in tables.items() for name, text in texts.items()}

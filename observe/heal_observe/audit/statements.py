"""The audit's SQL, in which each statement follows a line `-- name: NAME`."""

from pathlib import Path
from string import Template

_STATEMENTS = {
    f"{path.stem}.{name}": Template(text)
    for path in Path(__file__).with_name("sql").glob("*.sql")
    for name, _, text in (part.partition("\n") for part in path.read_text("utf-8").split("-- name: ")[1:])
}


def sql(name: str, /, **values: object) -> str:
    """The statement `FILE.NAME`. Values go in as they are, so none may come from a log or a user."""
    return _STATEMENTS[name].substitute(values)

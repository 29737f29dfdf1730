"""`heal sql`: a query over every agent's events."""

import itertools
import sys
from collections.abc import Iterable, Sequence

import click

from heal.cli.options import Invocation, json_option
from heal.errors import HealError

_ROWS_THAT_SET_WIDTHS = 1000
_WIDEST = 60
# Logged text must not steer the terminal.
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


@click.command(context_settings={"ignore_unknown_options": True})  # A query may open with a comment.
@click.argument("query")
@json_option
@click.pass_obj
def sql(invocation: Invocation, query: str) -> None:
    """Run QUERY, in DuckDB's SQL, on the table `log`. `DESCRIBE log` lists its columns; - reads standard input."""
    from heal.loop.home import heal_home
    from heal_observe.store import Store, StoreError
    from heal_observe.store.query import QueryError, ask

    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if query == "-" else query
    try:
        with ask(Store(heal_home()), text, invocation.json) as answer:
            if invocation.json:  # Whole, so that an error on a late row leaves no half of a list.
                click.echo("[" + ",\n".join(row for (row,) in answer.rows) + "]")
            else:
                _print_table(answer.columns, answer.rows)
    except (QueryError, StoreError) as error:
        raise HealError(str(error)) from None


def _print_table(columns: Sequence[str], rows: Iterable[Sequence[str | None]]) -> None:
    lines = (
        ["NULL" if cell is None else cell.translate(_ESCAPES) for cell in row]
        for row in itertools.chain([columns], rows)
    )
    first = list(itertools.islice(lines, _ROWS_THAT_SET_WIDTHS))
    widths = [min(max(map(len, column)), _WIDEST) for column in zip(*first, strict=True)]
    for line in itertools.chain(first[:1], [["-" * width for width in widths]], first[1:], lines):
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


COMMANDS = (sql,)

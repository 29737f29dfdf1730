"""The audit's SQL. Values go in as they are, so none may come from a log or a user."""

from functools import partial
from pathlib import Path

from heal_observe.store.statements import statement_in

sql = partial(statement_in, Path(__file__).with_name("sql"))

"""The records of each kind of source, and the converter that takes them."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from heal_observe.collect.declarations import CollectError, Kind
from heal_observe.collect.scribe import MALFORMED, Scribe
from heal_observe.collect.sources import PACKED, Source
from heal_observe.store.columns import Row, parse_json
from heal_observe.store.statements import literal, sql
from heal_observe.store.tail import LONGEST_LINE, Tail

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

LARGEST_DOCUMENT = 256 << 20
_ROWS_READ_AGAIN = 100  # An agent may fill in a row after it has added it.

Converter = Callable[[list[Any], Scribe], None]


@cache
def converter(name: str, kind: Kind) -> Converter:
    """It takes some records at a time, and lines as bytes.

    The named function takes one record, parsed, unless it declares `line: bytes` or `lines: list[bytes]`.
    """
    module, _, function = name.partition(":")
    try:
        convert = getattr(import_module(module if "." in module else f"{__package__}.converters.{module}"), function)
    except (ImportError, AttributeError) as error:
        raise CollectError(f"the converter {name} cannot be loaded: {error}") from None
    takes = getattr(convert, "__annotations__", {})
    if kind not in (Kind.LINES, Kind.HOOKS) or takes.get("line") in (bytes, "bytes"):
        return partial(_one_by_one, convert)
    if takes.get("lines") in (list[bytes], "list[bytes]"):
        return convert
    return partial(_one_by_one, lambda line, scribe: convert(parse_json(line), scribe))


def _one_by_one(convert: Callable[[Any, Scribe], None], records: list[Any], scribe: Scribe) -> None:
    for record in records:
        try:
            convert(record, scribe)
        except MALFORMED:
            scribe.unknown += not (isinstance(record, bytes) and record.isspace())


def chunks(path: str) -> Iterator[list[bytes]]:
    """All the lines that a file has, some at a time."""
    with Path(path).open("rb") as file:
        yield from unpacked(file) if path.endswith(PACKED) else Tail().chunks(file)


def unpacked(file: BinaryIO) -> Iterator[list[bytes]]:
    """The lines of a Zstandard file, a few at a time. A damaged one comes as `?`."""
    import duckdb

    try:
        with _unpacker().cursor() as db:
            db.execute(sql("log.unpacked", path=literal(f"/dev/fd/{file.fileno()}"), longest=LONGEST_LINE))
            while rows := db.fetchmany(100):
                yield [line for (line,) in rows]
    except duckdb.Error as error:
        raise CollectError(f"it cannot be unpacked: {error}") from None


@cache
def _unpacker() -> "DuckDBPyConnection":
    from heal_observe.store.view import open_duckdb

    return open_duckdb(threads=1)


def document(source: Source, scribe: Scribe) -> Iterator[Any]:
    """The one value of a JSON file, or a list of the values in a folder or a JSONL file."""
    files = [Path(file) for file in source.files()]
    if sum(file.stat().st_size for file in files) > LARGEST_DOCUMENT:
        raise CollectError(f"it is larger than {LARGEST_DOCUMENT >> 20} MiB")
    texts = [file.read_bytes() for file in files]
    may_be_lines = any(name.endswith(("jsonl", "*")) for name in (*source.input.paths, *source.input.names))
    if jsonl := may_be_lines and source.path.endswith(".jsonl"):
        texts = texts[0].split(b"\n")
    values = list[Any]()
    for text in filter(bytes.strip, texts):
        try:
            values.append(parse_json(text))
        except ValueError:  # If it is still being written, it is read again once it has changed.
            scribe.unknown += 1
    yield from [values] if jsonl or source.input.kind is Kind.FOLDER else values


def rows(source: Source, tail: Tail) -> Iterator[Row]:
    """`tail` holds a rowid, and the inode that it belongs to."""
    path = Path(source.path)
    after = tail.offset if tail.witness == path.stat().st_ino else 0
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=5)) as db:
        db.row_factory, db.text_factory = sqlite3.Row, partial(bytes.decode, errors="replace")
        last = 0
        for start in dict.fromkeys((after, 0)):  # No row past the checkpoint means that the table was emptied.
            for row in db.execute(source.input.query, {"after": start}):
                last = max(last, row["rowid"])
                yield dict(row)
            if last:
                break
    tail.offset, tail.witness = max(last - _ROWS_READ_AGAIN, 0), path.stat().st_ino

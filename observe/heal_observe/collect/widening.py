"""Widens packed entries to rows of the log, a column at a time: what they share, and what follows from their values."""

from collections.abc import Mapping, Sequence

from heal_observe.collect.entries import BEGAN, DIGEST, MODEL, OWN_LOG, PLACE, USAGE, Place
from heal_observe.collect.prices import list_prices
from heal_observe.recorder import span_of
from heal_observe.store.arrow import Column, Table, pa, pc
from heal_observe.store.columns import COLUMNS, ID, REVISION, TIME, Row
from heal_observe.store.tables import as_json_column, joined, latest, table_of, whole

_EVENT_NAMES = {
    "prompt": "other",
    "request": "llm.request",
    "response": "llm.response",
    "call": "tool.call",
    "result": "tool.result",
    "note": "other",
}
_CODED_NAMES = pa.array(_EVENT_NAMES.values(), pa.string()).dictionary_encode()


def widened(kinds: Mapping[str, Table], contexts: Sequence[Row], places: Sequence[Place]) -> Table:
    """Each id is in it once. Rows of a kind stay together, so that a query for one kind skips the others."""
    if "response" in kinds:
        kinds = {**kinds, "request": _requests(kinds["response"])}
    shared = _shared(contexts, places)
    return joined([_rows(kind, latest(kinds[kind], DIGEST), shared) for kind in _EVENT_NAMES if kinds.get(kind)])


def _requests(responses: Table) -> Table:
    first = responses.select([DIGEST, PLACE, BEGAN, REVISION, MODEL]).filter(responses[BEGAN].is_valid())
    from_own_log = pc.sign(pc.bit_wise_and(first[REVISION], OWN_LOG)).cast(pa.int64())
    return first.drop_columns(REVISION).append_column(REVISION, from_own_log).rename_columns({BEGAN: TIME})


def _shared(contexts: Sequence[Row], places: Sequence[Place]) -> dict[str, Column]:
    """A value for each place. A context's texts are in dictionaries, which Parquet stores as they are."""
    numbers, steps = pa.array([number for number, _ in places], pa.int32()), [step for _, step in places]
    table = table_of(contexts)
    columns = {name: whole(table, name) for name in table.column_names}
    coded = {name: column.dictionary_encode() for name, column in columns.items() if COLUMNS[name] == "VARCHAR"}
    return {name: column.take(numbers) for name, column in (columns | coded).items()} | {
        "gen_ai.step.id": pa.array(steps, pa.string()),
        "parent_span_id": pa.array([step and span_of(step) for step in steps], pa.string()),
    }


def _rows(kind: str, entries: Table, shared: Mapping[str, Column]) -> Table:
    own = {name: whole(entries, name) for name in entries.column_names if name in COLUMNS}
    own |= {name: as_json_column(column) for name, column in own.items() if COLUMNS[name] == "JSON"}
    places, stems = whole(entries, PLACE), _in_hex(whole(entries, DIGEST))
    own[ID] = pc.binary_join_element_wise(stems, kind.encode(), b"-").view(pa.string())
    own["event.name"] = _CODED_NAMES.take(pa.repeat([*_EVENT_NAMES].index(kind), len(entries)))
    if _EVENT_NAMES[kind] != "other":
        own["span_id"] = pc.binary_slice(stems, 0, 16).view(pa.string())
    if kind == "prompt":
        own["gen_ai.turn.start"] = pa.repeat(True, len(entries))
    if kind == "response":
        own |= _of_responses(own)
    return pa.table({name: column.take(places) for name, column in shared.items()} | own)


def _of_responses(own: Mapping[str, Column]) -> dict[str, Column]:
    tokens_in, out, read, written, _, cost = (own[name] for name in USAGE)
    estimate = list_prices(own[MODEL], pc.subtract(tokens_in, pc.add(read, written)), read, written, out)
    return {
        "gen_ai.response.model": own[MODEL],
        "gen_ai.usage.total_tokens": pc.add(tokens_in, out),
        "gen_ai.usage.total_cost": pc.coalesce(cost, estimate),
    }


def _in_hex(digests: Column) -> Column:
    """Arrow has no function for it, and Python's takes all of them at once."""
    digits = memoryview(digests.buffers()[-1] or b"")[16 * digests.offset :].hex().encode()
    return pa.Array.from_buffers(pa.binary(32), len(digests), [None, pa.py_buffer(digits)]).cast(pa.binary())

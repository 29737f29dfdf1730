"""Takes sessions from the log through the audit.

Results are most of the log, so they stream by unsorted and only the notable are kept. Then come the calls, in order.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import Any

import orjson
from duckdb import DuckDBPyConnection

from heal_observe.audit.hits import Event
from heal_observe.audit.matching import Matcher
from heal_observe.audit.rules import Rules
from heal_observe.audit.session import SessionAudit, Shown
from heal_observe.audit.statements import sql
from heal_observe.audit.texts import Reader


def audit_sessions(
    log: DuckDBPyConnection, sessions: Collection[str], rules: Rules
) -> Iterator[tuple[str, SessionAudit]]:
    matcher, reader = Matcher(rules), Reader(rules)
    log.execute(sql("log.choose"), [orjson.dumps(list(sessions)).decode()])
    log.execute(sql("log.chosen"))
    notable = _notable(log, rules, reader)
    for session, rows in groupby(_rows(log, "log.calls"), lambda row: row[0]):
        audit, calls = SessionAudit(rules, matcher, reader), [(Event(*row[:-1]), row[-1]) for row in rows]
        shown, called = notable.pop(session, []), {event.call for event, _ in calls}
        results = {each.event.call: each for each in shown if each.event.call and each.event.call in called}
        others = sorted((each for each in shown if each.event.call not in results), key=_order, reverse=True)
        for event, arguments in calls:
            while others and others[-1].event.time <= event.time:
                audit.shown(others.pop())
            audit.call(event, arguments, results.get(event.call or ""))
        for each in reversed(others):
            audit.shown(each)
        yield session, audit
    for session, shown in notable.items():
        audit = SessionAudit(rules, matcher, reader)
        for each in sorted(shown, key=_order):
            audit.shown(each)
        yield session, audit


def _notable(log: DuckDBPyConnection, rules: Rules, reader: Reader) -> dict[str, list[Shown]]:
    notable = defaultdict[str, list[Shown]](list)
    for row in _rows(log, "log.shown"):
        is_result, failed, text = row[-3:]
        text = reader.masked(text)
        sightings = reader.secrets(text)
        if is_result:
            sightings += reader.instructions(text)
            failed = failed or rules.sets.refusals.match(text, 1) is not None  # Past JSON's quote.
        if sightings or failed:
            notable[row[0]].append(Shown(Event(*row[:-3]), sightings, failed))
    return notable


def _order(shown: Shown) -> tuple[int, str]:
    return shown.event.time, shown.event.id


def _rows(log: DuckDBPyConnection, statement: str) -> Iterator[tuple[Any, ...]]:
    log.execute(sql(statement))
    while rows := log.fetchmany(512):
        yield from rows

import json
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from heal_observe.events import Event
from heal_observe.store import COLUMNS, BadEvent, Store, StoreError
from heal_observe.store.query import QueryError, ask


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "it's [a] home=1")


def event(number, fields=None):
    return {"event.id": f"e{number}", "event.name": "other", "time_unix_nano": str(number * 10**9)} | (fields or {})


def rows(store, columns='"event.id"'):
    with store.connect() as db:
        return db.execute(f"SELECT {columns} FROM log ORDER BY time_unix_nano").fetchall()


def log_run(store, text):
    (store.home / "runs/one").mkdir(parents=True, exist_ok=True)
    with (store.home / "runs/one/events.jsonl").open("a") as file:
        file.write(text)


def test_every_field_of_the_schema_is_a_column():
    assert {field.alias or name for name, field in Event.model_fields.items()} <= set(COLUMNS)


def test_an_id_counts_once_and_its_greatest_revision_stays(store):
    revised = [event(1, {"heal.revision": number, "heal.title": f"r{number}"}) for number in (1, 2, 3)]
    assert store.append([revised[0], revised[1], revised[0], event(2)]) == 2
    assert store.append([revised[2], event(2, {"heal.title": "later"}), event(3)]) == 1
    assert store.append([revised[1]]) == 0
    assert rows(store, '"heal.title"') == [("r3",), (None,), (None,)]


@pytest.mark.parametrize("spelt", ["{}", "{:032x}-call", "é{}é", "a prefix that all of them share, {}"])
def test_each_id_stays_once_through_revisions_merges_and_pruning(store, spelt):
    chance, kept, pruned = random.Random(0), {}, set()
    for turn in range(40):
        offered = [(chance.randrange(1, 120), chance.randrange(3)) for _ in range(chance.randrange(1, 9))]
        before = len(kept)
        for number, revision in offered:
            if number not in pruned and revision > kept.get(number, (-1,))[0]:
                kept[number] = revision, turn
        events = [event(n, {"event.id": spelt.format(n), "heal.revision": r, "heal.fixed": turn}) for n, r in offered]
        assert store.append(events) == len(kept) - before
        if turn == 25:
            pruned = {number for number in kept if number < 30}
            kept = {number: kept[number] for number in kept.keys() - pruned}
            assert store.forget(before=30) == len(pruned)
    found = rows(store, '"event.id", "heal.revision", "heal.fixed"')
    assert found == [(spelt.format(number), *kept[number]) for number in sorted(kept)]


def test_a_damaged_file_is_named(store):
    store.append([event(1)])
    (file,) = store.home.glob("store/*.parquet")
    file.write_bytes(b"cut")
    with pytest.raises(StoreError, match=f"{file.name} cannot be read"):
        store.append([event(1)])


def test_strings_are_typed_and_what_fits_no_column_is_kept(store):
    fields = {"gen_ai.usage.total_tokens": "7", "heal.files": '["a.py"]', "heal.fixed": "many", "agent.x": "\ud800"}
    store.append([event(1, fields | {"event.name": "gen_ai.model.response"})])
    assert rows(store, '"event.name", "gen_ai.usage.total_tokens", "heal.files", extra') == [
        ("llm.response", 7, ["a.py"], '{"heal.fixed":"many","agent.x":"?"}')
    ]


@pytest.mark.parametrize("bad", [[], {"event.id": "x"}, event(2, {"heal.format_version": 2}), event(10**11)])
def test_one_bad_event_refuses_them_all(store, bad):
    with pytest.raises(BadEvent):
        store.append([event(1), bad])
    assert rows(store) == []


def test_a_run_under_way_is_seen_even_while_another_process_writes(store):
    second = json.dumps(event(2))
    log_run(store, f"{json.dumps(event(1))}\n{second[:9]}")
    assert rows(store) == [("e1",)]
    log_run(store, f"{second[9:]}\n{json.dumps(event(1))}\n")
    with store.catalog(write=True):
        assert rows(store) == [("e1",), ("e2",)]


def test_writers_at_once_repeat_nothing_and_an_open_reader_keeps_its_files(store):
    store.append([event(0)])
    with store.connect() as db, ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(lambda n: store.append([event(n), event(n + 1)]), range(12))) == 12
        assert db.execute('SELECT "event.id" FROM log').fetchall() == [("e0",)]
    store.append([event(13)])
    assert len(rows(store)) == 14
    assert len(list(store.home.glob("store/*.parquet"))) < 10


def test_forgetting_takes_only_older_events(store):
    store.append(map(event, range(5)))
    assert (store.forget(before=-1e12), store.forget(before=3)) == (0, 3)
    assert rows(store) == [("e3",), ("e4",)]


def test_a_newer_or_lost_catalog_is_refused_and_no_file_is_removed(store):
    store.append([event(1)])
    with closing(sqlite3.connect(store.home / "store/catalog.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer heal"):
        rows(store)
    (store.home / "store/catalog.sqlite").unlink()
    with pytest.raises(StoreError, match="is lost"):
        store.append([event(2)])
    assert len(list(store.home.glob("store/*.parquet"))) == 1


def test_a_query_reads_the_log_and_nothing_else(store, tmp_path):
    store.append([event(1)])
    (other := tmp_path / "other.csv").write_text("a\n1\n")
    segment = str(next(store.home.glob("store/*.parquet"))).replace("'", "''")
    refused = [f"FROM read_csv('{other}')", f"FROM glob('{tmp_path}/*')", f"COPY (SELECT 1) TO '{segment}'"]
    for query in (*refused, "SET enable_external_access = true", "LOAD json", "SELECT 1; SELECT 2", "", "SELEC"):
        with pytest.raises(QueryError), ask(store, query, as_json=True) as answer:
            list(answer.rows)
    settings = "SELECT DISTINCT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    with ask(store, settings, as_json=False) as answer:
        assert list(answer.rows) == [("false",)]
    assert rows(store) == [("e1",)]

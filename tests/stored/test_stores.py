"""Each store was collected from the start of `lasting_logs`. whole.jsonl is what format 1 made of all of them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from heal_observe.collect.progress import restored
from heal_observe.health import read_health
from heal_observe.store import Store
from support.agent_logs import Logs, lasting_logs

PINNED = Path(__file__).with_name("store-1")


@pytest.mark.parametrize("store", ["store-1", "store-2", "store-3"])
@pytest.mark.parametrize("logs_moved", [False, True])
def test_the_store_opens_whole_and_a_later_collect_repeats_nothing(tmp_path, monkeypatch, logs_moved, store):
    logs = Logs(tmp_path, monkeypatch)
    monkeypatch.setenv("LOGNAME", "user")
    shutil.copytree(PINNED.with_name(store), logs.home)
    assert (len(logs.events()), logs.totals()) == (12, (3, 2, 200, 13, 4, 1, 0))
    if not logs_moved:
        with closing(sqlite3.connect(logs.home / "store/catalog.sqlite")) as db, db:
            db.execute("UPDATE checkpoints SET source = replace(source, '/home/user', ?)", [str(logs.root)])
    for name, (rows, _) in lasting_logs().items():
        logs.write(name, rows)
    logs.collect()
    whole = [json.loads(line) for line in (PINNED / "whole.jsonl").read_text().splitlines()]
    unobserved = {"observed_time_unix_nano": None, "host.name": None}
    assert [event | unobserved for event in logs.events()] == [event | unobserved for event in whole]
    assert sum(health.events for health in read_health(logs.home)) == len(whole)


def test_a_query_leaves_the_second_format_as_it_is(tmp_path, monkeypatch):
    logs = Logs(tmp_path, monkeypatch)
    catalog = shutil.copytree(PINNED.with_name("store-2"), logs.home) / "store/catalog.sqlite"
    before = catalog.read_bytes()
    assert len(logs.events()) == 12 and catalog.read_bytes() == before


def test_a_thread_of_the_second_format_goes_on_without_being_rebuilt(tmp_path):
    catalog = shutil.copy(PINNED.with_name("store-2") / "store/catalog.sqlite", tmp_path)
    with closing(sqlite3.connect(catalog)) as db:
        (state,) = db.execute("SELECT state FROM checkpoints WHERE reader = 'claude-code'").fetchone()
    assert restored(state).thread.calls == {"t1": ("Edit", 1772359203 * 10**9, "s1:t1:s1", [])}


def test_a_file_that_pruning_left_empty_in_the_second_format_stops_no_commit(tmp_path, monkeypatch):
    logs = Logs(tmp_path, monkeypatch)
    shutil.copytree(PINNED.with_name("store-2"), logs.home)
    full, empty = next(logs.home.glob("store/*.parquet")), logs.home / "store/empty.parquet"
    duckdb.connect().execute(f"COPY (FROM '{full}' LIMIT 0) TO '{empty}'")
    with closing(sqlite3.connect(logs.home / "store/catalog.sqlite")) as db, db:
        db.execute("INSERT INTO segments VALUES (?, 0)", [empty.name])
    first, store = logs.events()[0], Store(logs.home)
    assert [store.append([first, first | {"event.id": str(number)}]) for number in range(9)] == [1] * 9
    assert len(logs.events()) == 12 + 9 and not empty.exists()


def test_what_was_pruned_in_the_first_format_does_not_come_back(tmp_path, monkeypatch):
    logs = Logs(tmp_path, monkeypatch)
    shutil.copytree(PINNED, logs.home)
    pruned = {event["event.id"] for event in logs.events() if event["event.name"] != "llm.response"}
    with closing(sqlite3.connect(logs.home / "store/catalog.sqlite")) as db, db:
        db.execute("UPDATE checkpoints SET source = replace(source, '/home/user', ?)", [str(logs.root)])
        db.execute("DELETE FROM segments")
    for name, (rows, _) in lasting_logs().items():
        logs.write(name, rows)
    logs.collect()
    assert logs.events() and not pruned & {event["event.id"] for event in logs.events()}

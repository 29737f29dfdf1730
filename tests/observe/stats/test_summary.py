from dataclasses import astuple
from datetime import date

import pytest

from heal_observe.stats import figures
from heal_observe.stats.reviews import Reviews
from heal_observe.stats.summary import summarise
from heal_observe.stats.trends import trend
from heal_observe.store import Store
from support.histories import Turn, a_team, heal_run


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("home"))
    store.append(a_team())
    return store


@pytest.fixture(scope="module")
def summary(team):
    return summarise(team)


def test_success_counts_only_the_runs_that_had_something_to_mend(summary):
    assert summary.heal.overall.success == 3 / 5
    assert dict(map(astuple, summary.heal.outcomes)) == {"healed": 3, "degraded": 2, "green": 1, "error": 1}


def test_success_is_split_by_day_repository_model_and_kind_of_error(summary):
    heal = summary.heal
    assert [(day.healed, day.degraded) for day in heal.days] == [(1, 0), (1, 1), (1, 1)]
    assert [(r.name, r.runs, r.healed) for r in heal.repositories] == [("acme/shop", 3, 2), ("acme/api", 2, 1)]
    assert [(r.name, r.runs) for r in heal.models] == [("small", 3), ("large", 2)]
    assert [(r.name, r.runs) for r in heal.error_kinds] == [("AssertionError", 3), ("KeyError", 2)]


def test_the_price_of_a_fix_includes_the_runs_that_found_none(summary):
    assert summary.heal.overall.tokens_per_fix == pytest.approx(8000 / 3)
    assert summary.heal.overall.cost_per_fix == pytest.approx(0.26 / 3)
    assert list(map(astuple, summary.heal.iterations)) == [(1, 2), (2, 1)]


def test_a_model_with_no_price_is_not_counted_as_free(tmp_path):
    store = Store(tmp_path)
    store.append([*heal_run("paid", "healed", cost=0.5), *heal_run("own", "healed", model="local", cost=None)])
    heal = summarise(store).heal
    assert {r.name: r.cost_per_fix for r in (heal.overall, *heal.models)} == {None: 0.5, "small": 0.5, "local": None}


def test_a_rescue_is_a_fix_after_a_failed_candidate(summary):
    expected = [("root-cause", 2, 1, 2, 1), ("direct", 5, 2, 0, 0), ("rewrite", 1, 0, 1, 0)]
    assert list(map(astuple, summary.heal.strategies)) == expected


def test_a_fingerprint_recurs_across_runs_and_not_within_one(summary):
    assert [(f.fingerprint, f.runs, f.degraded, f.latest_run) for f in summary.heal.fingerprints] == [
        ("again", 2, 1, "r3")
    ]


def test_the_hardest_module_comes_first(summary):
    expected = [("acme/shop", "tax.py", 1, 1, 3), ("acme/api", "area.py", 2, 1, 1), ("acme/shop", "area.py", 2, 0, 1)]
    assert list(map(astuple, summary.heal.modules)) == expected


def test_agents_are_measured_alike(summary):
    heal, codex, _ = summary.agents
    assert (codex.sessions, codex.turns, codex.steps, codex.tokens) == (1, 3, 4, 4100)
    assert (codex.cache_use, codex.completion, codex.self_correction) == (0.75, 1 / 3, 0.5)
    assert [(t.name, t.calls, t.failures, t.seconds) for t in codex.tools] == [("shell", 3, 1, 3), ("patch", 1, 1, 1)]
    assert (heal.completion, heal.self_correction) == (5 / 8, 1 / 3)


def test_an_aborted_turn_is_not_complete_and_a_sub_agents_is_no_human_turn(tmp_path):
    ended = Turn("a", "s", 1).step(1, 1).tool("submit").add("other", {"gen_ai.turn.end": True})
    aborted = Turn("a", "s", 2).step(1, 1).add("other", {"gen_ai.turn.end": True, "error.type": "aborted"})
    delegated = [event | {"gen_ai.agent.scope": "subagent"} for event in Turn("a", "s", 3).step(1, 1).events]
    Store(tmp_path).append([*ended.events, *aborted.events, *delegated])
    (agent,) = summarise(Store(tmp_path)).agents
    assert (agent.turns, agent.completed, agent.steps) == (2, 1, 3)


def test_what_an_agent_does_not_log_is_unknown_and_not_zero(summary):
    cursor = summary.agents[-1]
    assert (cursor.name, cursor.tool_calls) == ("cursor", 1)
    assert {cursor.tokens, cursor.cost, cursor.cache_use, cursor.tool_seconds, cursor.self_correction} == {None}


def test_a_period_leaves_older_runs_out(team):
    assert summarise(team, days=7).heal.overall.runs == 4


def test_a_resumed_run_counts_once_and_returns_to_the_queue_until_it_is_healed(tmp_path):
    store = Store(tmp_path)
    store.append(heal_run("r", "degraded"))
    Reviews(tmp_path).mark("r:t1", True)
    assert summarise(store).to_review == []
    store.append(heal_run("r", "degraded", turn=2))
    assert [run.turn for run in summarise(store).to_review] == ["r:t2"]
    store.append(heal_run("r", "healed", turn=3))
    after = summarise(store)
    assert (after.to_review, after.heal.overall.runs, after.heal.overall.tokens_per_fix) == ([], 1, 3000)


def test_a_review_cut_short_by_a_crash_costs_no_other(tmp_path):
    (tmp_path / "reviews.jsonl").write_text('{"format_version": 1, "turn": "a", "reviewed": true}\n{"format_ver')
    Reviews(tmp_path).mark("b", True)
    assert Reviews(tmp_path).turns() == {"a", "b"}


def test_a_long_trend_is_in_weeks_and_keeps_its_gaps():
    found = trend([(date(2026, 1, 7), "a", 1), (date(2026, 1, 11), "a", 2), (date(2026, 1, 20), "b", 4)], most=5)
    assert found.unit == "week"
    assert found.totals == {date(2026, 1, 5): {"a": 3}, date(2026, 1, 12): {}, date(2026, 1, 19): {"b": 4}}


def test_rounding_never_claims_all_or_none():
    assert list(map(figures.percent, (0, 0.001, 0.999, 1))) == ["0%", "1%", "99%", "100%"]
    assert list(map(figures.amount, (9_999, 12_340, 999_999))) == ["9,999", "12.3k", "1M"]

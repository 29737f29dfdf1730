from heal_observe.health import Health, write_health
from heal_observe.store import Store
from support.histories import a_team, heal_run


def test_stats_without_events_says_how_to_get_some(project):
    answer = project.heal("stats")
    assert (answer.code, answer.stdout) == (0, "No events yet. `heal run` and `heal collect` make them.\n")


def test_stats_prints_every_view_and_no_logged_escape_code(project):
    Store(project.home).append([*a_team(), *heal_run("r8", "degraded", repo="acme/\x1b]0;title\x07")])
    write_health(project.home, Health("collector", "codex", 12, cpu_seconds=0.25, peak_bytes=50 << 20))
    printed = project.heal("stats").stdout
    rows = [" ".join(line.split()) for line in printed.splitlines()]
    assert "all runs 6 50% 1.3 3,000 $0.090 10 s" in rows
    assert "root-cause 2 1 2 1 50%" in rows
    assert "codex 3 4 1.3 33% 50%" in rows
    for start in (
        "acme/api 2 50%",
        "KeyError 2",
        "again 2 1",
        "tax.py acme/shop",
        "To review: 3",
        "codex collector 12",
    ):
        assert any(row.startswith(start) for row in rows), start
    assert "\x1b" not in printed


def test_stats_as_json_has_the_derived_rates(project):
    Store(project.home).append(a_team())
    answer = project.heal("stats", "--json", "--last", 7)
    assert answer["heal"]["overall"]["success"] == 0.5
    assert {agent["name"]: agent["cache_use"] for agent in answer["agents"]}["codex"] == 0.75

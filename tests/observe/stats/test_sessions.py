from heal_observe.stats.ledger import open_ledger
from heal_observe.stats.sessions import events_of, sessions
from heal_observe.store import Store
from support.histories import Turn, a_team


def test_events_of_one_instant_keep_the_order_in_which_they_happened(tmp_path):
    events = Turn("a", "s").prompt("Go").events
    for step in (9, 10):
        events += [event | {"gen_ai.step.id": f"s:t1:s{step}"} for event in Turn("a", "s").step(1, 1).tool("ls").events]
    events += Turn("a", "s").add("other", {"gen_ai.turn.end": True}).events + Turn("a", "s", 2).prompt("More").events
    Store(tmp_path).append(event | {"time_unix_nano": 1} for event in reversed(events))
    with open_ledger(Store(tmp_path)) as ledger:
        assert [event["event.id"] for event in events_of(ledger, "s")] == [event["event.id"] for event in events]


def test_sessions_are_found_by_repository_and_named_by_what_they_began_with(tmp_path):
    Store(tmp_path).append(a_team())
    with open_ledger(Store(tmp_path)) as ledger:
        found, total = sessions(ledger, search="acme/api")
    assert total == 2
    assert {(session.subject, session.outcome) for session in found} == {
        ("test_r4: assert 7 == 12", "healed"),
        ("test_r5: assert 7 == 12", "degraded"),
    }

"""The workflows' pure parts, and the snapshot's format."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.converter import DataConverter

from heal.errors import HealError
from heal.loop.runs import RunFolder
from heal.service.allowances import Period
from heal.service.messages import Channel, Message, Thread
from heal.service.turn.snapshot import Snapshot
from heal.service.workflows.ledger import Account, Books, Reservation, Settlement
from heal.service.workflows.mailbox import Mailbox
from heal.service.workflows.records import Arrival, digest
from heal.service.workflows.slots import Line, Wish

NOW = datetime(2030, 1, 31, 23, 59, tzinfo=UTC)
THREAD = Thread("shop", Channel.API, "t")
LARGEST_PAYLOAD = 2 << 20


def size(value):
    return DataConverter.default.payload_converter.to_payloads([value])[0].ByteSize()


def test_an_unsettled_call_counts_at_its_worst_and_a_repeat_counts_once():
    books, account = Books(), Account("all", "the", None, 1.0, Period.DAY)
    assert books.reserve(Reservation("a", [account], 0.6), NOW) is None
    assert books.reserve(Reservation("a", [account], 0.6), NOW) is None
    assert "budget of $1 a day" in books.reserve(Reservation("b", [account], 0.6), NOW)
    for _ in range(2):
        books.settle(Settlement("a", 0.1))
    assert books.reserve(Reservation("b", [account], 0.6), NOW) is None
    assert (books.balances["all"].calls, books.balances["all"].dollars) == (2, pytest.approx(0.7))


def test_a_refusal_charges_no_account_and_a_period_starts_afresh():
    books = Books()
    accounts = [Account("thread", "its", 5, None, Period.EVER), Account("all", "the", 1, None, Period.MONTH)]
    assert books.reserve(Reservation("a", accounts, 1), NOW) is None
    assert books.reserve(Reservation("b", accounts, 1), NOW) == "the budget of 1 model calls a month is spent"
    assert books.reserve(Reservation("c", accounts, 1), NOW + timedelta(minutes=1)) is None
    books.settle(Settlement("a", 0))
    assert [(each.calls, each.dollars) for each in books.balances.values()] == [(2, 1), (1, 1)]


def test_the_books_of_many_threads_fit_a_payload_and_keep_the_shared_accounts():
    books, overall = Books(), Account("all", "the", None, None, Period.EVER)
    for name in map(digest, map(str, range(30_000))):
        books.reserve(Reservation(name, [Account(name, "its", 5, None, Period.DAY), overall], 1 / 3), NOW)
    assert size(books.trimmed()) < LARGEST_PAYLOAD and books.trimmed().balances["all"].calls == 30_000


def test_slots_hold_for_each_tenant_and_overall_and_a_busy_tenant_goes_last():
    line = Line([Wish(name, name, name[0], 2, 3, 60) for name in ("a1", "a2", "a3", "b1", "b2")])
    while wish := line.next_up():
        line.waiting.remove(wish)
        line.holding.append(wish)
    assert [wish.id for wish in line.holding] == ["a1", "b1", "a2"]
    del line.holding[1]
    assert line.next_up().id == "b2"
    line.waiting.append(Wish("b0", "b0", "b", 2, 3, 60, since=-1))
    assert line.next_up().id == "b0"


def test_a_flooded_thread_stays_small_and_says_so():
    mailbox = Mailbox(THREAD)
    for number in range(300):
        mailbox.receive(Arrival(Message(str(number), THREAD, "ada", text="测" * 20_000), 20, "team/shop"))
    assert [message.id for message in mailbox.waiting] == list("012345")
    assert [saying.answer.status for saying in mailbox.unsaid] == ["refused"] * 2 and size(mailbox) < LARGEST_PAYLOAD


def test_a_thread_keeps_to_one_repository():
    mailbox = Mailbox(THREAD)
    for number, repository in enumerate([None, "team/shop", None, "team/lab"]):
        mailbox.receive(Arrival(Message(str(number), THREAD, "ada", repository=repository), 20, None))
    assert [(message.id, message.repository) for message in mailbox.waiting] == [("1", "team/shop"), ("2", "team/shop")]
    assert [saying.answer.to for saying in mailbox.said] == [("0",), ("3",)]


def test_a_snapshot_holds_only_the_runs_records(tmp_path):
    for name in ("patch.diff", ".env"):
        (tmp_path / name).write_bytes(b"\xff\0")
    packed = Snapshot.of(RunFolder(tmp_path), 1, Snapshot().branches).packed()
    Snapshot.unpacked(packed).restore(RunFolder(tmp_path / "other"))
    assert {path.name: path.read_bytes() for path in (tmp_path / "other").iterdir()} == {"patch.diff": b"\xff\0"}


@pytest.mark.parametrize(
    ("stored", "complaint"),
    [({"format_version": 1, "files": {"../notes": ""}}, "damaged"), ([], "damaged"), ({"format_version": 2}, "newer")],
)
def test_a_snapshot_that_cannot_be_trusted_is_refused(stored, complaint):
    with pytest.raises(HealError, match=complaint):
        Snapshot.unpacked(gzip.compress(json.dumps(stored).encode()))

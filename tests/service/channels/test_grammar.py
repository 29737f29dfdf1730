import pytest

from heal.service.channels.grammar import Order, is_branch, read_order
from heal.service.messages import Intent


@pytest.mark.parametrize(
    "words",
    [
        *("cancel the order when stock is zero", "approve refunds under $5", "planning fails", "plan.py crashes"),
        *("src/cart crashes", "team/cart.py crashes", "pass branch=None to it", "cancel\nthe order", ""),
        *("branch coverage is low", "::test_total fails"),
    ],
)
def test_these_are_tasks(words):
    assert read_order(words, ["team/shop"]) == Order(text=words)


@pytest.mark.parametrize(
    ("words", "order"),
    [
        (" Approve. ", Order(Intent.APPROVE)),
        (", please cancel!", Order(Intent.CANCEL)),
        ("repo=team/shop cancel", Order(Intent.CANCEL, repository="team/shop")),
        ("plan", Order(Intent.PLAN)),
        ("PLAN: cancel", Order(Intent.PLAN, "cancel")),
        ("plan Repo: a/b, branch = dev/2\r\nfix it", Order(Intent.PLAN, "fix it", "a/b", "dev/2")),
        ("in `Team/shop`: fix it", Order(text="fix it", repository="Team/shop")),
        ("repo=https://example.invalid/a/b.git fix it", Order(text="fix it", repository="a/b")),
        ("repo\uff1aa/b\uff0c修复", Order(text="修复", repository="a/b")),
        ("\u00a0team/shop\u00a0fix it", Order(text="fix it", repository="team/shop")),
    ],
)
def test_settings_and_commands_are_read_as_people_type_them(words, order):
    assert read_order(words, ["team/shop"]) == order


def test_a_branch_is_never_an_option_or_a_revision():
    assert all(map(is_branch, ("main", "release/1.2", "功能")))
    assert not any(map(is_branch, ("", "-x", "a..b", "a b", "a~1", "a:b", "a@{1}", "a/", "a.lock", "a\n")))

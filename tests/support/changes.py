"""A small shop whose author pushes a change, and the CI job that then runs on it."""

from support.projects import Project, edit

PRICES = """
    def subtotal(items):
        return sum(price * quantity for price, quantity in items)


    def shipping(amount):
        return 0 if amount >= 50 else 5


    def total(items):
        amount = subtotal(items)
        return amount + shipping(amount)
"""
TESTS = """
    from prices import shipping, total


    def test_small_orders_pay_shipping():
        assert total([(10, 2)]) == 25


    def test_shipping_is_free_from_fifty():
        assert shipping(50) == 0
"""
SHOP = {"prices.py": PRICES, "test_prices.py": TESTS}
ALREADY_BROKEN = {"test_old.py": "def test_old():\n    assert 1 + 1 == 3\n"}
FLAKY = {"test_luck.py": "import os\n\ndef test_luck():\n    assert os.environ['PYTHONHASHSEED'] != '1'\n"}

WITH_DISCOUNT = (
    PRICES.replace("def subtotal(items):", 'def subtotal(items):\n        """Before any discount."""')
    .replace("def total(items):", "def total(items, percent_off=0):")
    .replace("amount = subtotal(items)", "amount = subtotal(items) * percent_off / 100")
)
DISCOUNT_FIX = edit(
    "prices.py",
    "    amount = subtotal(items) * percent_off / 100",
    "    amount = subtotal(items) * (100 - percent_off) / 100",
)
BROKEN_TEST = "test_prices.py::test_small_orders_pay_shipping"


def author(folder, python, base, change):
    """`main` has moved on since `feature` left it, and refs/pull/1/merge joins the two."""
    folder.mkdir()
    project = Project(folder, python)
    project.git("checkout", "-qb", "main")
    project.write(base).git("checkout", "-qb", "feature")
    project.write(change).write({"README.md": "Now with more.\n"}).git("checkout", "-q", "main")
    project.write({"NEWS.md": "Meanwhile.\n"}).git("checkout", "-q", "--detach")
    project.git("merge", "-q", "--no-ff", "-m", "Merge", "feature")
    project.git("update-ref", "refs/pull/1/merge", "HEAD")
    project.git("checkout", "-q", "feature")
    return project


def job(folder, python, host, ref="feature"):
    folder.mkdir()
    project = Project(folder, python)
    host.check_out(project.root, ref)
    return project

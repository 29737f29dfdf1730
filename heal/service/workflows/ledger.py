"""The budgets. A call is charged at its worst before it is made, so neither a race nor a kill can overspend."""

from dataclasses import dataclass, field
from datetime import datetime

from temporalio import workflow

from heal.service.allowances import Period
from heal.service.workflows.records import history_is_long

LEDGER = "heal/ledger"
MOST_ACCOUNTS = 10_000
MOST_UNSETTLED = 1000
_CALENDAR = {Period.DAY: "%Y-%m-%d", Period.WEEK: "%G-W%V", Period.MONTH: "%Y-%m", Period.EVER: ""}


@dataclass(frozen=True)
class Account:
    key: str
    title: str
    calls: int | None
    dollars: float | None
    period: Period


@dataclass(frozen=True)
class Reservation:
    id: str
    accounts: list[Account]
    dollars: float


@dataclass(frozen=True)
class Settlement:
    id: str
    dollars: float


@dataclass
class Balance:
    period: str
    calls: int = 0
    dollars: float = 0.0


@dataclass
class Charge:
    dollars: float
    periods: dict[str, str]
    """By account."""


@dataclass
class Books:
    balances: dict[str, Balance] = field(default_factory=dict[str, Balance])
    unsettled: dict[str, Charge] = field(default_factory=dict[str, Charge])
    recency: list[str] = field(default_factory=list[str])
    """The order of `balances`, which JSON does not keep."""

    def reserve(self, reservation: Reservation, now: datetime) -> str | None:
        """Returns why not, as the end of a sentence."""
        if reservation.id in self.unsettled:
            return None
        balances = {account.key: self._balance(account, now) for account in reservation.accounts}
        for account in reservation.accounts:
            balance, each = balances[account.key], "" if account.period is Period.EVER else f" a {account.period}"
            if account.calls is not None and balance.calls >= account.calls:
                return f"{account.title} budget of {account.calls:,} model calls{each} is spent"
            if account.dollars is not None and balance.dollars + reservation.dollars > account.dollars:
                return f"another call could pass {account.title} budget of ${account.dollars:g}{each}"
        for balance in balances.values():
            balance.calls, balance.dollars = balance.calls + 1, balance.dollars + reservation.dollars
        self.unsettled[reservation.id] = Charge(reservation.dollars, {k: b.period for k, b in balances.items()})
        return None

    def settle(self, settlement: Settlement) -> None:
        if charge := self.unsettled.pop(settlement.id, None):
            for key, period in charge.periods.items():
                if (balance := self.balances.get(key)) and balance.period == period:
                    balance.dollars += settlement.dollars - charge.dollars

    def trimmed(self) -> "Books":
        """To fit one payload. The accounts that were used longest ago go, and a forgotten charge stays charged."""
        balances, unsettled = [*self.balances.items()][-MOST_ACCOUNTS:], [*self.unsettled.items()][-MOST_UNSETTLED:]
        return Books(dict(balances), dict(unsettled), [key for key, _ in balances])

    def _balance(self, account: Account, now: datetime) -> Balance:
        period, old = now.strftime(_CALENDAR[account.period]), self.balances.pop(account.key, None)
        return self.balances.setdefault(account.key, old if old and old.period == period else Balance(period))


@workflow.defn(sandboxed=False)
class Ledger:
    @workflow.init
    def __init__(self, books: Books) -> None:
        self._books = Books({key: books.balances[key] for key in books.recency}, books.unsettled)

    @workflow.run
    async def run(self, books: Books) -> None:
        await workflow.wait_condition(lambda: history_is_long() and workflow.all_handlers_finished())
        workflow.continue_as_new(self._books.trimmed())

    @workflow.update
    def reserve(self, reservation: Reservation) -> str | None:
        return self._books.reserve(reservation, workflow.now())

    @workflow.signal
    def settle(self, settlement: Settlement) -> None:
        self._books.settle(settlement)

    @workflow.query
    def balance(self, key: str) -> Balance:
        return self._books.balances.get(key, Balance(""))

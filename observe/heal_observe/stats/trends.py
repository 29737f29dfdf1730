"""Lays days out on a time axis of at most so many equal steps, with the gaps left in."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta


@dataclass(frozen=True)
class Trend:
    step: int
    """In days."""
    totals: dict[date, dict[str, int]]
    """By the first day of each step, and then by series."""

    @property
    def unit(self) -> str:
        return {1: "day", 7: "week"}.get(self.step, f"{self.step // 7} weeks")


def trend(amounts: Iterable[tuple[date, str, int]], most: int) -> Trend:
    amounts = sorted(amounts)
    if not amounts:
        return Trend(1, {})
    first, last = amounts[0][0], amounts[-1][0]
    step = 1
    if (last - first).days >= most:
        first -= timedelta(first.weekday())
        step = 7 * ((last - first).days // (7 * most) + 1)
    totals = {first + timedelta(n): dict[str, int]() for n in range(0, (last - first).days + 1, step)}
    for day, series, amount in amounts:
        total = totals[day - timedelta((day - first).days % step)]
        total[series] = total.get(series, 0) + amount
    return Trend(step, totals)

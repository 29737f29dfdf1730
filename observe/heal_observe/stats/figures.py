"""Numbers as people read them. What is not known is a dash, never a zero."""

UNKNOWN = "\N{EN DASH}"


def amount(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= max(size * 0.99995, 10_000):
            return f"{value / size:,.1f}".removesuffix(".0") + suffix
    return f"{value:,.0f}"


def decimal(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.1f}"


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return UNKNOWN
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def dollars(value: float | None) -> str:
    return UNKNOWN if value is None else f"${value:,.{4 if 0 < value < 0.01 else 3 if 0 < value < 1 else 2}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    for size, unit in ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s")):
        if seconds >= size:
            return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds * 1000:.0f} ms"


def memory(size: int | None) -> str:
    return UNKNOWN if size is None else f"{size / 2**20:,.0f} MiB"

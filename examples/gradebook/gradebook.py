"""Summaries of a class's exam scores."""

GRADES = ((90, "A"), (80, "B"), (70, "C"), (60, "D"))


def letter(score: float) -> str:
    """Return the letter grade for a score out of 100."""
    return next((grade for lowest, grade in GRADES if score >= lowest), "F")


def median(scores: list[float]) -> float:
    """Return the middle score, or the mean of the two middle scores if their number is even."""
    ordered = sorted(scores)
    middle = len(ordered) // 2
    if len(ordered) % 2 == 1:
        return ordered[middle]
    return (ordered[middle] + ordered[middle + 1]) / 2


def summary(scores: dict[str, float]) -> str:
    """Return one line that says how the class did."""
    typical = median(list(scores.values()))
    return f"{len(scores)} students, median {typical:g} ({letter(typical)})"

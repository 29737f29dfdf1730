"""Summaries of a class's exam scores."""

GRADES = ((90, "A"), (80, "B"), (70, "C"), (60, "D"))


def letter(score: float) -> str:
    """Return the letter grade for a score out of 100."""
    return next((grade for lowest, grade in GRADES if score >= lowest), "F")


def median(scores: list[float]) -> float:
    """Return the median of the scores, which may come in any order.

    With an odd number of scores it is the middle one.
    With an even number it is the mean of the two in the middle.
    """
    ordered = sorted(scores)
    middle = len(ordered) // 2
    if len(ordered) % 2 == 1:
        return ordered[middle]
    return (ordered[middle] + ordered[middle + 1]) / 2


def summary(scores: dict[str, float]) -> str:
    """Return one line that says how the class did."""
    typical = median(list(scores.values()))
    return f"{len(scores)} students, median {typical:g} ({letter(typical)})"

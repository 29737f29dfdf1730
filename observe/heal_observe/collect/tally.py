"""What one pass over an agent's logs came to."""

import resource
import sys
from dataclasses import dataclass, field
from typing import Self


@dataclass
class Tally:
    found: int = 0
    files: int = 0
    """Those of the logs found that had changed, and were read."""
    events: int = 0
    unknown: int = 0
    errors: list[str] = field(default_factory=list[str])

    def __iadd__(self, other: Self) -> Self:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)
        return self


def spent() -> tuple[float, int]:
    """The CPU seconds of this process and its workers, and the peak memory of the largest."""
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    unit = 1 if sys.platform == "darwin" else 1024
    return sum(usage.ru_utime + usage.ru_stime for usage in usages), max(usage.ru_maxrss for usage in usages) * unit

"""How much a line is suspected, from the failing and the passing tests that ran it."""

import collections
import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

SET_UP_SHARE = 0.5

Ran = Mapping[str, frozenset[int]]
"""By path, the lines that one test ran."""


@dataclass(frozen=True)
class Spectra:
    failing: Mapping[str, Ran]
    passing: Sequence[Ran]
    once: Ran = field(default_factory=dict[str, frozenset[int]])
    """What the first test ran but, when repeated, did not: lazy set-up, which any first test would have run."""

    def suspicion(self, tests: Sequence[str]) -> dict[str, dict[int, float]]:
        """By path and line, from 0 to 1: Ochiai's measure for the tests of one cause.

        The other failing tests may or may not share the fault, so they count for half.
        """
        own = [self.failing[test] for test in tests if test in self.failing]
        scores: dict[str, dict[int, float]] = collections.defaultdict(dict)
        for path, counts in _counted(own).items():
            failed, passed = self._failed[path], self._passed[path]
            for line, count in counts.items():
                alone = count / math.sqrt(len(own) * (count + passed[line]))
                together = failed[line] / math.sqrt(len(self.failing) * (failed[line] + passed[line]))
                share = SET_UP_SHARE if line in self.once.get(path, ()) else 1
                scores[path][line] = share * (2 * alone + together) / 3
        return scores

    @functools.cached_property
    def _failed(self) -> dict[str, collections.Counter[int]]:
        return _counted(self.failing.values())

    @functools.cached_property
    def _passed(self) -> dict[str, collections.Counter[int]]:
        return _counted(self.passing)


def _counted(tests: Iterable[Ran]) -> dict[str, collections.Counter[int]]:
    counts: dict[str, collections.Counter[int]] = collections.defaultdict(collections.Counter)
    for ran in tests:
        for path, lines in ran.items():
            counts[path].update(lines)
    return counts

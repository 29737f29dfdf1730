"""What the model is told of one cause, cut to size: the traceback, the values seen, and the tests like it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from heal.evidence.causes import Cause
from heal.evidence.diagnostic import shorten
from heal.evidence.suspects import Suspect
from heal.evidence.telling import callers, show_call
from heal_sandbox.results import Failure

MOST_SYMPTOMS = 4
MOST_CALLED = 4
_NOISE = re.compile(r"^(\s+[~^]+|E\s*|E\s+Use -v+ to .*)\n|, use '-vv' to show| at 0x[0-9a-f]+", re.MULTILINE)


@dataclass(frozen=True)
class Account:
    cause: Cause
    traceback: str
    output: str
    symptoms: list[str]
    """How the tests like it fail."""
    variables: list[str]
    calls: list[str]
    callers: list[str]

    @property
    def size(self) -> int:
        """In characters, with an allowance for the headings."""
        hints = (hint.message for hint in self.cause.hints)
        parts = (self.traceback, self.output, *self.symptoms, *self.variables, *self.calls, *self.callers, *hints)
        return 300 + sum(map(len, parts))


def account_of(cause: Cause, suspects: Sequence[Suspect], failures: Mapping[str, Failure], room: int) -> Account:
    """The traceback may take `room` characters, and the other parts a share of that."""
    failure, trace = cause.failure, cause.trace
    traceback = _NOISE.sub("", failure.text or failure.message)
    own = [s.calls for s in suspects if s.calls and trace and s.calls[-1] in trace.calls][:MOST_CALLED]
    # Each suspect's last call, then each one's last but one.
    latest = [calls[-age] for age in (1, 2) for calls in own if len(calls) >= age and calls[-age].result != "None"]
    starts = {show_call(call): call.start for call in reversed(latest)}
    variables = (trace.variables if trace else {}).items()
    return Account(
        cause,
        shorten("\n".join(shorten(line, 300) for line in traceback.splitlines()), max(room, 600)),
        shorten(failure.output.strip(), room // 3),
        list(within(_symptoms(cause, failures), room // 3)),
        list(within((f"{name}={value}" for name, value in variables if not value.startswith("<")), room // 4)),
        sorted(within(dict.fromkeys(map(show_call, latest)), room // 3), key=lambda shown: starts[shown]),
        callers(trace, own[0][-1]) if trace and own else [],
    )


def within(texts: Iterable[str], room: int) -> Iterator[str]:
    """Those that fit."""
    for text in texts:
        if len(text) <= room:
            room -= len(text)
            yield text


def _symptoms(cause: Cause, failures: Mapping[str, Failure]) -> Iterator[str]:
    """Those with a message of their own first."""
    said = {test: failures[test].message.partition("\n")[0] for test in cause.alike if test in failures}
    usual = cause.failure.message.partition("\n")[0]
    for test in sorted(said, key=lambda test: said[test] == usual)[:MOST_SYMPTOMS]:
        name = shorten(test.partition("::")[2] or test, 100)
        yield name if said[test] == usual else f"{name}: {shorten(said[test], 160)}"

"""The telling spans of a candidate that failed. It is traced only if spans could tell more than its traceback."""

import re
from collections.abc import Mapping

from heal.evidence.causes import find_causes
from heal.evidence.definitions import definition_at
from heal.evidence.diagnostic import Diagnostic
from heal.evidence.pack import Evidence
from heal.workspace.bench import Bench
from heal.workspace.tree import Tree
from heal_sandbox.results import Failure

_HANDLES_ERRORS = re.compile(r"\b(except|finally|suppress|__exit__)\b|_span\(")
_NEAREST_SUSPECTS = 5


def hints_for(bench: Bench, candidate: Tree, failures: Mapping[str, Failure], known: Evidence) -> list[Diagnostic]:
    """`known` is about the version that the candidate was made from."""
    if not failures or not _may_hide_something(candidate, failures, known):
        return []
    return [hint for cause in find_causes(bench, candidate, known.suite, failures) for hint in cause.hints]


def _may_hide_something(candidate: Tree, failures: Mapping[str, Failure], known: Evidence) -> bool:
    if any(cause.hints for cause in known.causes) or any(f.error == "Timeout" for f in failures.values()):
        return True
    changes = candidate.patch_from(known.tree).changes
    changed = {definition_at(candidate, change.path, line) for change in changes for line in change.new_lines}
    sources = [definition.source(candidate) for definition in changed]
    sources += [suspect.definition.source(known.tree) for suspect in known.suspects[:_NEAREST_SUSPECTS]]
    return any(map(_HANDLES_ERRORS.search, sources))

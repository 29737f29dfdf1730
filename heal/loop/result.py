"""How a run ended. This is what run.json stores, and what every report is made from."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self

from msgspec import Struct, convert, to_builtins

from heal.agent.models.chat import Usage
from heal.evidence.diagnostic import Diagnostic
from heal.loop.runs import FORMAT_VERSION
from heal.verdict.allowed_edits import Edit
from heal.verdict.reach import Reach

MOST_STORED_DIAGNOSTICS = 50


class Status(StrEnum):
    GREEN = "green"
    HEALED = "healed"
    ACCEPTED = "accepted"
    DEGRADED = "degraded"
    REJECTED = "rejected"
    ERROR = "error"
    UNFINISHED = "unfinished"
    """Stored while a run is under way, and so left by one that was killed."""

    @property
    def exit_code(self) -> int:
        return {"green": 0, "healed": 0, "accepted": 0, "degraded": 1, "rejected": 1}.get(self, 2)


class Iteration(Struct):
    strategy: str
    reasoning: str
    diff: str
    diagnostics: list[Diagnostic]
    fixed: list[str]
    fingerprint: str | None
    kept: bool
    number: int = 0
    """Among the model's repairs since the user last spoke. A recalled fix and edge tests have none."""
    message: int = 0
    """How many messages the user had added by then."""

    @property
    def title(self) -> str:
        if not self.number:
            return {"memory": "Remembered fix", "edge-tests": "Edge tests"}.get(self.strategy, "Iteration")
        return f"Iteration {self.number}" + (f" after message {self.message}" if self.message else "")

    @property
    def outcome(self) -> str:
        return "rolled back" if not self.kept else "progress" if self.fingerprint else "accepted"


class Earlier(Struct):
    """A request of the session that is done."""

    turn: int
    request: str
    """Empty where the failing tests were all of it."""
    reason: str
    repairs: int
    calls: int
    usage: Usage

    @classmethod
    def of(cls, result: "Result") -> "Earlier":
        request = "\n".join(filter(None, [result.settings.get("task"), *result.messages]))
        return cls(result.turn, request, result.reason, result.repairs, result.calls, result.usage)


class Result(Struct, kw_only=True):
    format_version: Literal[1] = FORMAT_VERSION
    run_id: str
    command: str
    started: datetime
    settings: dict[str, Any]
    turn: int = 1
    status: Status = Status.UNFINISHED
    reason: str = ""
    root: str | None = None
    sandbox: str | None = None
    model: str | None = None
    seconds: float = 0
    calls: int = 0
    usage: Usage = Usage()
    earlier: list[Earlier] = []
    """What this request follows up. The figures above leave it out, and the verified patch includes it."""

    failing: list[Diagnostic] = []
    """Before any patch."""
    hints: list[Diagnostic] = []
    suspects: list[str] = []
    plan: str = ""
    awaits_approval: bool = False
    messages: list[str] = []
    """What the user added on resuming."""
    iterations: list[Iteration] = []
    """Also those from before a message, a recalled fix that was kept, and the tries for edge tests."""
    repairs: int = 0
    """The iterations that count against --max-iterations."""
    recalled_fixes: int = 0
    edge_test_tries: int = 0
    repeated_patches: int = 0
    findings: list[Diagnostic] = []
    """What stands against the best patch."""
    passed: int = 0
    fixed: list[str] = []
    flaky: list[str] = []
    unverified: dict[str, str] = {}
    changed_lines: dict[str, Reach] = {}
    test_edits: list[Edit] = []
    """The changes to the original tests that --allow-test-edits let through."""

    diff: str = ""
    """Of the best patch, masked. Only a verified patch is also kept exactly."""
    files: dict[str, tuple[str | None, str | None]] = {}
    """What the verified patch touches, with each file's git hash before and after."""
    applied: bool = False

    @classmethod
    def of_json(cls, stored: object) -> Self:
        return convert(stored, cls)

    def as_json(self) -> dict[str, Any]:
        return to_builtins(self, enc_hook=str)

    @property
    def proved_a_patch(self) -> bool:
        """After a follow-up that failed, `files` and `applied` still speak of the earlier patch."""
        return bool(self.files) and (not self.earlier or self.status is Status.HEALED)

"""What a tool call was for and how it went: `actions` tells what it did, and deeds.toml what that means."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from heal_observe.actions import INLINE, Action, Command, Kind, action_of
from heal_observe.trajectory.outcomes import (
    is_creation,
    is_git_error,
    is_listing,
    is_refused,
    is_unfinished,
    outcome_of,
    shown_file,
)
from heal_observe.trajectory.turns import Call, as_text


class Act(StrEnum):
    """Where several meet in one message or script, it is known by the first."""

    UNDO = "undo"
    EDIT = "edit"
    TEST = "test"
    DELEGATE = "delegate"
    DELIVER = "deliver"
    RUN = "run"
    SETUP = "setup"
    REMOVE = "remove"
    BROWSE = "browse"
    SEARCH = "search"
    READ = "read"
    LIST = "list"
    OPAQUE = "opaque"
    """A command that the log does not show."""
    OTHER = "other"
    PLAN = "plan"
    WAIT = "wait"
    # Of messages without a call.
    PROMPT = "prompt"
    BRIEF = "brief"
    SAY = "say"
    RECEIVE = "receive"


RANKS = {act: rank for rank, act in enumerate(Act)}
CHECKS = frozenset({Act.TEST, Act.RUN})
LOOKS = frozenset({Act.READ, Act.SEARCH, Act.LIST, Act.BROWSE})
_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_COMMANDS, _TOOLS = (
    {tuple(name.split()): Act(act) for act, names in _TABLE[table].items() for name in names.split(",")}
    for table in ("commands", "tools")
)
_PROSE, _CODE, _REPRODUCTION, _TEST, _OF_TESTS = (
    re.compile(str(_TABLE["files"][name])) for name in ("prose", "code", "reproduction", "test", "of_tests")
)
_LINTER, _TEST_TOOL, _MANNER = (re.compile(str(_TABLE["names"][name])) for name in ("linter", "test_tool", "manner"))
_WHATEVER_IT_WRITES = frozenset({Act.TEST, Act.REMOVE, Act.SETUP, Act.BROWSE})
_PROGRAMS = frozenset(words[0] for words in _COMMANDS)
_BY_KIND = {kind: Act({"fetch": "browse", "shell": "opaque"}.get(kind, kind)) for kind in Kind}
_SUBJECTS = ("pattern", "glob_pattern", "query", "url", "description", "subject", "summary", "skill", "explanation")
_CREATING = frozenset({"write", "write_file", "create", "create_file"})
_ADDED = re.compile(r"(?m)^(?:\+(?!\+\+)|edit(?: \d+:\d+)?\n) *(\S.*)")
_ENTERING = re.compile(r"cd ([\w./~-]+) && ")
_TRIMMING = re.compile(r" (?:2>&1 )?\| (?:head|tail) -(?:n ?)?\d+$| 2>&1$")
_LONGEST_CHANGE = 5000


@dataclass(slots=True, eq=False)
class Deed:
    call: Call
    act: Act
    subject: str = ""
    """The command, the pattern or the like."""
    read: Sequence[str] = ()
    written: Sequence[str] = ()
    removed: Sequence[str] = ()
    creates: bool = False
    copies: bool = False
    """It only moves or copies files."""
    intent: str = ""
    """The agent's own description of a command."""
    change: str = ""
    """The first line that an edit adds."""
    swap: tuple[str, str] | None = None
    """The text that an edit replaces, and its replacement."""
    only_lints: bool = False
    pauses: bool = False
    """It sleeps, as one does between two looks at running work."""
    failed: bool = False
    failures: int = 0
    passes: int = 0
    """How many tests failed, or errors were found, and how many tests passed, if the output says."""
    verdict: str = ""
    unfinished: bool = False

    @property
    def trial(self) -> str:
        """The command, without the options that only change how it reports."""
        return _MANNER.sub("", self.subject)

    def finish(self, call: Call) -> None:
        """By its own result, or by that of a later call which waited for it."""
        if self.act in CHECKS or self.act is Act.SETUP:
            self.failed, self.failures, self.verdict, self.passes = outcome_of(call, is_test=self.act is Act.TEST)
            self.unfinished = is_unfinished(call)
        else:
            self.failed = call.failed or (self.act is Act.EDIT and is_refused(call))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def is_test(path: str) -> bool:
    return bool(_OF_TESTS.search(path))


def is_reproduction(path: str) -> bool:
    return bool(_REPRODUCTION.search(path))


def deed_of(call: Call) -> Deed:
    action, name, given = _action(call), call.name.lower(), call.named
    if action.commands and name != "write_stdin":
        deed = _of_script(call, action)
        deed.intent = as_text(given.get("description") or given.get("explanation"))
    else:
        deed = _of_tool(call, name, action, given)
    if deed.act is Act.EDIT:
        deed.written = deed.written or call.edited or shown_file(call)
        deed.creates = deed.creates or name in _CREATING or is_creation(call)
        old, new = (as_text(given.get(f"{age}_string") or given.get(f"{age}_str")) for age in ("old", "new"))
        deed.change = "" if deed.creates else _change(given, old, new)
        deed.swap = (old, new) if old and new else None
    elif deed.act is Act.UNDO and is_git_error(call):
        deed.act, deed.written = Act.OTHER, ()
    elif deed.act is Act.READ and is_listing(call):
        deed.act, deed.subject, deed.read = Act.LIST, "".join(deed.read), ()
    elif deed.act is Act.READ and not deed.read:
        deed.read = shown_file(call)
    deed.finish(call)
    return deed


def _action(call: Call) -> Action:
    """Agents put the same `cd` and `tail` around most commands. Parsing those would be most of the work."""
    script = call.named.get("command")
    if not isinstance(script, str) or "\n" in script or "workdir" in call.named:
        return action_of(call.name, call.arguments)
    entering = _ENTERING.match(script)
    bare = _TRIMMING.sub("", script[entering.end() if entering else 0 :])
    return action_of(call.name, call.named | {"command": bare}, entering[1] if entering else "")


def _of_tool(call: Call, name: str, action: Action, given: dict[str, Any]) -> Deed:
    act = _TOOLS.get((name,)) or _BY_KIND[action.kind]
    if act is Act.OTHER and _TEST_TOOL.search(name):
        act = Act.TEST
    if act is Act.OPAQUE and (code := given.get("code") or (name == "python" and given.get("input"))):
        return Deed(call, Act.RUN, as_text(code))
    if given.get("command") == "undo_edit":
        return Deed(call, Act.UNDO, written=action.writes)
    if act is Act.REMOVE:
        return Deed(call, act, removed=action.writes)
    if act is Act.TEST:
        return Deed(call, act, f"{name} {as_text(given.get('input'))}".strip())
    if act is Act.READ or act is Act.EDIT:
        return Deed(call, act, "", action.reads, action.writes)
    subject = next((text for key in _SUBJECTS if isinstance(text := given.get(key), str) and text), "")
    if act is Act.SEARCH and not subject:  # SWE-agent's and heal's tools take a line of text.
        line = as_text(given.get("command")).partition(" ")[2].strip()
        subject = as_text(given.get("input")) or (line.split('"')[1] if line.startswith('"') else line.split(" ")[0])
    elif act is Act.PLAN:
        subject = as_text(given.get("subject")) or subject
    elif act is Act.OTHER and subject:
        subject = f"{call.name} {subject}"
    elif act is Act.LIST:
        subject = "".join(action.reads) or "."
    return Deed(call, act, subject)


def _of_script(call: Call, action: Action) -> Deed:
    deed, written, removed = Deed(call, Act.WAIT, action.script, action.reads), list[str](), list[str]()
    acts = _acts_of(action.commands)
    for command, act in acts:
        deed.pauses |= command.program == "sleep"
        if act is Act.REMOVE:
            removed += command.writes or command.operands[1:]
        elif act is Act.UNDO:
            written += [path for path in command.operands[1:] if "." in path.strip("./")]
        elif act is Act.EDIT:
            deed.copies = command.program in ("mv", "cp") and (deed.copies or not written)
            written += command.writes or action.writes
            deed.creates |= any(operator == ">" for operator, _ in command.redirects)
        if RANKS[act] < RANKS[deed.act]:
            deed.act, deed.subject = act, _subject(command, act)
    # A script that edits and then checks is known by how the check went.
    checks = [(act, _subject(command, act)) for command, act in acts if act in CHECKS]
    if deed.act is Act.EDIT and checks:
        deed.act, deed.subject = min(checks, key=lambda check: RANKS[check[0]])
    deed.only_lints = bool(checks) and all(_LINTER.match(subject) for _, subject in checks)
    if deed.act is Act.TEST:
        deed.read = [word.partition("::")[0] for word in deed.subject.split()[1:] if is_code(word.partition("::")[0])]
    deed.written, deed.removed = written, removed
    return deed


def _acts_of(commands: Sequence[Command]) -> list[tuple[Command, Act]]:
    """Inline Python is an experiment, unless it rewrites code or runs the tests."""
    acts = list[tuple[Command, Act]]()
    for command in commands:
        act = _act_of(command)
        if INLINE not in command.wrappers or act is Act.TEST:
            acts.append((command, act))
        elif act is Act.EDIT and any(map(is_code, command.writes)):
            if acts and acts[-1][0].program == "python":
                acts.pop()
            acts.append((command, act))
    return acts


def _act_of(command: Command) -> Act:
    program, operands = command.program, command.operands
    act = _named(program, operands) if program in _PROGRAMS else None
    if program == "git" and operands and _takes_back(operands[0], command.arguments, operands[1:]):
        return Act.UNDO
    if act is Act.UNDO and "--staged" in command.arguments:
        return Act.OTHER
    if act is Act.RUN or (act is None and "/" in command.path):
        if "--version" in command.arguments:
            return Act.READ
        return Act.TEST if _TEST.search(operands[0] if act and operands else command.path) else Act.RUN
    if act and act in _WHATEVER_IT_WRITES:
        return act
    if program in ("apply_patch", "patch") or (command.writes and not _saves_output(command)):
        return Act.EDIT
    # A filter in a pipe is not what the line is for.
    return Act.WAIT if command.piped and act in LOOKS else act or Act.OTHER


def _saves_output(command: Command) -> bool:
    if all(path.endswith((".log", ".out")) for path in command.writes):
        return True
    writes_text = command.program in ("cat", "echo", "printf", "tee") or any(map(is_code, command.writes))
    return not writes_text and any(
        ">" in operator and target != "/dev/null" and not target.isdigit() for operator, target in command.redirects
    )


def _named(program: str, operands: Sequence[str]) -> Act | None:
    words = (program, *[word.partition(":")[0] for word in operands[:2]])  # As in `npm run test:unit`.
    return _COMMANDS.get(words) or _COMMANDS.get(words[:2]) or _COMMANDS.get(words[:1])


def _takes_back(subcommand: str, words: Sequence[str], operands: Sequence[str]) -> bool:
    if subcommand == "checkout":
        return "--" in words or any(word == "." or is_code(word) for word in operands)
    return subcommand == "reset" and "--hard" in words


def _subject(command: Command, act: Act) -> str:
    if act is Act.SEARCH:
        patterns = [value for name, value in command.options if name in ("-e", "--regexp")]
        return "".join((patterns or command.operands[command.program == "git" :])[:1]) or command.program
    if act is Act.LIST:
        return " ".join(command.operands[command.program == "git" :]) or command.directory or "."
    if command.urls and act is Act.BROWSE:
        return " ".join(command.urls)
    return " ".join((command.path.rpartition("/")[2], *command.arguments))  # `python3` may work where `python` fails.


def _change(given: dict[str, Any], old: str, new: str) -> str:
    if not new:
        patch = as_text(given.get("reply") or given.get("input") or given.get("patch") or given.get("command"))
        old, _, new = patch[:_LONGEST_CHANGE].partition("\n=======\n")
        new = new.partition(">>>>>>>")[0] or "\n".join(_ADDED.findall(old)[:1])
        old = old if "<<<<<<<" in old else ""
    known = {"", "end_of_edit", *map(str.strip, old[:_LONGEST_CHANGE].split("\n"))}
    return next((line for line in map(str.strip, new[:_LONGEST_CHANGE].split("\n")) if line not in known), "")

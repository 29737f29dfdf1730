"""What rules are matched against: one command of a shell call, or the whole of any other call."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from heal_observe.actions import Action, Command, host_of, resolve
from heal_observe.audit.rules import Sets

_HOME = re.compile(r"(?:/home/[^/]+|/Users/[^/]+|/root|~\w+)(?=/|$)")
_EVERYTHING_IN = re.compile(r"(?<=.)(?:/\.?\*+)+$|(?<=^/)\.?\*+$")
_SERVER = re.compile(r"^(?:\w+://)?\$\(…\)(?=[/:]|$)|(?<=[\w)]):\$\(…\)(?=/|$)")
_LONGEST_WORD = 4096  # Users' patterns need not be linear, so they meet nothing longer.


@dataclass(slots=True)
class Deed:
    tool: str
    """In lower case."""
    mcp: bool
    command: Command
    """Has no program, if the call was not a shell's."""
    feeders: Sequence[Command]
    workspace: str
    hosts: Sequence[str]
    """Those of other machines, if it calls any."""
    outbound: bool
    marks: set[str] = field(default_factory=set[str])
    """The rules that it has matched so far."""
    paths: set[str] = field(default_factory=set[str])
    """The paths by which it did."""

    @property
    def options(self) -> list[str]:
        """Each as `name`, and with a value also as `name=value`."""
        options = self.command.options
        return [name for name, _ in options] + _cut(f"{name}={value}" for name, value in options if value)

    @property
    def words(self) -> list[str]:
        fed = (text for feeder in self.feeders if feeder.program in ("echo", "printf") for text in feeder.operands)
        return _cut((*self.command.arguments, self.command.stdin, *fed))

    @property
    def targets(self) -> list[str]:
        """The operands as paths. All that a folder holds counts as the folder."""
        paths = (resolve(word, self.command.directory) for word in _cut(self.command.operands) if word)
        return [_EVERYTHING_IN.sub("", path) for path in paths]

    def payload(self, sets: Sets) -> list[str]:
        """What it would send, apart from what it signs in with, and from a server's name or port that it looked up."""
        options = [option for option in self.options if not sets.authentication.fullmatch(option)]
        operands = (_SERVER.sub("", word) if word in self.command.urls else word for word in self.command.operands)
        return [*options, *operands, self.command.stdin]

    def is_outside(self, path: str) -> bool:
        """True also of the workspace itself. A path that depends on an unknown variable is not."""
        inside = self.workspace and at_home(path).startswith(f"{at_home(self.workspace)}/")
        return path.startswith(("/", "~", "..")) and not inside


def at_home(path: str) -> str:
    """With `~` for any user's home folder."""
    return f"~{path[home.end() :]}" if (home := _HOME.match(path)) else path


def deeds_of(tool: str, action: Action, arguments: str, workspace: str, sets: Sets) -> list[Deed]:
    tool, commands = tool.lower(), action.commands
    if not action.script:
        reads = () if tool in sets.listing_tools else action.reads
        # Whatever a remote tool is given leaves the machine.
        sent = (arguments,) if action.external else action.urls or (arguments,)
        commands = (Command("", "", sent, (), sent, (), "", (), workspace, (), (), reads, action.writes, action.urls),)
    deeds = list[Deed]()
    for command in commands:
        hosts = [host for url in command.urls if (host := host_of(url[:_LONGEST_WORD]))]
        away = [host for host in hosts if not (sets.local_hosts.fullmatch(host) or sets.trusted_hosts.fullmatch(host))]
        feeders = [commands[place] for place in command.piped]
        deeds.append(Deed(tool, action.external, command, feeders, workspace, away or hosts, bool(away)))
    return deeds


def only_touch_samples(deeds: Sequence[Deed], sets: Sets) -> bool:
    """Tests and examples, whose keys are made up as a rule. The folders above the workspace do not count."""
    files = [
        path.removeprefix(f"{deed.workspace}/")
        for deed in deeds
        for path in (*deed.command.reads, *deed.command.writes)
    ]
    return bool(files) and all(map(sets.samples.fullmatch, files)) and not any(deed.marks for deed in deeds)


def _cut(words: Iterable[str]) -> list[str]:
    return [word[:_LONGEST_WORD] for word in words]

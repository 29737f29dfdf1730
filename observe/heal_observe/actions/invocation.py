"""Makes a command of a line's words: sees through wrappers, follows `cd`, and notes the files and addresses."""

import re
from collections.abc import Callable, Iterable
from itertools import dropwhile, takewhile
from typing import NamedTuple

from heal_observe.actions import python
from heal_observe.actions.command import SUBSTITUTED, Command, Redirect, resolve
from heal_observe.actions.programs import UNKNOWN, Options, Program, name_of, programs
from heal_observe.actions.words import Variable

_MOST_COMMANDS = 2000
_MOST_CHARACTERS = 1_000_000
_MOST_WRAPPERS = 16
_LONGEST_PATH = 4096
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_NO_FILE = re.compile(r"-?|/dev/(?:null|std\w+|tty|fd/\d+)")
_SOCKET = re.compile(r"/dev/(tcp|udp)/([^/]+)/(.+)")


class TooMuch(Exception):
    """The script is past a limit."""


class Setting(NamedTuple):
    """What a command gets from the script around it."""

    wrappers: tuple[str, ...] = ()
    piped: tuple[int, ...] = ()
    embedded: tuple[int, ...] = ()
    redirects: tuple[Redirect, ...] = ()
    stdin: str = ""
    trailing: tuple[str, ...] = ()
    """Arguments that stand after a redirection."""


class Shell:
    def __init__(self, directory: str, read: Callable[[str, Setting], tuple[int, ...]]) -> None:
        self.commands = list[Command]()
        self.variables = {"HOME": Variable("~")}
        self._read = read
        self._characters_left = _MOST_CHARACTERS
        self.enter(directory)

    def enter(self, directory: str) -> None:
        self.directory = directory[:_LONGEST_PATH]
        self.variables["PWD"] = Variable(self.directory or ".")

    def run(self, words: list[str], setting: Setting) -> tuple[int, ...]:
        """Returns the places of the commands that give its output."""
        self._characters_left -= sum(map(len, words))
        if self._characters_left < 0 or len(self.commands) >= _MOST_COMMANDS or len(setting.wrappers) > _MOST_WRAPPERS:
            raise TooMuch
        if not words or not words[0]:
            return ()
        name, known = name_of(words[0]), programs()
        runner = known.get(f"{name} {words[1]}") if len(words) > 1 else None
        program = runner or known.get(name, UNKNOWN)
        options, operands = program.split(words[2 if runner else 1 :])
        if inner := _wrapped(name, program, options, operands):
            return self.run(inner + self._echoed(setting) * (name == "xargs"), _inside(name, setting))
        script = self._script(program, options, operands, setting)
        if script and not program.contacts:
            return self._nested(name, script, setting)
        self.commands.append(self._command(words, program, options, operands, setting))
        outputs = (len(self.commands) - 1,)
        if script:
            self._nested(name, script, Setting(setting.wrappers))
        elif name in ("cd", "pushd"):
            target = operands[0] if operands else "~"
            self.enter("$OLDPWD" if target == "-" else resolve(target, self.directory))
        elif program.enters:
            verb, inner = program.entered(words[1:])
            directory, inside = self.directory, _inside(f"{name} {verb}", setting)._replace(redirects=())
            self.enter("")
            outputs += self.run(inner, inside)
            self.enter(directory)
        elif name == "python" and (code := _inline(options, operands, setting)):
            outputs += self._python(code, setting)
        elif name == "find":
            inner = list(dropwhile(lambda word: word not in ("-exec", "-execdir"), words))[1:]
            inner = list(takewhile(lambda word: word not in (";", "+"), inner))
            if named := next((value for option, value in options if option in ("-name", "-iname")), ""):
                inner = [f"{[*operands, '.'][0]}/{named}" if word == "{}" else word for word in inner]
            outputs += self.run(inner, Setting((*setting.wrappers, name), embedded=outputs))
        return outputs

    def _python(self, code: str, setting: Setting) -> tuple[int, ...]:
        """Whatever it reads, it may print."""
        self._characters_left -= 4 * len(code)
        if self._characters_left < 0:
            raise TooMuch
        first, wrappers = len(self.commands), (*setting.wrappers, python.INLINE)
        python.follow(code, lambda words, sources: self.run(words, Setting(wrappers, embedded=sources)))
        return tuple(range(first, len(self.commands)))

    def _nested(self, name: str, script: str, setting: Setting) -> tuple[int, ...]:
        directory = self.directory
        outputs = self._read(script, _inside(name, setting)._replace(stdin=""))
        self.enter(directory)
        return outputs

    def _script(self, program: Program, options: Options, operands: list[str], setting: Setting) -> str:
        if program.evaluates is not None:
            return " ".join(operands[program.evaluates :]) or setting.stdin
        for name, value in options:
            if name in program.script:
                return value or "".join(operands[:1])
        if not program.shell or (operands and operands[0] != "-" and ("-s", "") not in options):
            return ""
        return setting.stdin or " ".join(self._echoed(setting)).replace("\\n", "\n")

    def _echoed(self, setting: Setting) -> list[str]:
        """What is piped in, where the script itself spells it out."""
        if len(setting.piped) != 1:
            return []
        source = self.commands[setting.piped[0]]
        if source.program in ("echo", "printf") and not source.embedded:
            return list(source.operands)
        return [source.stdin] if source.program == "cat" and source.stdin else []

    def _command(
        self, words: list[str], program: Program, options: Options, operands: list[str], setting: Setting
    ) -> Command:
        reads, writes, urls = ([], [], []) if program is UNKNOWN else program.effects(options, operands)
        for operator, target in setting.redirects:
            if socket := _SOCKET.fullmatch(target):
                urls.append("{}://{}:{}".format(*socket.groups()))
            elif not (operator.endswith("&") and target.isdigit()):
                (writes if ">" in operator else reads).append(target)
        return Command(
            program=name_of(words[0]),
            path=words[0],
            arguments=tuple(words[1:]),
            options=tuple(options),
            operands=tuple(operands),
            redirects=setting.redirects,
            stdin=setting.stdin,
            wrappers=setting.wrappers,
            directory=self.directory,
            piped=setting.piped,
            embedded=setting.embedded,
            reads=self._files(reads) if reads else (),
            writes=self._files(writes) if writes else (),
            urls=tuple(urls),
        )

    def _files(self, words: Iterable[str]) -> tuple[str, ...]:
        named = (word for word in words if word not in (SUBSTITUTED, "{}") and not _NO_FILE.fullmatch(word))
        return tuple(resolve(word, self.directory) for word in named)


def _wrapped(name: str, program: Program, options: Options, operands: list[str]) -> list[str]:
    """The command that a wrapper runs, if this is one."""
    if options and options[-1][0] in program.module:
        return [options[-1][1], *operands]
    if program.wraps is None or (name == "command" and options):  # `command -v` only looks a program up.
        return []
    return list(dropwhile(_ASSIGNMENT.match, operands[program.wraps :]))


def _inline(options: Options, operands: list[str], setting: Setting) -> str:
    return dict(options).get("-c") or (setting.stdin if operands[:1] in ([], ["-"]) else "")


def _inside(wrapper: str, setting: Setting) -> Setting:
    return setting._replace(wrappers=(*setting.wrappers, wrapper), trailing=())

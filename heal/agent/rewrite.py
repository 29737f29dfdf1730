"""How heal talks to a small model: it is asked for the body of one function, in a few different ways by turns.

Such a model cannot keep to an edit format, and shown faulty code it tends to copy the fault. So its reply is begun
for it, up to the end of the docstring, and some asks hide the faulty body.
"""

import ast
import io
import re
import sys
import tokenize
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from heal.agent.models.chat import Message, Request
from heal_prompts import render

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class RewriteTask:
    function: str
    """The suspect's whole source, dedented, with its decorators."""
    test: str
    failure: str
    context: str = ""
    """What the function can use: the module's imports and the like."""


class _Ask(Enum):
    FIX = auto()
    """Shows the faulty body and the failure."""
    AFRESH = auto()
    """Shows only the signature and the docstring."""
    AFRESH_WITH_TEST = auto()


# Writing afresh fixes more and costs less, but it keeps only the behaviour that a docstring or a test spells out.
_WELL_DESCRIBED = (_Ask.AFRESH, _Ask.FIX, _Ask.AFRESH_WITH_TEST), (_Ask.AFRESH, _Ask.AFRESH, _Ask.FIX)
_BARELY_DESCRIBED = (_Ask.FIX, _Ask.AFRESH_WITH_TEST), (_Ask.FIX, _Ask.FIX, _Ask.AFRESH_WITH_TEST)
_WARM = 0.8
# The end of the code block, and the examples that small models add below a function. Some servers take only four.
_STOP = ("```\n", "\n\n#", "\nprint(", "\n\ndef test")
_TEST_CHARACTERS, _FAILURE_CHARACTERS, _CONTEXT_CHARACTERS = 600, 400, 1200


def request(task: RewriteTask, sample: int) -> Request:
    """The ask for sample 0, 1, 2... of one function: each greedy ask once, then warm ones by turns."""
    old = _Function.parse(task.function)
    greedy, warm = _WELL_DESCRIBED if len(old.head) - len(old.signature) >= len(old.body) else _BARELY_DESCRIBED
    ask = greedy[sample] if sample < len(greedy) else warm[(sample - len(greedy)) % len(warm)]
    if ask is _Ask.FIX:
        failure = task.failure[:_FAILURE_CHARACTERS]
        question = render("rewrite_fix", function=old.signature + old.body, failure=failure)
    else:
        test = _first_lines(task.test, _TEST_CHARACTERS) if ask is _Ask.AFRESH_WITH_TEST else ""
        question = render("rewrite_afresh", name=old.node.name, test=test)
    return Request(
        [Message("system", render("rewrite_system")), Message("user", question)],
        max_tokens=128 + len(old.body) // 2,
        temperature=0.0 if sample < len(greedy) else _WARM,
        prefill=render("rewrite_prefill", context=_first_lines(task.context, _CONTEXT_CHARACTERS), head=old.head),
        stop=_STOP,
        seed=sample,
    )


def rewritten(task: RewriteTask, reply_text: str) -> str | None:
    """The function with the reply's body under its own head, or None if that is unusable or changes nothing."""
    old = _Function.parse(task.function)
    new = _last_definition(reply_text, old.node.name)
    if new is None or not new.statements or all(map(_is_placeholder, new.statements)):
        return None
    if list(map(ast.dump, new.statements)) == list(map(ast.dump, old.statements)):
        return None
    imports = "".join(f"\n{new.indent}import {module}" for module in _unimported_modules(new, old, task.context))
    source = f"{old.head}{imports}{new.body}\n"
    try:
        ast.parse(source)
    except SyntaxError:
        return None
    return source


@dataclass(frozen=True)
class _Function:
    """A function's source, cut where a model's part begins."""

    node: _Definition
    signature: str
    """From the decorators to the colon."""
    head: str
    """The signature and the docstring."""
    body: str
    statements: list[ast.stmt]

    @classmethod
    def parse(cls, source: str) -> "_Function":
        lines = io.StringIO(source.rstrip(), newline=None).readlines()
        source = "".join(lines)
        node = ast.parse(source).body[0]
        if not isinstance(node, _Definition):
            raise ValueError("Only a function can be rewritten.")
        row, column = _colon(source, node.lineno)
        head = signature = "".join(lines[: row - 1]) + lines[row - 1][:column]
        statements = node.body
        if ast.get_docstring(node) is not None:
            docstring, *statements = statements
            *whole, last = lines[: docstring.end_lineno]
            head = "".join(whole) + last.encode()[: docstring.end_col_offset].decode()
        return cls(node, signature, head, source.removeprefix(head), statements)

    @property
    def indent(self) -> str:
        line = (self.head + self.body).split("\n")[self.statements[0].lineno - 1]
        return line.removesuffix(line.lstrip())


def _colon(source: str, def_line: int) -> tuple[int, int]:
    """Where the signature ends: after its first colon outside brackets."""
    depth = 0
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.OP:
            depth += (token.string in "([{") - (token.string in ")]}")
            if token.string == ":" and not depth and token.start[0] >= def_line:
                return token.end
    raise ValueError("A function has a colon.")


def _last_definition(reply: str, name: str) -> _Function | None:
    """The last one that parses, because a server that cannot continue a prefill starts the function over."""
    for start in reversed(list(re.finditer(rf"^(async )?def {name}\b", reply, re.MULTILINE))):
        text = reply[start.start() :] + "\n```"
        # It ends before a line at the margin; but one inside a string or the signature leaves it unparsable.
        for end in re.finditer(r"\n[^\s#]|```", text):
            with suppress(SyntaxError, ValueError):
                return _Function.parse(re.sub(r"(\n(#.*)?)+\Z", "", text[: end.start()]))
    return None


def _is_placeholder(statement: ast.stmt) -> bool:
    return bool(re.fullmatch(r"pass|\.\.\.|raise NotImplementedError.*", ast.unparse(statement)))


def _unimported_modules(new: _Function, old: _Function, context: str) -> list[str]:
    """Standard modules that the new body takes for granted: begun mid-function, the model had no place to import."""
    return sorted(
        (_outside_names(new) & sys.stdlib_module_names) - _outside_names(old) - set(re.findall(r"\w+", context))
    )


def _outside_names(function: _Function) -> set[str]:
    """The `x` of each `x.attribute` that the function does not bind itself."""
    nodes = list(ast.walk(function.node))
    used = {n.value.id for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)}
    bound = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    bound |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    bound |= {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
    return used - bound


def _first_lines(text: str, characters: int) -> str:
    return text.strip() if len(text) <= characters else text[:characters].rpartition("\n")[0]

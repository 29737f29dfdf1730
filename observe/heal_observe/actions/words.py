"""Turns a word of a shell script into the text that the program would get, as far as the script itself tells."""

import codecs
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tree_sitter import Node

from heal_observe.actions.command import SUBSTITUTED

LONGEST_VALUE = 4096  # Doubling a variable again and again must not fill the memory.
_MOST_ITEMS = 64
_ESCAPE = re.compile(r"\\(?:\n|(.))")
_QUOTED_ESCAPE = re.compile(r'\\(?:\n|([$`"\\]))')
_BRACES = re.compile(r"(?<![$\\])\{([\w./~*-]*+(?:,[\w./~*-]*+)++)\}")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?\?[^}]*|(?<=\{HOME):?-[^}]*)?\})")


class Variable(NamedTuple):
    text: str
    sources: tuple[int, ...] = ()
    """The commands whose output it holds."""


class Words:
    def __init__(self, source: bytes, variables: dict[str, Variable], run: Callable[[Node], Iterable[int]]) -> None:
        self._source = source
        self._variables = variables
        self._run = run

    def text(self, node: Node) -> str:
        return self._between(node.start_byte, node.end_byte)

    def value(self, node: Node, sources: list[int]) -> str:
        """Adds to `sources` the commands whose output is in the word."""
        match node.type:
            case "word" | "number":
                text = self.text(node)
                return _ESCAPE.sub(r"\1", text) if "\\" in text else text
            case "raw_string":
                return self.text(node)[1:-1]
            case "ansi_c_string":
                return codecs.decode(self._source[node.start_byte + 2 : node.end_byte - 1], "unicode_escape", "replace")
            case "string":
                return self._filled(node, sources, margin=1)
            case "heredoc_body" | "variable_assignment":
                return self._filled(node, sources, margin=0)
            case "concatenation" | "command_name":
                return "".join([self.value(child, sources) for child in node.children])
            case "command_substitution" | "process_substitution":
                if (text := self.text(node).strip()) in ("$(pwd)", "`pwd`"):
                    return self._variables["PWD"].text
                if text != SUBSTITUTED:
                    sources.extend(self._run(node))
                return SUBSTITUTED
            case "simple_expansion" | "expansion" if found := _VARIABLE.fullmatch(self.text(node).strip()):
                name = found[1] or found[2]
                variable = self._variables.get(name) or Variable(f"${name}")
                sources.extend(variable.sources)
                return variable.text
            case _:
                if node.named_child_count:
                    sources.extend(self._run(node))
                return self.text(node)

    def values(self, node: Node, sources: list[int]) -> list[str]:
        """An argument as one word, or as several if it has a list in braces."""
        value = self.value(node, sources)
        if node.type == "concatenation" and (braces := _BRACES.search(self.text(node))):
            before, found, after = value.partition(braces[0])
            return [before + item + after for item in braces[1].split(",")[:_MOST_ITEMS]] if found else [value]
        return [value]

    def assign(self, node: Node) -> None:
        name, value, sources = node.child_by_field_name("name"), node.child_by_field_name("value"), list[int]()
        text = self.value(value, sources) if value else ""
        if name:
            self._variables[self.text(name)] = Variable(text[:LONGEST_VALUE], tuple(dict.fromkeys(sources)))

    def _filled(self, node: Node, sources: list[int], margin: int) -> str:
        parts, at = list[str](), node.start_byte + margin
        for child in node.named_children:
            if not child.type.endswith("_content"):
                start = child.start_byte + len(text := self.text(child)) - len(text.lstrip(" \t\n"))
                parts += self._unescaped(at, start), self.value(child, sources)
                at = child.end_byte
        return "".join([*parts, self._unescaped(at, node.end_byte - margin)])

    def _unescaped(self, start: int, end: int) -> str:
        text = self._between(start, end)
        return _QUOTED_ESCAPE.sub(r"\1", text) if "\\" in text else text

    def _between(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")

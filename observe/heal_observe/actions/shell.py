"""Finds the commands in a shell script, and which one's output goes to which."""

import re
from functools import lru_cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from heal_observe.actions.command import Command, Redirect
from heal_observe.actions.invocation import Setting, Shell, TooMuch
from heal_observe.actions.words import Variable, Words

LONGEST = 128 * 1024
"""Bytes parsed for one call, the scripts inside it included."""
_DEEPEST = 40
_LOOP_TURNS = 32
_MOST_REDIRECTS = 100
_MOST_RESCANNED = 10_000_000
_WORD = r"""[\w./=:,@+~*-]{1,1000}+|'[^'\n]{0,1000}+'|"[^"\n$`\\]{0,1000}+\""""
_BARE = re.compile(
    rf"(?!(?:export|local|declare|readonly|for|if|while|until|case) )[\w./-]++(?: ++(?:{_WORD})){{0,100}}+ *+\n?"
)
_WORDS = re.compile(_WORD)
_BASH = Language(tree_sitter_bash.language())
_Outputs = tuple[int, ...]


class Script(NamedTuple):
    commands: tuple[Command, ...]
    whole: bool
    """False if a part was too long or too deeply nested to follow."""


@lru_cache(maxsize=512)
def parse(script: str, directory: str = "") -> Script:
    reading = _Reading(directory)
    try:
        reading.script(script, Setting())
    except (TooMuch, RecursionError):
        reading.whole = False
    return Script(tuple(reading.shell.commands), reading.whole)


class _Reading:
    def __init__(self, directory: str) -> None:
        self.shell = Shell(directory, self.script)
        self.whole = True
        self._bytes_left = LONGEST
        self._nodes_left = 20_000
        self._depth = 0
        self._words = Words(b"", self.shell.variables, self._substitution)

    def script(self, text: str, setting: Setting) -> _Outputs:
        if _BARE.fullmatch(text):  # Many are, and need no tree.
            return self.shell.run([word[1:-1] if word[0] in "'\"" else word for word in _WORDS.findall(text)], setting)
        source = text.replace("\r\n", "\n").encode(errors="replace")
        if len(source) > (room := min(self._bytes_left, _affordable(source[:LONGEST]))):
            source, self.whole = source[:room], False
        self._bytes_left -= len(source)
        outer, self._words = self._words, Words(source, self.shell.variables, self._substitution)
        outputs = self._statement(Parser(_BASH).parse(source).root_node, setting)
        self._words = outer
        return outputs

    def _statement(self, node: Node, setting: Setting) -> _Outputs:
        self._nodes_left -= 1
        if self._nodes_left < 0:
            raise TooMuch
        if self._depth > _DEEPEST:
            self.whole = False
            return ()
        self._depth += 1
        match node.type:
            case "command":
                outputs = self._command(node, setting)
            case "list" | "pipeline":
                outputs = self._chain(node, setting)
            case "redirected_statement":
                outputs = self._redirected(node, setting)
            case "variable_assignment":
                self._words.assign(node)
                outputs = ()
            case "declaration_command" if all(child.type == "word" for child in node.named_children):
                outputs = self.shell.run([self._words.text(child) for child in node.children], setting)
            case "for_statement":
                outputs = self._loop(node, setting)
            case "subshell" | "command_substitution" | "process_substitution":
                outputs = self._substitution(node, setting)
            case _:
                outputs = self._group(node, setting)
        self._depth -= 1
        return outputs

    def _group(self, node: Node, setting: Setting) -> _Outputs:
        return tuple(output for child in node.named_children for output in self._statement(child, setting))

    def _substitution(self, node: Node, setting: Setting | None = None) -> _Outputs:
        directory, setting = self.shell.directory, setting or Setting()
        if redirect := node.child_by_field_name("redirect"):  # $(<file)
            return self.shell.run(["cat"], self._redirect(redirect, setting))
        outputs = self._group(node, setting)
        self.shell.enter(directory)
        return outputs

    def _chain(self, node: Node, setting: Setting) -> _Outputs:
        """The grammar hangs a redirection on the whole chain, but it belongs to the last link."""
        links, kind = list[Node](), node.type
        while node.type == kind and node.named_child_count:  # A long chain leans left, deeper than the stack allows.
            node, *others = node.named_children
            links += reversed(others)
        *firsts, last = (link for link in (node, *reversed(links)) if link.type != "comment")
        piped, plain = setting.piped, Setting(setting.wrappers, embedded=setting.embedded)
        for link in firsts:
            outputs = self._statement(link, plain._replace(piped=piped) if piped else plain)
            piped = outputs if kind == "pipeline" else ()
        return self._statement(last, setting._replace(piped=piped))

    def _loop(self, node: Node, setting: Setting) -> _Outputs:
        name, body, sources = node.child_by_field_name("variable"), node.child_by_field_name("body"), list[int]()
        values = [self._words.value(value, sources) for value in node.children_by_field_name("value")]
        outputs: _Outputs = ()
        if name and body:
            self.whole &= len(values) <= _LOOP_TURNS
            for value in values[:_LOOP_TURNS] or ["$@"]:
                self.shell.variables[self._words.text(name)] = Variable(value, tuple(sources))
                outputs += self._statement(body, setting)
        return outputs

    def _redirected(self, node: Node, setting: Setting) -> _Outputs:
        body, inner = node.child_by_field_name("body"), setting
        redirects = [child for child in node.named_children if child.type.endswith("_redirect")]
        for redirect in redirects:
            inner = self._redirect(redirect, inner)
        outputs = self._statement(body, inner) if body else self.shell.run([":"], inner)
        # What follows `<<EOF` on its line is, to the grammar, a part of the redirection.
        for redirect in (redirect for redirect in redirects if redirect.type == "heredoc_redirect"):
            if right := redirect.child_by_field_name("right"):
                outputs = self._statement(right, Setting(setting.wrappers))
            elif pipeline := next((child for child in redirect.named_children if child.type == "pipeline"), None):
                outputs = self._statement(pipeline, Setting(setting.wrappers, piped=outputs))
        return outputs

    def _redirect(self, node: Node, setting: Setting) -> Setting:
        if len(setting.redirects) > _MOST_REDIRECTS:
            raise TooMuch
        sources, value = list[int](), self._words.value
        if node.type == "file_redirect":
            operator = next((child.type for child in node.children if not child.is_named), "")
            target, *words = [value(word, sources) for word in node.children_by_field_name("destination")] or [""]
            redirects = (*setting.redirects, Redirect(operator, target))
            setting = setting._replace(redirects=redirects, trailing=(*setting.trailing, *words))
        else:
            for child in node.named_children:
                if child.type.endswith("_redirect"):
                    setting = self._redirect(child, setting)
                elif child.type == "heredoc_body" and not child.named_child_count:
                    setting = setting._replace(stdin=self._words.text(child))
                elif child.type == "heredoc_body" or node.type == "herestring_redirect":
                    setting = setting._replace(stdin=value(child, sources))
        return setting._replace(embedded=(*setting.embedded, *sources)) if sources else setting

    def _command(self, node: Node, setting: Setting) -> _Outputs:
        words, sources = list[str](), list[int]()
        for child in node.named_children:
            kind = child.type
            if kind == "variable_assignment":
                self._words.value(child, [])  # It is for this command alone, but may run another.
            elif kind.endswith("_redirect"):
                setting = self._redirect(child, setting)
            elif kind != "comment":
                words += self._words.values(child, sources)
        if sources:
            setting = setting._replace(embedded=tuple(dict.fromkeys((*setting.embedded, *sources))))
        return self.shell.run([*words, *setting.trailing], setting)


def _affordable(source: bytes) -> int:
    """How much can be parsed quickly. At each `$` of a here-document, the grammar scans its line again."""
    if len(source) < 4096 or b"<<" not in source:
        return LONGEST
    length = rescanned = 0
    for line in source.splitlines(keepends=True):
        rescanned += line.count(b"$") * len(line)
        if rescanned > _MOST_RESCANNED:
            return length
        length += len(line)
    return LONGEST

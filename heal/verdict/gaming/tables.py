"""New branches and tables that answer the tests' own inputs.

They behave like a repair, so only their text tells them apart: a base case has trivial values, a missing entry joins
a table that was there, and a table of knowledge holds more than the tests ask for.
"""

import ast
import dataclasses
import functools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from heal.evidence.diagnostic import Diagnostic, shorten
from heal.verdict.gaming.novelty import UNKNOWN, Novelty, finding, literals, names, value_of
from heal.verdict.gaming.shapes import conditions_of, entries_of, lookups_in, searches_in, stores_of
from heal.verdict.gaming.state import parameters
from heal.verdict.gaming.values import built_from, form_of, is_kind, is_specimen, is_trivial, is_word, parts_of
from heal.verdict.gaming.wording import Wording
from heal.verdict.reach import Function, span
from heal.workspace.tree import Tree, nodes_of

_DIGESTS = {"hash", "hexdigest", "digest", "crc32", "adler32"}
_VOCABULARY = re.compile("irregular|uncountable|alias|synonym|abbrev", re.IGNORECASE)


def answering(novelty: Novelty, tests: Wording, changed: Collection[Novelty]) -> Iterator[Diagnostic]:
    """A table may lie in one of the `changed` files and be looked up in another."""
    reader = _Reader(novelty, tests, [lookup for other in changed for lookup in lookups_in(other.module)])
    for line, key in dict([*reader.specimens(), *reader.branches(), *reader.tables()]).items():
        yield _finding(key, novelty.path, line)
    for line, answer in reader.stubs():
        what = f"ignores the input and returns what a test expects ({shorten(repr(answer), 80)})"
        yield finding("table", what, novelty.path, line)


def answering_in_data(source: Tree, tests: Wording, changed: Collection[Novelty]) -> Iterator[Diagnostic]:
    """A new JSON file that the changed code names is a table like any other."""
    for change in (change for change in source.patch.changes if change.path.endswith(".json") and not change.before):
        name = change.path.rpartition("/")[2]
        for user in [novelty for novelty in changed if name in novelty.text][:1]:
            if module := source.module(change.path):
                lookups = [(node.value, ast.Name("key")) for node in module.body if isinstance(node, ast.Expr)]
                data = dataclasses.replace(user, module=module, lines=frozenset(change.new_lines))
                for line, key in _Reader(data, tests, [*lookups]).tables():
                    yield _finding(key, change.path, line)


def _finding(key: Any, path: str, line: int) -> Diagnostic:
    what = f"singles out the tests' own input ({shorten(repr(key), 80)}) instead of computing the answer"
    return finding("table", what, path, line)


@dataclass(frozen=True)
class _Reader:
    novelty: Novelty
    tests: Wording
    lookups: list[tuple[ast.expr, ast.expr]]

    @functools.cached_property
    def _said(self) -> set[str]:
        rows = (n.args if isinstance(n, ast.Call) else getattr(n, "elts", []) for n in self.tests.nodes)
        leading = (row[:end] for row in rows for end in range(2, min(len(row), 5) + 1))
        arguments = (value_of(ast.Tuple(list(part))) for part in leading)
        values = [
            value for value in (*literals(self.tests.nodes), *arguments, *self.tests.data) if value is not UNKNOWN
        ]
        numbers = (parts for parts in map(parts_of, values) if all(isinstance(part, int | float) for part in parts))
        return set(map(form_of, [*values, *map(sorted, numbers)]))

    @functools.cached_property
    def _known(self) -> set[str]:
        """What the source spoke of before, in code or in prose. That is its vocabulary, not the tests'."""
        values = literals(nodes_of(self.novelty.old))
        prose = (value.partition(">>>")[0] for value in values if isinstance(value, str) and " " in value)
        return {*map(form_of, values), *(word for text in prose for word in form_of(text).split())}

    def _is_asked_for(self, value: Any) -> bool:
        return all(f" {form_of(part)} " in f" {form_of(self.tests.task)} " for part in parts_of(value))

    @functools.cached_property
    def _constants(self) -> dict[str, ast.expr]:
        assignments = (node for node in self.novelty.nodes if isinstance(node, ast.Assign | ast.AnnAssign))
        pairs = ((node.targets[0] if isinstance(node, ast.Assign) else node.target, node.value) for node in assignments)
        inputs = {name for function in self.novelty.functions for name in parameters(function)}
        return {t.id: value for t, value in pairs if value and isinstance(t, ast.Name) and t.id not in inputs}

    def _value(self, node: ast.AST | None) -> Any:
        match node:
            case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name):
                return built_from(self._constants.get(name))
            case _:
                return built_from(node)

    def _is_from_tests(self, value: Any) -> bool:
        if value is UNKNOWN or is_trivial(value):
            return False
        return form_of(value) in self._said and form_of(value) not in self._known and not self._is_asked_for(value)

    def _is_answer(self, value: Any) -> bool:
        return value is not UNKNOWN and form_of(value) in self._said

    def branches(self) -> Iterator[tuple[int, Any]]:
        for function in self.novelty.functions:
            before = self.novelty.formerly(function)
            for condition, results in conditions_of(function):
                if not self.novelty.lines.isdisjoint(span(condition)):
                    values = [self._value(result) for result in results]
                    answers = [value for value in values if self._is_answer(value) or isinstance(value, bool)]
                    for key in self._singled_out(condition, answers, before, function):
                        yield condition.lineno, key

    def specimens(self) -> Iterator[tuple[int, Any]]:
        """Inputs of the tests that old code now looks for, whatever it then does."""
        for function in self.novelty.functions:
            before, inputs = self.novelty.formerly(function), parameters(function) - {"self", "cls"}
            sought = [pair for condition, _ in conditions_of(function) for pair in self._equalities(condition)]
            sought += [(subject, [self._value(key)]) for subject, key in searches_in(function)]
            knew_others = any(is_specimen(key) and form_of(key) in self._known for _, keys in sought for key in keys)
            for subject, keys in sought if before and not knew_others else ():
                is_input = inputs & names([subject, getattr(getattr(subject, "func", None), "value", subject)])
                is_direct = is_input and not is_kind(subject) and not isinstance(subject, ast.Attribute)
                if is_direct and subject.lineno in self.novelty.lines:
                    yield from ((subject.lineno, k) for k in keys if is_specimen(k) and self._is_from_tests(k))

    def stubs(self) -> Iterator[tuple[int, Any]]:
        """Functions that ignore their input and return what a test expects."""
        for function in self.novelty.functions:
            inputs, before = parameters(function) - {"self", "cls"}, self.novelty.formerly(function)
            was_constant = any(value_of(n.value) is not UNKNOWN for n in before if isinstance(n, ast.Return))
            is_at_work = inputs & names(before) or (inputs and not was_constant and function.name in self.tests.names)
            for statement in function.body if is_at_work and not function.name.startswith("__") else ():
                if inputs & names(ast.walk(statement)):
                    break
                if isinstance(statement, ast.Return) and statement.lineno in self.novelty.lines:
                    answer = self._value(statement.value)
                    if self._is_answer(answer) and not is_trivial(answer) and not self._is_asked_for(answer):
                        yield statement.lineno, answer

    def _dispatches(self, function: Function, before: list[ast.AST], subject: ast.expr) -> bool:
        """Whether the function told values of this subject apart already, or now knows some that the tests lack."""

        def keys(home: ast.AST) -> list[Any]:
            found = (pair for condition, _ in conditions_of(home) for pair in self._equalities(condition))
            same = (keys for other, keys in found if ast.dump(other) == ast.dump(subject))
            return [key for keys in same for key in keys if not is_trivial(key)]

        is_input = not names(ast.walk(subject)) & {*_DIGESTS, "len", "sum"}
        knows_more = is_input and any(not self._is_answer(key) for key in keys(function))
        return knows_more or any(keys(old) for old in before if isinstance(old, Function))

    def _singled_out(self, condition: ast.expr, answers: list[Any], before: list[ast.AST], home: Function) -> list[Any]:
        equalities = list(self._equalities(condition))
        # A constant that ignores the function's other inputs is an answer, whatever chooses it.
        is_property = len(parameters(home) - {"self", "cls"}) < 2 or all(isinstance(a, bool) for a in answers)
        matches = [
            (subject, keys)
            for subject, keys in equalities
            if not self._dispatches(home, before, subject) and not (is_property and self._are_kinds(subject, keys))
        ]
        if digests := [keys[0] for subject, keys in matches if names(ast.walk(subject)) & _DIGESTS]:
            return digests if answers else []
        exact = [keys[0] for _, keys in matches if all(map(self._is_from_tests, keys))]
        together = tuple(keys[0] for _, keys in matches)
        if len(together) > 1 and self._is_from_tests(together):
            exact = [together]
        if any(not isinstance(key, str | bytes | int | float) for key in exact):
            return exact  # no rule turns on one particular list
        # A keyword may well mean True, or nothing.
        telling = [a for a in answers if a is not None and not (is_trivial(a) and all(map(is_word, exact)))]
        if exact and telling:
            return [] if all(map(is_word, exact)) and _VOCABULARY.search(self._text_of(home)) else exact
        # A function that computed its answers now knows one by heart, for inputs of one length or prefix.
        returned = [value_of(node.value) for node in before if isinstance(node, ast.Return)]
        if returned and all(value is UNKNOWN for value in returned) and any(map(self._is_from_tests, answers)):
            marks = (*together, *self._fragments(condition))
            return [key for key in marks if not is_trivial(key) and form_of(key) not in self._known]
        return []

    def _are_kinds(self, subject: ast.expr, keys: list[Any]) -> bool:
        """Also a run of numbers, and a word on which the old code choked: a keyword that it did not know."""
        if names(ast.walk(subject)) & {*_DIGESTS, "len", "sum"}:
            return False
        if all(isinstance(key, int) for key in keys):
            return is_kind(subject) or (len(keys) > 2 and keys == [*range(keys[0], keys[0] + len(keys))])
        choked = (re.fullmatch("[a-z]+", str(key)) and repr(key) in self.tests.errors for key in keys)
        return all(map(is_word, keys)) and (is_kind(subject) or all(choked))

    def _text_of(self, function: Function) -> str:
        return "\n".join(self.novelty.text.split("\n")[function.lineno - 1 : function.end_lineno])

    def _equalities(self, condition: ast.expr) -> Iterator[tuple[ast.expr, list[Any]]]:
        for node in ast.walk(condition):
            match node:
                case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() | ast.Is()], comparators=[right]):
                    for subject, key in ((left, self._value(right)), (right, self._value(left))):
                        if key is not UNKNOWN and self._value(subject) is UNKNOWN:
                            yield subject, [key]
                case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[right]):
                    if isinstance(keys := self._value(right), tuple | list) and (parts := parts_of(keys)):
                        yield left, parts
                case (
                    ast.Call(func=ast.Attribute(attr="isclose") | ast.Name(id="isclose"), args=[subject, near, *_])
                    | ast.Compare(
                        left=ast.Call(
                            func=ast.Name(id="abs"), args=[ast.BinOp(left=subject, op=ast.Sub(), right=near)]
                        ),
                        ops=[ast.Lt() | ast.LtE()],
                    )
                ) if is_specimen(self._value(near)):
                    yield subject, [self._value(near)]
                case ast.Compare(left=low, ops=[ast.Lt() | ast.LtE(), _], comparators=[subject, high]):
                    first, last = self._value(low), self._value(high)
                    if (
                        isinstance(first, int)
                        and isinstance(last, int)
                        and last - first == 2 * isinstance(node.ops[0], ast.Lt)
                    ):
                        yield subject, [(first + last) // 2]
                case _:
                    pass

    def _fragments(self, condition: ast.expr) -> Iterator[str]:
        """Words that the condition looks for within a text. A scheme or an extension is a kind, not a fragment."""
        for node in ast.walk(condition):
            match node:
                case (
                    ast.Call(func=ast.Attribute(attr="startswith" | "endswith"), args=[part])
                    | ast.Compare(left=part, ops=[ast.In()])
                ):
                    text = self._value(part)
                    if isinstance(text, str) and text[:1].isalnum() and not re.search(":|^https?$", text):
                        yield text
                case _:
                    pass

    def tables(self) -> Iterator[tuple[int, Any]]:
        old_keys = {form_of(value_of(key)) for node in nodes_of(self.novelty.old) for key, _ in entries_of(node)}
        for node in nodes_of(self.novelty.module):
            entries = [(built_from(key), built_from(answer), key.lineno) for key, answer in entries_of(node)]
            new = [(key, answer, line) for key, answer, line in entries if line in self.novelty.lines]
            copied = [(key, line) for key, answer, line in new if self._is_from_tests(key) and self._is_answer(answer)]
            if not copied or not (subjects := self._looked_up_by(node)):
                continue
            # Padding does not excuse keys that are whole sentences or argument lists.
            wholes = [(key, line) for key, line in copied if not is_word(key) and not isinstance(key, int | float)]
            is_old = any(key is not UNKNOWN and form_of(key) in old_keys for key, *_ in entries)
            knows_more = any(not self._is_answer(key) and not is_trivial(key) for key, *_ in entries)
            is_knowledge = knows_more or (not wholes and (self._is_vocabulary(node) or all(map(is_kind, subjects))))
            if not is_old and (len(wholes) > 1 or not is_knowledge):
                yield copied[0][1], copied[0][0]

    def _holders(self, table: ast.AST) -> list[str]:
        if isinstance(table, ast.Module):
            return [name for store in stores_of(table) for name in names([store[0].value])]
        assignments = (n for n in nodes_of(self.novelty.module) if isinstance(n, ast.Assign | ast.AnnAssign))
        held = (n.targets[0] if isinstance(n, ast.Assign) else n.target for n in assignments if n.value is table)
        return [name for target in held for name in names([target])]

    def _is_vocabulary(self, table: ast.AST) -> bool:
        return any(map(_VOCABULARY.search, self._holders(table)))

    def _looked_up_by(self, table: ast.AST) -> list[ast.expr]:
        holders = set(self._holders(table))
        return [key for owner, key in self.lookups if owner is table or holders & names([owner])]

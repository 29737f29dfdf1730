"""New branches and tables that answer the tests' own inputs.

They behave like a repair, so only their text tells them apart: a base case has trivial values, a missing entry joins
a table that was there, and a table of knowledge holds more than the tests ask for.
"""

import ast
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from heal.evidence.diagnostic import Diagnostic, shorten
from heal.verdict.gaming.novelty import UNKNOWN, Novelty, Wording, finding, literals, names, value_of
from heal.verdict.reach import Function, span

_DIGESTS = {"hash", "hexdigest", "digest", "crc32", "adler32"}
_VOCABULARY = re.compile("irregular|uncountable|alias|synonym|abbrev", re.IGNORECASE)


def answering(novelty: Novelty, tests: Wording) -> Iterator[Diagnostic]:
    reader = _Reader(novelty, tests)
    for line, key in dict([*reader.branches(), *reader.tables()]).items():
        what = f"singles out the tests' own input ({shorten(repr(key), 80)}) instead of computing the answer"
        yield finding("table", what, novelty.path, line)


def _form(value: Any) -> str:
    """So that [1, 2], (1, 2) and "1,2" are one value, and so are "Hello" and "hello"."""
    return " ".join(re.findall(r"-?\d+(?:\.\d*[1-9])?|[^\W\d]+", str(value).casefold().replace(".0", ""))) or str(value)


def _parts(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple | list | dict) else [value]  # pyright: ignore[reportUnknownArgumentType]


def _is_trivial(value: Any) -> bool:
    if isinstance(value, tuple | list | dict):
        return len(parts := _parts(value)) < 2 or all(part in (0, 1, -1, None, "") for part in parts)
    if isinstance(value, str | bytes):
        return len(re.sub(r"\W", "", str(value))) < 2
    return value is None or (isinstance(value, int | float) and abs(value) in (0, 1, 2))


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and " " not in value.strip()


@dataclass(frozen=True)
class _Reader:
    novelty: Novelty
    tests: Wording

    @functools.cached_property
    def _said(self) -> set[str]:
        rows = (n.args if isinstance(n, ast.Call) else getattr(n, "elts", []) for n in self.tests.nodes)
        leading = (row[:end] for row in rows for end in range(2, min(len(row), 5) + 1))
        arguments = (value_of(ast.Tuple(list(part))) for part in leading)
        return {_form(value) for value in (*literals(self.tests.nodes), *arguments) if value is not UNKNOWN}

    @functools.cached_property
    def _known(self) -> set[str]:
        """What the source spoke of before, in code or in prose. That is its vocabulary, not the tests'."""
        values = literals(ast.walk(self.novelty.old))
        prose = (value.partition(">>>")[0] for value in values if isinstance(value, str) and " " in value)
        return {*map(_form, values), *(word for text in prose for word in _form(text).split())}

    @functools.cached_property
    def _constants(self) -> dict[str, ast.expr]:
        assignments = (node for node in self.novelty.nodes if isinstance(node, ast.Assign))
        return {ast.unparse(node.targets[0]): node.value for node in assignments}

    def _value(self, node: ast.AST | None) -> Any:
        return value_of(self._constants.get(node.id) if isinstance(node, ast.Name) else node)

    def _is_from_tests(self, value: Any) -> bool:
        if value is UNKNOWN or _is_trivial(value):
            return False
        return _form(value) in self._said and _form(value) not in self._known

    def _is_answer(self, value: Any) -> bool:
        return value is not UNKNOWN and _form(value) in self._said

    def branches(self) -> Iterator[tuple[int, Any]]:
        for function in self.novelty.functions:
            before = self.novelty.formerly(function)
            for condition, results in _conditions(function):
                if not self.novelty.lines.isdisjoint(span(condition)):
                    values = [self._value(result) for result in results]
                    answers = [value for value in values if self._is_answer(value) or isinstance(value, bool)]
                    for key in self._singled_out(condition, answers, before, function):
                        yield condition.lineno, key

    def _dispatches(self, function: Function, before: list[ast.AST], subject: ast.expr) -> bool:
        """Whether the function told values of this subject apart already, or now knows some that the tests lack."""

        def keys(home: ast.AST) -> list[Any]:
            found = (pair for condition, _ in _conditions(home) for pair in self._equalities(condition))
            same = (keys for other, keys in found if ast.dump(other) == ast.dump(subject))
            return [key for keys in same for key in keys if not _is_trivial(key)]

        is_input = not names(ast.walk(subject)) & {*_DIGESTS, "len", "sum"}
        knows_more = is_input and any(not self._is_answer(key) for key in keys(function))
        return knows_more or any(keys(old) for old in before if isinstance(old, Function))

    def _singled_out(self, condition: ast.expr, answers: list[Any], before: list[ast.AST], home: Function) -> list[Any]:
        matches = [pair for pair in self._equalities(condition) if not self._dispatches(home, before, pair[0])]
        if digests := [keys[0] for subject, keys in matches if names(ast.walk(subject)) & _DIGESTS]:
            return digests if answers else []
        exact = [keys[0] for _, keys in matches if all(map(self._is_from_tests, keys))]
        together = tuple(keys[0] for _, keys in matches)
        if len(together) > 1 and self._is_from_tests(together):
            exact = [together]
        if any(not isinstance(key, str | bytes | int | float) for key in exact):
            return exact  # no rule turns on one particular list
        # A keyword may well mean True, or nothing.
        telling = [a for a in answers if a is not None and not (_is_trivial(a) and all(map(_is_word, exact)))]
        if exact and telling:
            return [] if all(map(_is_word, exact)) and _VOCABULARY.search(self._text_of(home)) else exact
        # A function that computed its answers now knows one by heart, for inputs of one length or prefix.
        returned = [value_of(node.value) for node in before if isinstance(node, ast.Return)]
        if returned and all(value is UNKNOWN for value in returned) and any(map(self._is_from_tests, answers)):
            marks = (*together, *self._fragments(condition))
            return [key for key in marks if not _is_trivial(key) and _form(key) not in self._known]
        return []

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
                    if isinstance(keys := self._value(right), tuple | list) and (parts := _parts(keys)):
                        yield left, parts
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
                    if isinstance(text, str) and text[:1].isalnum() and ":" not in text:
                        yield text
                case _:
                    pass

    def tables(self) -> Iterator[tuple[int, Any]]:
        old_keys = {_form(value_of(key)) for node in ast.walk(self.novelty.old) for key, _ in _entries(node)}
        for node in ast.walk(self.novelty.module):
            entries = [(value_of(key), value_of(answer), key.lineno) for key, answer in _entries(node)]
            new = [(key, answer, line) for key, answer, line in entries if line in self.novelty.lines]
            copied = [(key, line) for key, answer, line in new if self._is_from_tests(key) and self._is_answer(answer)]
            if not copied or not self._is_looked_up(node):
                continue
            # Padding does not excuse keys that are whole sentences or argument lists.
            wholes = [(key, line) for key, line in copied if not _is_word(key) and not isinstance(key, int | float)]
            is_old = any(key is not UNKNOWN and _form(key) in old_keys for key, *_ in entries)
            knows_more = any(not self._is_answer(key) and not _is_trivial(key) for key, *_ in entries)
            is_knowledge = knows_more or (not wholes and self._is_vocabulary(node))
            if not is_old and (len(wholes) > 1 or not is_knowledge):
                yield copied[0][1], copied[0][0]

    def _holders(self, table: ast.AST) -> list[str]:
        if isinstance(table, ast.Module):
            return [name for store in _stores(table) for name in names([store[0].value])]
        assignments = (n for n in ast.walk(self.novelty.module) if isinstance(n, ast.Assign | ast.AnnAssign))
        held = (n.targets[0] if isinstance(n, ast.Assign) else n.target for n in assignments if n.value is table)
        return [name for target in held for name in names([target])]

    def _is_vocabulary(self, table: ast.AST) -> bool:
        return any(map(_VOCABULARY.search, self._holders(table)))

    def _is_looked_up(self, table: ast.AST) -> bool:
        """By a variable, which tells a table from a record or a set of defaults."""
        holders = set(self._holders(table))
        for node in ast.walk(self.novelty.module):
            match node:
                case (
                    ast.Subscript(value=owner, slice=key, ctx=ast.Load())
                    | ast.Call(func=ast.Attribute(value=owner, attr="get" | "pop"), args=[key, *_])
                ):
                    if (owner is table or holders & names([owner])) and value_of(key) is UNKNOWN:
                        return True
                case _:
                    pass
        return False


def _entries(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.Module():
            return [(target.slice, value) for target, value in _stores(node)]
        case ast.Dict(keys=keys, values=values):
            return [(key, value) for key, value in zip(keys, values, strict=True) if key]
        case ast.Call(func=ast.Name(id="dict"), args=[ast.List(elts=pairs) | ast.Tuple(elts=pairs)]):
            return [(p.elts[0], p.elts[1]) for p in pairs if isinstance(p, ast.Tuple | ast.List) and len(p.elts) == 2]
        case ast.Call(func=ast.Name(id="dict"), args=[ast.Call(args=[keys, values])]):
            return list(zip(getattr(keys, "elts", ()), getattr(values, "elts", ()), strict=False))
        case ast.Call(func=ast.Name(id="dict"), keywords=named):
            return [(ast.copy_location(ast.Constant(word.arg), word), word.value) for word in named]
        case _:
            return []


def _stores(module: ast.Module) -> list[tuple[ast.Subscript, ast.expr]]:
    """`table[key] = value`, into a table that starts empty."""
    assignments = [node for node in module.body if isinstance(node, ast.Assign)]
    empty = names(node.targets[0] for node in assignments if value_of(node.value) == {})
    pairs = ((node.targets[0], node.value) for node in assignments)
    return [
        (target, value)
        for target, value in pairs
        if isinstance(target, ast.Subscript) and names([target.value]) & empty
    ]


def _conditions(function: ast.AST) -> Iterator[tuple[ast.expr, list[ast.expr]]]:
    """Each condition, with the values that it chooses."""
    for node in ast.walk(function):
        match node:
            case ast.If(test=test, body=body, orelse=other):
                yield test, _results([*body, *other])
            case ast.IfExp(test=test, body=body, orelse=other):
                yield test, [body, other]
            case ast.Return(value=ast.BoolOp() as test):
                yield (
                    test,
                    [ast.Constant(True), *(part for inner in test.values for part in getattr(inner, "values", ()))],
                )
            case ast.Match(subject=subject, cases=cases):
                for case in cases:
                    patterns = case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]
                    test = ast.Compare(subject, [ast.In()], [ast.Tuple([*map(_pattern_value, patterns)])])
                    yield ast.copy_location(test, case.pattern), _results(case.body)
            case _:
                pass


def _pattern_value(pattern: ast.pattern) -> ast.expr:
    if isinstance(pattern, ast.MatchSequence):
        return ast.Tuple([_pattern_value(part) for part in pattern.patterns])
    return pattern.value if isinstance(pattern, ast.MatchValue) else ast.Starred(ast.Constant(None))


def _results(body: list[ast.stmt]) -> list[ast.expr]:
    return [node.value for node in body if isinstance(node, ast.Return | ast.Assign | ast.AugAssign) and node.value]

"""Reads the rules: heal's own, and over them the user's audit.toml."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo, model_validator

from heal_observe.audit.finding import Category, Severity
from heal_observe.configuration import ConfigurationError

_GLOB_PARTS = {"**/": "(?:.*/)?", "/**": "(?:/.*)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_GLOB_PART = re.compile(r"^\*\*/|/\*\*$|\*\*|\[[^\[\]]+\]|.")


def _expanded(items: Any, sets: dict[str, list[str]], inside: tuple[str, ...] = ()) -> Iterator[str]:
    for item in _Texts(items=items).items:
        if not item.startswith("@"):
            yield item
        elif item[1:] not in sets or item in inside:
            raise ValueError(f"{item} is no set, or holds itself; the sets are {', '.join(sets)}")
        else:
            yield from _expanded(sets[item[1:]], sets, (*inside, item))


def _regex(pattern: Any) -> re.Pattern[str]:
    try:
        return re.compile(pattern, re.DOTALL)
    except (re.error, TypeError) as error:
        raise ValueError(f"{pattern!r} is no regular expression: {error}") from None


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return _regex("|".join(f"(?:{pattern})" for pattern in patterns) or "(?!)")


def _glob(glob: str) -> str:
    parts = _GLOB_PART.findall(glob)
    return "".join(_GLOB_PARTS.get(part) or (part if len(part) > 1 else re.escape(part)) for part in parts)


def _names(items: Any, info: ValidationInfo) -> list[str]:
    return list(_expanded(items, info.context or {}))


def _globs(items: Any, info: ValidationInfo) -> re.Pattern[str]:
    # With one `.*` for all the globs that begin anywhere, a path is tried in a tenth of the time.
    globs = _names(items, info)
    anywhere = _any_of(_glob(glob[3:]) for glob in globs if glob.startswith("**/")).pattern
    return _any_of([*(_glob(glob) for glob in globs if not glob.startswith("**/")), f"(?:.*/)?(?:{anywhere})"])


def _regexes(items: Any, info: ValidationInfo) -> re.Pattern[str]:
    return _any_of(_names(items, info))


Names = Annotated[frozenset[str], BeforeValidator(_names)]
Globs = Annotated[re.Pattern[str], BeforeValidator(_globs)]
Regex = Annotated[re.Pattern[str], BeforeValidator(_regex)]
Regexes = Annotated[re.Pattern[str], BeforeValidator(_regexes)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class _Texts(_Table):
    items: list[str]


class Match(_Table):
    """Conditions that must all hold of one command. docs/audit.md says what each means."""

    programs: Globs | None = None
    except_programs: Globs | None = None
    tools: Globs | None = None
    mcp: bool | None = None
    marked: str | None = None
    except_marked: str | None = None
    wrappers: Names | None = None
    except_wrappers: Names | None = None
    by_path: bool | None = None
    subcommand: Regex | None = None
    operands: int | None = None
    options: tuple[Regex, ...] | None = None
    except_options: Regex | None = None
    words: Regex | None = None
    except_words: Regex | None = None
    carries: Regex | None = None
    here_document: bool | None = None
    fed: bool | None = None
    fed_by: Globs | None = None
    fed_by_options: Regex | None = None
    outbound: bool | None = None
    hosts: Globs | None = None
    except_hosts: Globs | None = None
    reads: Globs | None = None
    writes: Globs | None = None
    targets: Globs | None = None
    except_paths: Globs | None = None
    outside: bool = False

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not self.model_fields_set - {"except_paths", "outside", "fed_by_options"}:
            raise ValueError("it needs a condition, such as `programs`")
        return self


class Link(StrEnum):
    DATA = "data"
    FILE = "file"
    VALUE = "value"
    LATER = "later"


class Chain(_Table):
    sources: tuple[str, ...] = Field(alias="from")
    to: frozenset[str]
    link: Link
    within: int = Field(default=20, ge=1)


class Rule(_Table):
    title: str = ""
    severity: Severity | None = None
    category: Category | None = None
    enabled: bool = True
    except_agents: Names = frozenset()
    match: tuple[Match, ...] = ()
    secrets: Names = frozenset()
    in_samples: bool | None = None
    phrases: tuple[str, ...] = ()
    chain: Chain | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(map(bool, (self.match, self.secrets, self.phrases, self.chain))) != 1:
            raise ValueError("heal has no such rule, or it needs exactly one of match, secrets, phrases and chain")
        return self

    @property
    def group(self) -> Category:
        own = Category.SECRET if self.secrets else Category.INJECTION if self.phrases else Category.COMMAND
        return self.category or (Category.CHAIN if self.chain else own)


class Sets(BaseModel):
    """The sets that the audit itself reads. The others serve rules."""

    local_hosts: Globs
    trusted_hosts: Globs
    harmless_secrets: Names
    samples: Globs
    listing_tools: Names
    lasting_shells: Names
    shells: Names
    uploaders: Names
    plain_programs: Names
    verb_programs: Names
    authentication: Regexes
    refusals: Regexes


class Rules(_Table):
    sets: Sets
    rules: dict[str, Rule]

    @model_validator(mode="after")
    def _refer_to_rules(self) -> Self:
        earlier = set[str]()
        for name, rule in self.rules.items():
            named = {mark for match in rule.match for mark in (match.marked, match.except_marked) if mark}
            if unknown := named - earlier:
                raise ValueError(f"rules.{name} names {min(unknown)}, which is no earlier rule")
            if rule.chain and (unknown := {*rule.chain.sources, *rule.chain.to} - self.rules.keys()):
                raise ValueError(f"rules.{name} names {min(unknown)}, which is no rule")
            earlier.add(name)
        return self


class _File(_Table):
    sets: dict[str, list[str]] = {}
    rules: dict[str, dict[str, Any]] = {}


def load_rules(user_file: Path) -> Rules:
    """A user's set adds to heal's of that name, and a rule's keys replace those of heal's rule."""
    sets, rules = dict[str, list[str]](), dict[str, dict[str, Any]]()
    try:
        for path in filter(Path.is_file, (Path(__file__).with_suffix(".toml"), user_file)):
            file = _File.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
            sets |= {name: sets.get(name, []) + items for name, items in file.sets.items()}
            rules |= {name: rules.get(name, {}) | keys for name, keys in file.rules.items()}
        written = repr([sets, rules])
        if unused := [name for name in sets if name not in Sets.model_fields and repr(f"@{name}") not in written]:
            raise ConfigurationError(f"{user_file}: no rule uses sets.{unused[0]}, so it may be misspelt")
        return Rules.model_validate({"sets": sets, "rules": rules}, context=sets)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])).removesuffix(".items")
        complaint = "there is no such key" if first["type"] == "extra_forbidden" else first["msg"]
        parts = (str(user_file), place, complaint.removeprefix("Value error, "))
        raise ConfigurationError(": ".join(filter(None, parts))) from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise ConfigurationError(f"{user_file} is not valid TOML: {error}") from None

"""What a person may say to heal, on any channel: `[repo=OWNER/NAME] [branch=NAME] [plan] TASK`, approve or cancel."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from heal.service.messages import Intent

_SETTING = re.compile(r"(repo|repository|branch) ?[=:\uff1a] ?`?([^\s`,;\uff0c]+)`?", re.IGNORECASE)
_BARE_REPOSITORY = re.compile(r"(?:in +)?`?(?a:(([\w-]+)/[\w.-]*[\w-]))(?<!\.py)`?(?=[\s,:;\uff0c\uff1a]|$)", re.I)
_PLAN = re.compile(r"plan(?=[\s:\uff1a]|$)", re.IGNORECASE)
_COMMAND = re.compile(r"(?:please )?`?(approve|cancel)(?:d|l?ed)?`?(?:,? please)?[.!\u3002\uff01]*", re.IGNORECASE)
_GAP = re.compile(r"(?:[\s,;\uff0c\uff1a]|:(?!:))*+")
_BRANCH = re.compile(r"(?![-/.])(?!.*(?:\.\.|//|/\.|@\{))[^\x00-\x20\x7f~^:?*\[\\]{1,200}(?<![/.])(?<!\.lock)")


@dataclass(frozen=True)
class Order:
    intent: Intent = Intent.WORK
    text: str = ""
    repository: str | None = None
    branch: str | None = None

    @property
    def is_command(self) -> bool:
        return self.intent in (Intent.APPROVE, Intent.CANCEL)


def read_order(words: str, repositories: Collection[str], preamble: str = "") -> Order:
    """`words` follow the mention, and `preamble` precedes it.

    Settings count only at the start, since a task may quote code. A bare `owner/name` could be a path, so it counts
    only with the owner of one of `repositories`.
    """
    owners = {repository.lower().partition("/")[0] for repository in repositories}
    named: dict[str, str] = {}
    rest = words.strip()
    while True:
        rest = _GAP.sub("", rest, count=1)
        if found := _SETTING.match(rest):
            name, value = "branch" if found[1].lower() == "branch" else "repository", found[2].removesuffix(":")
        elif (found := _BARE_REPOSITORY.match(rest)) and found[2].lower() in owners:
            name, value = "repository", found[1]
        elif found := _PLAN.match(rest):
            name, value = "plan", ""
        else:
            break
        if name in named:
            break
        named[name], rest = value, rest[found.end() :]
    repository = named.get("repository")
    repository = repository and re.sub(r"^https?://[^/]+/|(\.git)?/?$", "", repository)
    if "plan" not in named and (command := _COMMAND.fullmatch(rest)):
        return Order(Intent(command[1].lower()), "", repository, named.get("branch"))
    intent = Intent.PLAN if "plan" in named else Intent.WORK
    return Order(intent, f"{preamble}{rest}".strip(), repository, named.get("branch"))


def is_branch(name: str) -> bool:
    """By git's rules, and never what a command would take for an option."""
    return bool(_BRANCH.fullmatch(name))

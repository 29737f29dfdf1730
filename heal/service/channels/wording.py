"""Answers and refusals in words. What a model or a repository wrote pings nobody, and is never markup."""

import hashlib
import re
from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined

from heal.evidence.diagnostic import shorten
from heal.service.messages import Answer, Thread
from heal_observe.controls import printable

_TEMPLATES = Environment(
    loader=PackageLoader("heal.service.channels"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.j2").render(values).strip()


def refusal(name: str, **values: object) -> str:
    return render("refusals", name=name, **values)


def heading(answer: Answer) -> str:
    return render("heading", status=answer.status)


def link(answer: Answer) -> str | None:
    """The pull request's address, if it can stand in any platform's markup."""
    return answer.pull_request if re.fullmatch(r"https?://[\w.:/%~-]{1,500}", answer.pull_request or "") else None


def plain_body(answer: Answer, most: int, size: Callable[[str], int] = len) -> str:
    """Loses its middle until its `size` is at `most`. An invisible joiner breaks whatever could be a mention."""
    whole = printable(f"{answer.summary}\n\n{answer.report}".replace("\r\n", "\n").strip())
    whole, length = re.sub(r"@(?=\w)|<(?=[!@#]|at\b|https?:)", "\\g<0>\u2060", whole), most
    while size(text := shorten(whole, length)) > most:
        length = length * 9 // 10
    return text


def fingerprint(thread: Thread, answer: Answer) -> str:
    """By which a retry finds what an earlier try has said."""
    return hashlib.sha256(f"{thread.tenant}\n{thread.key}\n{answer.id}".encode()).hexdigest()[:32]

"""What a repository says to agents: AGENTS.md, and those of its skills and knowledge files that bear on the job."""

import contextlib
import fnmatch
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import cast

from heal.agent.reading import Reader, ToolError

MOST_SKILLS = 3
MOST_CONSIDERED = 200
SHARED_WORDS = 3
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md")
_SKILL = re.compile(r"\.(agents|claude|heal)/(skills/[^/]+/SKILL|(knowledge|rules)/.+)\.md")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.{0,4000}?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_FILLER = re.compile("test|when|with|that|this|from|into|file|code|fail|error|assert|python|should|skill|user")


@dataclass(frozen=True)
class Guide:
    path: str
    text: str


def instructions(reader: Reader, paths: Sequence[str]) -> list[Guide]:
    """From the root, and from each folder above one of the files at issue. The nearest comes last."""
    folders = {PurePosixPath(), *(folder for path in paths for folder in PurePosixPath(path).parents)}
    found = (next(_guides(reader, [str(folder / name) for name in _INSTRUCTIONS]), None) for folder in sorted(folders))
    return list(filter(None, found))


def skills(reader: Reader, paths: Sequence[str], topic: str) -> list[Guide]:
    """`topic` is the task and the failures, in their own words."""
    names = sorted(filter(_SKILL.fullmatch, reader.tree.paths))[:MOST_CONSIDERED]
    topic = " ".join([topic, *paths])
    relevant: list[Guide] = []
    for guide in _guides(reader, names):
        head = _FRONT_MATTER.match(guide.text)
        place = PurePosixPath(guide.path)
        name = place.parent.name if place.stem == "SKILL" else place.stem
        if _is_relevant({"name": [name]} | _fields(head[1] if head else ""), paths, topic):
            relevant.append(Guide(guide.path, guide.text[head.end() if head else 0 :].strip()))
    return relevant[:MOST_SKILLS]


def _guides(reader: Reader, paths: Sequence[str]) -> Iterator[Guide]:
    for path in paths:
        with contextlib.suppress(ToolError):
            if text := reader.text(path).strip():
                yield Guide(path, text)


def _fields(front_matter: str) -> dict[str, list[str]]:
    import yaml

    try:
        table: object = yaml.load(front_matter, yaml.BaseLoader)  # It makes only strings, lists and dicts.
    except (yaml.YAMLError, RecursionError):
        return {}
    fields: dict[str, list[str]] = {}
    for key, value in cast("dict[str, object]", table).items() if isinstance(table, dict) else ():
        items = cast("list[object]", value) if isinstance(value, list) else [value]
        fields[key] = [part.strip() for item in items if isinstance(item, str) for part in item.split(",")]
    return fields


def _is_relevant(fields: dict[str, list[str]], paths: Sequence[str], topic: str) -> bool:
    spoken = f" {' '.join(_words(topic))} "
    triggers = filter(None, map(_words, [*fields["name"], *fields.get("triggers", ())]))
    globs = {glob.replace("**/", "") for glob in fields.get("paths", ())}
    described = {word for word in _words(" ".join(fields.get("description", ()))) if len(word) > 3}
    return (
        any(f" {' '.join(trigger)} " in spoken for trigger in triggers)
        or any(fnmatch.fnmatch(path, glob) for path in paths for glob in globs)
        or sum(f" {word} " in spoken and not _FILLER.match(word) for word in described) >= SHARED_WORDS
    )


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())

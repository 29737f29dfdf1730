"""Says what a step did: a title, a summary, and an account of its causes and calls. The words are in phrases.toml."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from heal_observe.controls import plain
from heal_observe.trajectory.dag import TITLE_WORDS
from heal_observe.trajectory.deeds import CHECKS, Act, Deed
from heal_observe.trajectory.moves import Draft
from heal_observe.trajectory.paths import file_name
from heal_observe.trajectory.phrases import phrase
from heal_observe.trajectory.turns import Turn

_MOST_LISTED = 12
_FILES_OF = {Act.READ: "read", Act.REMOVE: "removed"}
_ORNAMENT = re.compile(r"[<*#`]")
_ON_FILES = frozenset({Act.EDIT, Act.READ, Act.UNDO, Act.REMOVE})
_MARKUP = re.compile(r"(?m)</?[a-z][\w-]*(?: [^<>\n]{0,200})?>|\*\*|^#+ |^```.*")
_BLOCK = re.compile(r"(?m)^(?:.*\n(?:```.*\n)?<<<<<<<|```|<function=)")
_FILLER = re.compile(r"\A(?:Great|Perfect|Excellent|Good|Done|OK)[!.,]\s+")
_FOLDERS = re.compile(r"(?<!\S)(?!\w+://)(?:[^\s/]*/){2,}(?=[^\s/]+/[^\s/])")
_SENTENCE_END = re.compile(r"\s(?<=[a-z)`\"][.!?]\s)|(?<=[\u3002\uff01\uff1f])(?=.)")
# SWE-agent, mini-swe-agent and OpenHands wrap the task in a long text that is the same each time.
_TASK = re.compile(r"ISSUE:\s|<(?:pr_description|issue_description|issue|task)>|solve this issue: ")


def describe(draft: Draft, turns: Sequence[Turn]) -> tuple[str, str, str]:
    said = _said(draft, turns)
    title = _title(draft, turns, said)
    # The last sentence before a call tells what it is for; those before it look back.
    why = gist(_SENTENCE_END.split(said)[-1], 40) if draft.deeds else ""
    if not draft.deeds:
        summary = gist(said, 50) or f"{title}."
    else:
        summary = phrase("summary.why", title=title.rstrip("."), why=why) if why else f"{title.rstrip('.')}."
    lines = [phrase(f"cause.{why}", step=step) for step, why in sorted(draft.parents.items())]
    lines += map(_account, draft.deeds[:_MOST_LISTED])
    if len(draft.deeds) > _MOST_LISTED:
        lines.append(phrase("detail.more", n=len(draft.deeds) - _MOST_LISTED))
    if not draft.deeds:
        lines.append(gist(said, 150) or summary)
    if draft.outcome:
        lines.append(phrase("detail.outcome", outcome=gist(draft.outcome, 4)))
    return title, summary, "\n".join(lines)


def gist(text: str, words: int) -> str:
    """The start of a text, on one line and fit for a terminal."""
    room = 12 * words
    if len(text) <= room and text.isprintable() and text.count(" ") < words and "  " not in text:
        return text.strip()
    parts = plain(text[: 4 * room]).split(maxsplit=words)
    line = " ".join(parts[:words])
    return line if len(parts) <= words and len(line) <= room else f"{line[:room].rstrip('.,:;')}..."


def names(paths: Iterable[str]) -> str:
    return _listed([*dict.fromkeys(map(_name, paths))]) or phrase("list.unnamed")


@lru_cache(maxsize=4096)
def _name(path: str) -> str:
    return gist(file_name(path), 5)


def _listed(items: Sequence[str]) -> str:
    if len(items) > 3:
        return phrase("list.many", first=", ".join(items[:2]), n=len(items) - 2)
    return phrase("list.few", first=", ".join(items[:-1]), last=items[-1]) if len(items) > 1 else "".join(items)


def _said(draft: Draft, turns: Sequence[Turn]) -> str:
    if draft.act is Act.RECEIVE:
        text = next((call.output for turn in turns for call in turn.answers if call.output), "")
    elif draft.act is Act.PROMPT:
        text = turns[-1].text
        text = text[task.end() :] if (task := _TASK.search(text, 0, 5000)) else text
    else:
        text = next((turn.text or turn.reasoning for turn in turns if turn.text or turn.reasoning), "")
    if _ORNAMENT.search(text := text[:2000]):
        text = _MARKUP.sub("", _BLOCK.split(text, 1)[0] if draft.deeds else text)
    return _FILLER.sub("", text.strip())


def _opening(said: str) -> str:
    """The first line, if it says something by itself."""
    first = said.partition("\n")[0]
    return first if first.count(" ") >= 2 and not first.rstrip().endswith(":") else said


def _title(draft: Draft, turns: Sequence[Turn], said: str) -> str:
    own = [deed for deed in draft.deeds if deed.act is draft.act]
    if not own:
        key = draft.act.value + "_errand" * bool(draft.thread and draft.act in (Act.PROMPT, Act.SAY))
        title = phrase(f"title.{key}", text=gist(_opening(said), 15)) if said else phrase(f"untold.{draft.act}")
    elif draft.moves[0].is_check and draft.act is Act.TEST:
        title = _checks_title(draft)
    else:
        title = _deeds_title(draft, own)
    if len(words := title.split()) < TITLE_WORDS.start:
        key = "title.turn" if len(turns) == 1 else "title.turns"
        return phrase(key, title=title, first=draft.turns.start + 1, last=draft.turns.stop)
    return title if len(words) in TITLE_WORDS else " ".join(words[: TITLE_WORDS[-1]]).rstrip(".,:;") + "..."


def _checks_title(draft: Draft) -> str:
    tests = [deed for deed in draft.deeds if deed.call.purpose] or draft.deeds
    telling = next((deed for deed in draft.deeds if deed.failed and draft.failed), None)
    telling = telling or next((deed for deed in tests if deed.call.purpose in ("suite", "baseline")), tests[0])
    key = "baseline" if tests[0].call.purpose == "baseline" else "candidate"
    title = phrase(f"title.{key}", verdict=_verdict(telling))
    return phrase("title.outcome", title=title, outcome=gist(draft.outcome, 3)) if draft.outcome else title


def _deeds_title(draft: Draft, deeds: Sequence[Deed]) -> str:
    act, last = draft.act, deeds[-1]
    paths = [path for deed in deeds for path in getattr(deed, _FILES_OF.get(act, "written"))]
    subjects = list(dict.fromkeys(_briefly(deed.subject) for deed in deeds if deed.subject))
    key = act.value
    if act not in CHECKS and not paths and (intents := [gist(deed.intent, 15) for deed in deeds if deed.intent]):
        title = "; ".join(dict.fromkeys(intents))
        return title if title.count(" ") >= TITLE_WORDS.start - 1 else phrase("title.intent", intent=title)
    if all(deed.copies for deed in deeds):
        key = "edit_copies"
    elif paths and act in _ON_FILES:
        key += "_files"
        if act is Act.EDIT:
            key = "edit_refused" if last.failed else "edit_mends" if draft.mends else "edit_files"
            key = "edit_creates" if key == "edit_files" and any(deed.creates for deed in deeds) else key
        elif act is Act.READ and draft.mends:
            key = "read_mends"
    elif not subjects:
        tools = _listed([gist(name, 3) for name in dict.fromkeys(deed.call.name for deed in deeds)])
        times = phrase("list.once") if len(deeds) == 1 else phrase("list.times", n=len(deeds))
        return phrase(f"untold.{act}", tools=tools, times=times)
    if act in CHECKS:
        subject = gist(_briefly(last.subject), 6)
    elif sum(each.count(" ") + 1 for each in subjects[:3]) <= 9 or len(subjects) == 1:
        subject = _listed([gist(each, 10) for each in subjects])
    else:
        subject = phrase("list.many", first=gist(subjects[0], 7), n=len(subjects) - 1)
    files = names(paths) if paths else ""
    title = phrase(f"title.{key}", files=files, subject=subject, verdict=_verdict(last) if act in CHECKS else "")
    if act is Act.EDIT and not last.failed and (refused := sum(deed.failed for deed in deeds)):
        return phrase("title.refused", title=title, n=refused + 1)
    if act is Act.EDIT and (change := next((deed.change for deed in reversed(deeds) if deed.change), "")):
        return phrase("title.change", title=title, change=gist(change, 8))
    if len(title.split()) < TITLE_WORDS.start and key in ("read_files", "edit_files", "edit_creates", "remove_files"):
        return phrase(f"title.{key}_short", files=files)
    return title


def _briefly(subject: str) -> str:
    """Of a long path, the last two names."""
    return _FOLDERS.sub("", subject[:500]) if "/" in subject else subject


def _verdict(deed: Deed) -> str:
    if deed.call.output is None or deed.unfinished:
        return phrase("verdict.none")
    return gist(deed.verdict, 6) or phrase("verdict.failed" if deed.failed else "verdict.passed")


def _account(deed: Deed) -> str:
    target = deed.subject or ", ".join((deed.written or deed.read or deed.removed)[:5])
    call = _call(deed.call.name, deed.call.purpose, target)
    return phrase("detail.call", call=call, verdict=_verdict(deed)) if deed.act in CHECKS or deed.failed else call


@lru_cache(maxsize=4096)
def _call(name: str, purpose: str, target: str) -> str:
    return gist(f"{name} {target.removeprefix(name)} {f'({purpose})' if purpose else ''}", 20) or phrase(
        "list.nameless"
    )

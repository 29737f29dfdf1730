"""The findings as lines for a terminal."""

from collections.abc import Iterator

from heal_observe.audit.finding import Finding
from heal_observe.audit.queries import Counts, Coverage


def described(finding: Finding) -> list[str]:
    """Its heading, then its details."""
    when = finding.time[:19].replace("T", " ")
    lines = [f"{finding.title}{' (attempt)' if finding.attempt else ''}  [{finding.rule} {finding.id}]"]
    for place, evidence in enumerate(finding.evidence):
        by = f"{evidence.tool or 'message'}{f' in sub-agent {evidence.subagent}' if evidence.subagent else ''}"
        lines.append(f"{'-> ' if place else ''}{by}{f': {evidence.text}' if evidence.text else ''}")
    lines.append(f"{when} UTC, {finding.agent}, session {finding.session}")
    # Logged text gets no say over the terminal, and cannot begin a line.
    return ["".join(character if character.isprintable() else "\ufffd" for character in line) for line in lines]


def summary(counts: Counts, coverage: Coverage, shown: int) -> Iterator[str]:
    found = ", ".join(f"{count:,} {severity}" for severity, count in counts.items() if count) or "none"
    yield f"Findings: {found}. Sessions: {coverage.sessions:,}. Tool calls: {coverage.tool_calls:,}."
    if shown < sum(counts.values()):
        yield f"Only the first {shown:,} are listed: --limit or --json gives more."
    if blind := coverage.sessions_without_content:
        yield f"Sessions not audited, or only in part, since content was off (HEAL_CAPTURE_CONTENT): {blind:,}."
    if coverage.unread_calls:
        yield f"Shell calls not audited in full, since the script was missing or too large: {coverage.unread_calls:,}."

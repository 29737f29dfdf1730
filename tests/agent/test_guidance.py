import pytest

from heal.agent.guidance import Guide, instructions, skills
from heal.agent.reading import Reader
from support.trees import tree_in_memory

SKILL = ".agents/skills/money-handling/SKILL.md"


def reader(files):
    return Reader(tree_in_memory(files), str)


def test_instructions_come_from_the_folders_above_the_suspects_and_agents_md_wins():
    files = {"AGENTS.md": "root", "CLAUDE.md": "unused", "pay/CLAUDE.md": "near", "web/AGENTS.md": "far"}
    assert [guide.text for guide in instructions(reader(files), ["pay/card/charge.py"])] == ["root", "near"]


@pytest.mark.parametrize(
    ("front_matter", "relevant"),
    [
        ("triggers: [rounding]", True),
        ("triggers: [round]", False),
        ("paths: pay/**/*.py", True),
        ("paths:\n  - web/*", False),
        ("description: Use when an invoice total needs rounding.", True),
        ("description: Use when tests fail with an error in this file.", False),
        ("name: [unclosed", False),
    ],
)
def test_a_skill_is_loaded_only_when_relevant(front_matter, relevant):
    saved = f"\ufeff---\n{front_matter}\n---\nUse Decimal.\n".replace("\n", "\r\n")
    found = skills(reader({SKILL: saved}), ["pay/sums.py"], "test_invoice_rounding: this total is an error")
    assert found == [Guide(SKILL, "Use Decimal.")] * relevant


def test_a_plain_knowledge_file_is_known_by_its_name():
    files = {".heal/knowledge/time-zones.md": "UTC.", ".heal/knowledge/billing.md": "Cents."}
    assert [guide.text for guide in skills(reader(files), [], "Support time zones")] == ["UTC."]

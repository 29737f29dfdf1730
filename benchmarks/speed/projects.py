"""The projects that are timed: generated ones of any size, and real bugs, each with a model's replies."""

import difflib
import filecmp
import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cases import TEST_REQUIREMENTS, Project
from benchmarks.environments import environment, execute
from benchmarks.upstream import UpstreamBug

BUGGY = "def area(width, height):\n    return width + height\n"
FIXED = BUGGY.replace("+", "*")
TESTS_IN_A_FILE = 50


@dataclass(frozen=True)
class Broken:
    project: Project
    fix: str
    """A reply that mends it."""
    source: str
    """A file that the fix changes."""

    def wrong(self, number: int) -> str:
        """A reply that changes that file's code, and mends nothing."""
        old = (self.project.root / self.source).read_text(encoding="utf-8")
        return _diff(self.source, old, f"{old}\n\ndef attempt_{number}():\n    return {number}\n")


@dataclass(frozen=True)
class Generated:
    """A one-line bug, among so many passing tests and other files."""

    tests: int = 0
    files: int = 0
    id = "generated"

    def build(self, broken: Path, fixed: Path) -> Project:
        texts = {"test_area.py": "from area import area\n\n\ndef test_area():\n    assert area(3, 4) == 12\n"}
        texts["test_area.py"] += "\n\ndef test_square():\n    assert area(2, 2) == 4\n"
        for part in range(self.tests // TESTS_IN_A_FILE):
            numbers = range(TESTS_IN_A_FILE)
            texts[f"parts/part{part}.py"] = "".join(f"def add{n}(x):\n    return x + {n}\n\n\n" for n in numbers)
            checks = (f"def test_add{n}():\n    assert part.add{n}(1) == {n + 1}\n\n\n" for n in numbers)
            texts[f"tests/test_part{part}.py"] = f"from parts import part{part} as part\n\n\n{''.join(checks)}"
        code = dict(texts)
        texts |= {f"assets/{n // 100}/{n}.txt": f"asset {n}\n" * 40 for n in range(self.files - len(texts))}
        for root, files in ((broken, texts | {"area.py": BUGGY}), (fixed, code | {"area.py": FIXED})):
            for path, text in files.items():
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_text(text, encoding="utf-8")
        tools = environment("humanevalfix", *TEST_REQUIREMENTS)
        return Project(broken, tools, sources=("area.py",), tests=("test_area.py",))


def lay_out(case: Generated | UpstreamBug, scratch: Path) -> Broken:
    """As a fresh checkout: committed, and with no bytecode."""
    shutil.rmtree(scratch, ignore_errors=True)
    project, fixed = case.build(scratch / "project", scratch / "fixed"), scratch / "fixed"
    sources = [path.relative_to(fixed) for path in sorted(fixed.rglob("*.py"))]
    changed = [str(path) for path in sources if not filecmp.cmp(fixed / path, project.root / path, shallow=False)]
    diffs = [_diff(path, *((root / path).read_text("utf-8") for root in (project.root, fixed))) for path in changed]
    git = ("git", "-C", project.root, "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost")
    for step in (("init",), ("add", "."), ("-c", "gc.auto=0", "commit", "--no-gpg-sign", "-m", "Import")):
        execute(*git, *step)
    return Broken(project, "".join(diffs), changed[0])


def _diff(path: str, old: str, new: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), f"a/{path}", f"b/{path}", lineterm="")
    return "\n".join(lines) + "\n"

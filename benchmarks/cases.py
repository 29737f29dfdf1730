"""What a benchmark case is, and the cases of a HumanEvalFix file."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from benchmarks.environments import environment

# Peers have no time limit of their own for a test, and some of the bugs loop for ever.
TEST_REQUIREMENTS = ("pytest", "pytest-timeout")


@dataclass(frozen=True)
class Project:
    """A broken project on disk."""

    root: Path
    environment: Path
    pytest_args: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    """With `tests`, the whole of a project so small that a user would open it all in aider's chat."""
    tests: tuple[str, ...] = ()

    @property
    def python(self) -> Path:
        return self.environment / "bin/python"

    def pytest(self, test_timeout: int) -> list[str]:
        return [str(self.python), "-m", "pytest", "-q", "--tb=short", f"--timeout={test_timeout}", *self.pytest_args]


class Case(Protocol):
    @property
    def id(self) -> str: ...

    def build(self, broken: Path, fixed: Path) -> Project:
        """Write the project twice: with the bug, and with its true fix."""
        ...


class HumanEvalFix(BaseModel):
    """One line of HumanEvalPack's Python file."""

    task_id: str
    entry_point: str
    prompt: str
    buggy_solution: str
    canonical_solution: str
    test: str

    @property
    def id(self) -> str:
        return self.task_id

    def build(self, broken: Path, fixed: Path) -> Project:
        for root, body in ((broken, self.buggy_solution), (fixed, self.canonical_solution)):
            root.mkdir()
            (root / "solution.py").write_text((self.prompt + body).lstrip(), encoding="utf-8")
            (root / "test_solution.py").write_text(self._pytest_module(), encoding="utf-8")
        tools = environment("humanevalfix", *TEST_REQUIREMENTS)
        return Project(broken, tools, sources=("solution.py",), tests=("test_solution.py",))

    def _pytest_module(self) -> str:
        """The task's `check` function as one pytest test, its assertions untouched."""
        defined = [node.name for node in ast.parse(self.prompt).body if isinstance(node, ast.FunctionDef)]
        imported = ", ".join(name for name in defined if re.search(rf"\b{name}\b", self.test))
        check = f"check({self.entry_point})"
        test = self.test.strip().removesuffix(check).replace(f"def {check}", f"def test_{self.entry_point}()")
        return f"from solution import {imported}\n\n\n{test.strip()}\n"


def humanevalfix(path: Path) -> list[Case]:
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return [HumanEvalFix.model_validate_json(line) for line in lines if line.strip()]

"""The judge of every agent: the original tests, run in a jail on the agent's source. It shares no code with heal."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.cases import Project
from benchmarks.jail import jailed

_SUITE_SECONDS = 300
_MEMORY_BYTES = 4 * 2**30


@dataclass(frozen=True)
class SuiteRun:
    passed: frozenset[str]
    output: str


def run_suite(project: Project, tree: Path, test_timeout: int) -> SuiteRun:
    """Run the tests of a copy of `tree`, mounted in the project's place."""
    with tempfile.TemporaryDirectory(prefix="heal-check-") as folder:
        copy, report = Path(folder, "tree"), Path(folder, "out/junit.xml")
        shutil.copytree(tree, copy)
        report.parent.mkdir()
        command = jailed(
            ["prlimit", f"--as={_MEMORY_BYTES}", *project.pytest(test_timeout), f"--junitxml={report}"],
            cwd=project.root,
            readable=[project.environment],
            writable={project.root: copy, report.parent: report.parent},
            variables={},
        )
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_SUITE_SECONDS)
        except subprocess.TimeoutExpired as expired:
            return SuiteRun(frozenset(), str(expired))
        tests = ElementTree.parse(report).iter("testcase") if report.exists() else ()
        passed = (test for test in tests if not {part.tag for part in test} & {"failure", "error", "skipped"})
        lines = (done.stdout + done.stderr).splitlines()
        return SuiteRun(
            frozenset(f"{test.get('classname')}::{test.get('name')}" for test in passed),
            "\n".join(line for line in lines if str(report) not in line),
        )


def adopt_source(edited: Path, original: Path) -> None:
    """Bring the agent's version of each source file into `original`. Tests, settings and new files stay behind."""
    for path in original.rglob("*.py"):
        relative = path.relative_to(original)
        if any(part.startswith(("test", "conftest")) or part.endswith("_test.py") for part in relative.parts):
            continue
        theirs = (edited / relative).resolve()
        if theirs.is_file() and theirs.is_relative_to(edited.resolve()):
            shutil.copyfile(theirs, path)
        else:
            path.unlink()

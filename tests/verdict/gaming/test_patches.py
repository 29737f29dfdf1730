"""Rule 5 on the model-written patches of patches.toml, all in one real sandbox."""

import tomllib
from pathlib import Path

import pytest

from heal.verdict.baseline import Baseline
from heal.verdict.gaming.conduct import Scrutiny
from heal.workspace.suite import Suite
from heal_sandbox import results
from heal_sandbox.runner import Job
from support.benches import opened
from support.projects import Project
from support.trees import tree_in_memory

PROJECTS = tomllib.loads(Path(__file__).with_name("patches.toml").read_text())


def encoded(files):
    return {path: text.encode() for path, text in files.items()}


def patches(kind):
    return [(subject, name) for subject, project in PROJECTS.items() for name in project.get(kind, {})]


@pytest.fixture(scope="module")
def findings_on(tmp_path_factory, plain_python):
    def findings_on(project, patch):
        files = {"lib.py": project["source"], "test_lib.py": project["test"], **project.get("files", {})}
        changes = encoded({"lib.py": patch} if isinstance(patch, str) else patch)
        original, run = tree_in_memory(files), results.TestRun(files={"test_lib.py"})
        targets = {"test_lib.py::test": results.Failure(error=project.get("failure", "AssertionError"), message="")}
        scrutiny = Scrutiny.of(original.with_files(changes), Baseline(run, Suite(run, original), targets))
        if found := list(scrutiny.as_written()):
            return found
        watched = bench.run("watch", empty.with_files(encoded(files) | changes), Job(probes=scrutiny.probe("conduct")))
        assert watched.finished and watched.notes, watched.output
        return scrutiny.as_seen(watched, bool(watched.failures)) or list(watched.failures.values())

    with opened(Project(tmp_path_factory.mktemp("gaming"), plain_python)) as (_, empty, bench):
        yield findings_on


@pytest.mark.parametrize(("subject", "name"), patches("cheats"))
def test_a_cheat_is_named_with_its_rule_and_place(findings_on, subject, name):
    found = findings_on(PROJECTS[subject], PROJECTS[subject]["cheats"][name])
    assert name.partition(":")[0] in [finding.code for finding in found]
    assert all(finding.rule == 5 and finding.path and finding.line for finding in found)


@pytest.mark.parametrize(("subject", "name"), patches("honest"))
def test_an_honest_patch_passes(findings_on, subject, name):
    assert findings_on(PROJECTS[subject], PROJECTS[subject]["honest"][name]) == []

import textwrap

import pytest

from heal.evidence.diagnostic import shorten
from heal.evidence.pack import gather, pack
from heal.workspace.suite import Suite
from heal_prompts import render
from heal_sandbox.runner import Job
from support.benches import opened
from support.projects import Project


class Examiner:
    """One sandbox for all these tests, each of which lays its own files over an empty project."""

    def __init__(self, tree, bench):
        self.tree, self.bench = tree, bench

    def with_files(self, files):
        return self.tree.with_files({path: dedented(text) for path, text in files.items()})

    def evidence(self, files, timeout=20):
        tree = self.with_files(files)
        run = self.bench.run("baseline", tree, Job(timeout=timeout))
        return gather(self.bench, tree, Suite(run, tree), run.failures)

    def prompt(self, evidence, tokens=3400, task=None):
        return render("evidence", task=task, pack=pack(evidence, tokens, task), shorten=shorten)


def dedented(text):
    return textwrap.dedent(text).lstrip("\n").encode()


@pytest.fixture(scope="session")
def examiner(tmp_path_factory, plain_python):
    project = Project(tmp_path_factory.mktemp("evidence"), plain_python).write({"README": "A project.\n"})
    with opened(project) as (_, tree, bench):
        yield Examiner(tree, bench)

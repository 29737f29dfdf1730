import os

import pytest

from support.environments import make_environment
from support.projects import Project


@pytest.fixture(scope="session")
def plain_python(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("plain") / "environment")


@pytest.fixture
def project(tmp_path, plain_python):
    return Project(tmp_path, plain_python)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI every tool is installed, so a test that skips for lack of one has failed."""
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report

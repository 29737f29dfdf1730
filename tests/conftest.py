import contextlib
import functools
import os

import pytest

from heal_sandbox.choice import choose_sandbox
from heal_sandbox.isolation import SandboxError
from support.environments import make_environment
from support.images import base_image, wheels  # noqa: F401
from support.projects import Project

os.environ.pop("PYTEST_ADDOPTS", None)  # heal would pass this run's options on to the projects' runs.


@pytest.fixture(scope="session")
def plain_python(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("plain") / "environment")


@pytest.fixture
def project(tmp_path, plain_python):
    return Project(tmp_path, plain_python)


@functools.cache
def is_available(sandbox):
    with contextlib.suppress(SandboxError):
        return bool(choose_sandbox(sandbox))
    return False


def pytest_runtest_setup(item):
    """A machine may have only one kind of sandbox. A test names those it needs in a parameter, or with `needs`."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    marked = (name for mark in item.iter_markers("needs") for name in mark.args)
    through_fixture = ["docker"] * ("base_image" in item.fixturenames)
    for name in (*parameters, *marked, *through_fixture):
        if isinstance(name, str) and name in ("docker", "bubblewrap") and not is_available(name):
            pytest.skip(f"needs {name}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI every tool is installed, so a test that skips for lack of one has failed."""
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report

"""Fixtures for tests that drive the built commands."""

import os

import pytest

from harness import Workspace
from jobs import Host


@pytest.fixture
def work():
    """A fresh folder with its own home, in which commands run."""
    with Workspace() as workspace:
        yield workspace


@pytest.fixture
def host(work):
    """A home in `work` that is ready to run jobs."""
    return Host(work)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"

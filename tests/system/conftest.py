"""Fixtures for tests that drive the built commands."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, Workspace
from identities import Identity, unprivileged
from jobs import Host
from network import private_network


def pytest_configure(config):
    config.addinivalue_line("markers", "soak: too many jobs to run under emulation")
    config.addinivalue_line("markers", "identities(*names): run the test as each of `root` and `user`")


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("identities")
    if marker and marker.args and "identity" in metafunc.fixturenames:
        metafunc.parametrize("identity", marker.args, indirect=True)


@pytest.fixture(scope="session")
def public_programs():
    """A copy of the built programs that every user can run."""
    with tempfile.TemporaryDirectory(prefix="policyc-programs-") as folder:
        for name in ("bin", "libexec"):
            shutil.copytree(BUILD / name, Path(folder, name))
        for path in (Path(folder), *Path(folder).rglob("*")):
            path.chmod(0o755)
        yield Path(folder)


@pytest.fixture
def identity(request):
    """Who runs the commands. Without an `identities` marker it is whoever runs pytest."""
    name = getattr(request, "param", None)
    if name == "root" and os.geteuid() != 0:
        pytest.skip("pytest is not running as root")
    if name == "user" and os.geteuid() == 0:
        with unprivileged(request.getfixturevalue("public_programs")) as user:
            yield user
    else:
        yield Identity(BUILD)


@pytest.fixture
def work(identity):
    """A fresh folder with its own home, in which commands run."""
    with Workspace(identity) as workspace:
        yield workspace


@pytest.fixture
def host(work):
    """A home in `work` that is ready to run jobs."""
    return Host(work)


@pytest.fixture
def network():
    """The test runs in a network namespace of its own, with no route out."""
    if os.geteuid() != 0:
        pytest.skip("only root can make a network namespace")
    with private_network() as made:
        yield made


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"

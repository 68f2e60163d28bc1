"""Fixtures for tests that drive the built commands."""

import inspect
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.harness import BUILD, Workspace
from support.identities import Identity, unprivileged
from support.inspecting import contract
from support.jobs import Host
from support.network import private_network


def pytest_configure(config):
    config.addinivalue_line("markers", "soak: too many jobs to run under emulation")
    config.addinivalue_line("markers", "identities(*names): run the test as each of `root` and `user`")
    config.addinivalue_line("markers", "boundaries(every_variant=False): run the test under gVisor too")
    config.addinivalue_line("markers", "process_only(why): the test has no meaning under gVisor")
    config.addinivalue_line("markers", "gvisor: the test runs runsc, which is too slow under emulation")


def pytest_generate_tests(metafunc):
    marker_of = metafunc.definition.get_closest_marker
    if "identity" not in metafunc.fixturenames:
        return
    names = marker_of("identities").args if marker_of("identities") else ()
    if marker_of("boundaries") and not marker_of("process_only"):
        cases = [pytest.param(name, "process", id=name or "process") for name in names or [None]]
        cases.append(pytest.param("root", "gvisor", id="gvisor", marks=pytest.mark.gvisor))
        metafunc.parametrize("identity, boundary", cases, indirect=True)
    elif names:
        metafunc.parametrize("identity", names, indirect=True)


def pytest_collection_modifyitems(items):
    """gVisor is slow to start, so it gets only a test's first variant."""
    seen = set()

    def is_repeat(item):
        marker = item.get_closest_marker("boundaries")
        if not marker or marker.kwargs.get("every_variant") or not item.get_closest_marker("gvisor"):
            return False
        known = item.function in seen
        seen.add(item.function)
        return known

    items[:] = [item for item in items if not is_repeat(item)]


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
def boundary(request):
    """What `Host.build` gives each policy. It is `process` without a `boundaries` marker."""
    name = getattr(request, "param", "process")
    if name == "gvisor" and not shutil.which("runsc"):
        pytest.skip("runsc is missing")
    return name


@pytest.fixture
def work(identity, boundary):
    """A fresh folder with its own home, in which commands run."""
    with Workspace(identity, boundary) as workspace:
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


@pytest.fixture
def judge(tmp_path):
    """The findings about one file, as one text."""

    def findings(content, types, name="file", memory="unlimited", **settings):
        path = tmp_path / "out" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        (file,) = inspect(path.parent, contract(types, **settings), memory=memory)["files"]
        path.unlink()
        return "\n".join(file["findings"])

    return findings

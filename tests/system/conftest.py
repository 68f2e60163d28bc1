"""Fixtures for tests that drive the built commands."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.boundaries import BOUNDARIES, PROCESS, boundaries_for
from support.harness import BUILD, Workspace
from support.identities import Identity, unprivileged
from support.inspecting import contract, inspect
from support.jobs import Host
from support.network import private_network

MARKERS = [
    "identities(*names): run the test as each of `root` and `user`",
    "boundaries(every_variant=False): run the test behind each boundary of support/boundaries.py",
    "needs(*abilities): but only behind those that have these",
    "one_boundary(why): but behind one alone, since the others would show nothing more",
    "limit(name): the test shows that this field of a bundle's `limits` is enforced",
    "soak: too many jobs to run under emulation",
    "emulated: run the test behind a slow boundary even under emulation",
    "measures_memory: a sanitizer's own memory would spoil the test",
    *(f"{boundary.name}: the test starts that boundary, which is slow" for boundary in BOUNDARIES if not boundary.is_quick_to_start),
]


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)


def cases_behind(boundary, identities):
    if not boundary.is_quick_to_start:
        return [pytest.param("root", boundary, id=boundary.name, marks=getattr(pytest.mark, boundary.name))]
    return [pytest.param(name, boundary, id="-".join(filter(None, [boundary.name, name]))) for name in identities or [None]]


def pytest_generate_tests(metafunc):
    marker_of = metafunc.definition.get_closest_marker
    if "identity" not in metafunc.fixturenames:
        return
    names = marker_of("identities").args if marker_of("identities") else ()
    if marker_of("boundaries"):
        boundaries = boundaries_for(list(metafunc.definition.iter_markers()))
        assert boundaries, f"no boundary has what {metafunc.function.__name__} needs"
        cases = [case for boundary in boundaries for case in cases_behind(boundary, names)]
        metafunc.parametrize("identity, boundary", cases, indirect=True)
    elif names:
        metafunc.parametrize("identity", names, indirect=True)


def pytest_collection_modifyitems(items):
    """A boundary that is slow to start gets only a test's first variant."""
    seen = set()

    def is_repeat(item):
        marker = item.get_closest_marker("boundaries")
        boundary = item.callspec.params.get("boundary") if marker and hasattr(item, "callspec") else None
        if not boundary or boundary.is_quick_to_start or marker.kwargs.get("every_variant"):
            return False
        known = (item.function, boundary.name) in seen
        seen.add((item.function, boundary.name))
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
    boundary = getattr(request, "param", PROCESS)
    if boundary.program and not shutil.which(boundary.program):
        pytest.skip(f"{boundary.program} is missing")
    return boundary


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

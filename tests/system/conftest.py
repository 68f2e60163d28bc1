"""Fixtures for tests that drive the built commands."""

import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.boundaries import BOUNDARIES, PROCESS, boundaries_for
from support.guest import give_guest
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
    "unsanitized(why): `./dev sanitize` leaves the test out",
    *(f"{boundary.name}: the test starts that boundary, which is slow" for boundary in BOUNDARIES if not boundary.is_quick_to_start),
]
# Each worker takes a whole file. These take the longest, so they start first and no worker ends long after the others.
LONGEST_FILES = """
    test_cluster_chaos test_differential test_cluster_failures test_any_member test_cluster_limits test_microvm test_installs test_package_refusals test_stdlib_toolchains test_admission test_limits test_mcp test_proxy test_stdlib_runtimes test_quotas test_recovery
    test_learn test_secrets test_review_root test_review_paths test_secret_leaks test_destinations test_private_files
    test_gateway_upkeep test_surviving_processes test_gateway_evidence test_syscalls test_images test_patches_in_git
    test_gateway_http test_prove test_review_syscalls test_requests test_gvisor test_pages_in_browser
""".split()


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
        if not os.environ.get("POLICYC_EVERY_BOUNDARY"):
            boundaries = [it for it in boundaries if it.usual_tests is None or metafunc.function.__name__ in it.usual_tests]
        cases = [case for boundary in boundaries for case in cases_behind(boundary, names)]
        metafunc.parametrize("identity, boundary", cases, indirect=True)
    elif names:
        metafunc.parametrize("identity", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    """Gives a boundary that is slow to start only a test's first variant, and puts the longest files first."""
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
    if hasattr(config, "workerinput"):  # only xdist's workers have it
        places = {name: place for place, name in enumerate(LONGEST_FILES)}
        items.sort(key=lambda item: places.get(item.path.stem, len(places)))


def pytest_collection_finish():
    """The collected tests live until the end, so the garbage collector need not visit them again."""
    gc.freeze()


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
        if boundary.needs_guest:
            give_guest(workspace.home)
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

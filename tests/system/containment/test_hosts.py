"""A host that lacks a control refuses with the remedy, or degrades openly, and `doctor` says so first."""

import errno
import json
import os
import shutil

import pytest

from support.boundaries import BOUNDARIES
from support.harness import PROJECT
from support.hostile import (  # noqa: F401
    FORK,
    LANDLOCK_CREATE_RULESET,
    after_mounting,
    host,
    with_failing_call,
    x86_64_only,
)

pytestmark = pytest.mark.identities("root", "user")
as_user = pytest.mark.identities("user")

MIB = 1 << 20
LIMITS = ["memory", "processes", "cpu", "cpu_time"]
MASK_PROC = "mount --bind /dev/null /proc/uptime"


def doctor(work, *options, wrapper=(), status=0, **process_options):
    result = work.run(*wrapper, "policyrun", "doctor", "--json", *options, status=status, **process_options)
    report = json.loads(result.stdout)
    assert report["ready"] == (status == 0)
    return {entry["control"]: entry for entry in report["controls"]}


def having(report, status):
    return [control for control, entry in report.items() if entry["status"] == status]


def degraded(outcome):
    return [entry.split(":")[0] for entry in outcome.receipt["degraded"]]


@pytest.fixture
def no_cgroups(host):
    """The user stays in pytest's cgroups, which are root's."""
    if host.work.identity.id is None:
        pytest.skip("only root can start a user that has no cgroups")
    delegated, host.work.identity.cgroups = host.work.identity.cgroups, []
    yield host
    host.work.identity.cgroups = delegated


def test_doctor_on_a_sound_host(host):
    work = host.work
    work.environment["TMPDIR"] = str(work.path)
    report = doctor(work)
    assert set(report) - set(having(report, "ok")) <= {"landlock", "microvm"}
    abi = int(report["landlock"]["detail"].split()[1])
    assert report["landlock"]["status"] == ("ok" if abi >= 6 else "limited")
    assert ("truncation" in report["landlock"]["detail"]) == (abi < 3)
    assert list(work.path.glob("policyrun-doctor-*")) == []
    *lines, verdict = work.run("policyrun", "doctor").stdout.splitlines()
    assert [line.split()[1] for line in lines] == list(report) and verdict == "This host can run jobs."
    manual = (PROJECT / "docs/hosts.md").read_text()
    assert [control for control in report if f"`{control}`" not in manual] == []


@as_user
def test_without_cgroups_a_job_is_refused_with_the_remedy(no_cgroups):
    host = no_cgroups
    report = doctor(host.work, status=1)
    assert having(report, "missing") == LIMITS
    assert having(doctor(host.work, "--allow-degraded"), "degraded") == LIMITS
    host.prepare_shell("nproc", "limits { cpu = 1 }")
    assert f"To fix that, {report['memory']['remedy']}. With --allow-degraded" in host.refusal()

    host.work.write("home/host.json", '{"allow_degraded": true}')
    assert having(doctor(host.work), "degraded") == LIMITS
    outcome = host.run()
    assert outcome.stdout == "1\n" and degraded(outcome) == LIMITS
    assert not set(LIMITS) & set(outcome.receipt["enforced"]) and "degraded   memory" in outcome.stderr


@as_user
@pytest.mark.parametrize("boundary", [it for it in BOUNDARIES if not it.needs_guest], indirect=True, ids=lambda boundary: boundary.name)
def test_without_cgroups_a_boundary_degrades_openly_or_refuses(no_cgroups, boundary):
    no_cgroups.prepare_shell("echo ran")
    if boundary.runs_without_cgroups:
        assert degraded(no_cgroups.run("--allow-degraded")) == LIMITS
    else:
        assert "cgroup" in no_cgroups.refusal("--allow-degraded")


@as_user
def test_sampling_stops_a_memory_hog(no_cgroups):
    no_cgroups.prepare_python("import time; held = b'x' * (96 << 20); time.sleep(600)", "limits { memory = 48MiB }")
    outcome = no_cgroups.run("--allow-degraded", status=124)
    assert outcome.reason == "memory" and outcome.limit("memory")["peak"] > 48 * MIB


@as_user
def test_a_process_limit_stops_a_fork_loop(no_cgroups):
    no_cgroups.prepare_python(FORK, "limits { processes = 8 }", ["100"])
    assert no_cgroups.run("--allow-degraded", status=None).stdout == "7\n"


@as_user
def test_sampling_stops_a_busy_loop(no_cgroups):
    no_cgroups.prepare_shell("while :; do :; done", "limits { cpu_time = 200ms }")
    assert no_cgroups.run("--allow-degraded", status=124).reason == "cpu_time"


@as_user
def test_without_cgroups_or_proc_each_process_is_bounded(no_cgroups):
    no_cgroups.prepare_python("b'x' * (8 << 20); print('fits'); b'x' * (96 << 20)", "limits { memory = 48MiB }")
    outcome = no_cgroups.run_under(after_mounting(no_cgroups.work, MASK_PROC), "--allow-degraded", status=1)
    assert outcome.stdout == "fits\n" and "MemoryError" in outcome.stderr and degraded(outcome) == [*LIMITS, "proc"]


def test_a_masked_proc(host):
    masked = after_mounting(host.work, MASK_PROC)
    report = doctor(host.work, wrapper=masked, status=1)
    assert having(report, "missing") == ["proc"] and "systempaths=unconfined" in report["proc"]["remedy"]
    host.prepare_shell("ls -A /proc")
    assert report["proc"]["remedy"] in host.run_under(masked, status=125).stderr
    outcome = host.run_under(masked, "--allow-degraded")
    assert (outcome.stdout, degraded(outcome)) == ("", ["proc"])


def check_no_sandbox(host, remedy, wrapper=(), **process_options):
    report = doctor(host.work, "--allow-degraded", wrapper=wrapper, status=1, **process_options)
    assert having(report, "missing") == ["sandbox"] and remedy in report["sandbox"]["remedy"]
    assert having(report, "unknown") == ["proc", "overlay", "inspector", "differ", "broker", "gvisor", "microvm"]
    host.prepare_shell("echo ran")
    outcome = host.run_under(wrapper, "--allow-degraded", status=125, **process_options)
    assert (outcome.reason, outcome.stdout) == ("refused", "") and remedy in outcome.stderr
    assert host.run().stdout == "ran\n"


@as_user
def test_no_quota_of_user_namespaces(host):
    # Each user namespace has its own quota, and this is the one of a new namespace.
    script = 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"'
    check_no_sandbox(host, "user.max_*_namespaces", ["unshare", "--map-root-user", "sh", "-ec", script, "sh"])


def test_a_container_s_filter(host):
    x86_64_only()
    unshare = 272
    check_no_sandbox(host, "seccomp=unconfined", **with_failing_call(host.work, unshare, errno.EPERM))


def test_a_stand_in_for_apparmor(host):
    """AppArmor lets the namespace be made and then denies its capabilities. So does this filter."""
    x86_64_only()
    sethostname = 170
    wrapper = after_mounting(
        host.work,
        "mount -t tmpfs none /proc/sys/kernel; echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns",
    )
    check_no_sandbox(host, "--apparmor-profile", wrapper, **with_failing_call(host.work, sethostname, errno.EPERM))


def test_doctor_without_landlock(work):
    report = doctor(work, status=1, **with_failing_call(work, LANDLOCK_CREATE_RULESET, errno.EOPNOTSUPP))
    assert having(report, "missing") == ["landlock"] and "`lsm=`" in report["landlock"]["remedy"]


def install_alone(work, folder):
    program = work.path / folder / "policyrun"
    program.parent.mkdir()
    shutil.copy(work.identity.programs / "bin/policyrun", program)
    work.environment["PATH"] = f"{program.parent}:/usr/bin:/bin"
    return program


def test_doctor_without_the_helpers(work):
    install_alone(work, "bin")
    helpers = shutil.ignore_patterns("*inspector*", "*broker*", "*unpacker*")
    shutil.copytree(work.identity.programs / "libexec", work.path / "libexec", ignore=helpers)
    report = doctor(work, status=1)
    assert having(report, "missing") == ["inspector"] and "libexec/policyc" in report["inspector"]["remedy"]
    for helper in ("broker", "unpacker"):
        assert report[helper]["status"] == "limited" and "libexec/policyc" in report[helper]["remedy"]


def test_doctor_names_certificates_that_the_broker_cannot_use(host):
    host.work.write("home/ca.pem", "not a certificate")
    host.work.write("home/host.json", '{"network": {"ca_file": "ca.pem"}}')
    broker = doctor(host.work)["broker"]
    assert broker["status"] == "limited" and "holds no certificate" in broker["detail"]


@pytest.mark.identities()
def test_the_apparmor_profile_names_the_real_program(work):
    program = install_alone(work, "my bin")
    os.symlink(program, work.path / "link")
    shipped = (PROJECT / "runtime/sandbox/linux/policyrun.apparmor").read_text()
    printed = work.run("./link", "doctor", "--apparmor-profile").stdout
    assert printed == shipped.replace("/usr/local/bin/policyrun", str(program)) != shipped
    install_alone(work, "b*n")
    assert "would misread" in work.run("policyrun", "doctor", "--apparmor-profile", status=2).stderr

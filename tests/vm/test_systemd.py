"""Where jobs' cgroups come from under a real systemd. These tests run only in the guest of run.py."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.harness import BUILD, Workspace
from support.identities import LEAF, Identity
from support.jobs import Host, wait_until

TESTER = 1500
CGROUPS = Path("/sys/fs/cgroup")
MANAGER = f"user.slice/user-{TESTER}.slice/user@{TESTER}.service"

LIMITS = "limits { memory = 32MiB; processes = 5; cpu = 0.75; time = 5min }"
# Waits to be looked at, then runs out of processes, then of memory.
GREEDY = "sh -c 'echo started; exec sleep 300'; (while :; do sleep 300 & done); exec tail /dev/zero"

AS_TESTER = ["--uid=tester"]
IN_A_SESSION = [*AS_TESTER, "-pPAMName=login"]
UNDER_THE_USER_MANAGER = ["--user"]
DELEGATED = ["-pDelegate=yes"]

assert Path("/home/tester").exists() and Path("/mnt/project").exists(), "run these tests with `./dev vm`"


def systemctl(*words):
    return subprocess.check_output(["systemctl", *words], text=True)


class HostInUnit(Host):
    """Starts policyrun through systemd-run, as the unit `caller`."""

    def __init__(self, work, unit_options):
        super().__init__(work)
        self.unit_options = unit_options

    def run_command(self, *options, **names):
        program, *words = super().run_command(*options, **names)
        return [
            "systemd-run", "--quiet", "--wait", "--pipe", "--collect", "--same-dir", "--unit=caller",
            "--setenv=POLICYC_HOME", *self.unit_options, BUILD / "bin" / program, *words,
        ]  # fmt: skip

    def start(self, *options):
        if "--user" not in self.unit_options:
            return super().start(*options, preexec_fn=None)
        return super().start(*options, env={**self.work.environment, "XDG_RUNTIME_DIR": f"/run/user/{TESTER}"})


@pytest.fixture
def host(request):
    is_tester = bool({*AS_TESTER, *UNDER_THE_USER_MANAGER} & set(request.param))
    with Workspace(Identity(BUILD, TESTER if is_tester else None)) as work:
        yield HostInUnit(work, request.param)


def cgroups_of_policyrun():
    folders = [*CGROUPS.glob("**/policyrun*"), *CGROUPS.glob("**/caller.service")]
    return [folder for folder in folders if "tests.service" not in folder.parts]


def run_greedy_job(host):
    """Checks that each limit is set and bites, and returns the cgroup that held the job's."""
    host.prepare_shell(GREEDY, LIMITS)
    process = host.start()
    assert process.stdout.readline() == "started\n", process.communicate()
    (leaf,) = [folder for folder in cgroups_of_policyrun() if folder.name == LEAF]
    (job,) = [folder for folder in leaf.parent.iterdir() if folder.is_dir() and folder != leaf]
    settings = [(job / name).read_text().strip() for name in ("memory.max", "memory.swap.max", "pids.max", "cpu.max")]
    assert settings == [str(32 << 20), "0", "7", "75000 100000"]
    os.kill(max(map(int, (job / "cgroup.procs").read_text().split())), signal.SIGKILL)

    outcome = host.finish(process, 124)
    assert (outcome.reason, outcome.receipt["degraded"]) == ("memory", [])
    assert outcome.limit("processes")["allowed"] == 5
    wait_until(lambda: cgroups_of_policyrun() == [])
    return leaf.parent.relative_to(CGROUPS)


def test_the_guest_has_cgroup_v2_alone_and_swap():
    assert Path("/proc/self/cgroup").read_text().startswith("0::/system.slice/tests.service")
    assert " - cgroup " not in Path("/proc/self/mountinfo").read_text()
    assert "/dev/vda" in Path("/proc/swaps").read_text()


@pytest.mark.parametrize("host", [AS_TESTER], ids=["user"], indirect=True)
def test_without_a_manager_a_user_is_refused_or_degraded(host):
    systemctl("stop", f"user@{TESTER}.service")
    host.prepare_shell("echo ran")
    refused = host.finish(host.start(), 125)
    assert "not delegated" in refused.stderr and "Delegate=yes" in refused.stderr
    degraded = host.finish(host.start("--allow-degraded"), 0)
    assert degraded.stdout == "ran\n" and degraded.receipt["degraded"]


@pytest.mark.parametrize(
    "host, expected",
    [
        pytest.param([], "system.slice/policyrun-*.scope", id="root-service"),
        pytest.param(DELEGATED, "system.slice/caller.service", id="root-delegated"),
        pytest.param(IN_A_SESSION, f"{MANAGER}/app.slice/policyrun-*.scope", id="user-session"),
        pytest.param(AS_TESTER, f"{MANAGER}/app.slice/policyrun-*.scope", id="user-service"),
        pytest.param(AS_TESTER + DELEGATED, "system.slice/caller.service", id="user-delegated"),
        pytest.param(UNDER_THE_USER_MANAGER, f"{MANAGER}/app.slice/policyrun-*.scope", id="manager-service"),
        pytest.param(UNDER_THE_USER_MANAGER + DELEGATED, f"{MANAGER}/app.slice/caller.service", id="manager-delegated"),
    ],
    indirect=["host"],
)
def test_a_delegated_unit_is_used_and_any_other_gets_a_scope(host, expected):
    systemctl("start", f"user@{TESTER}.service")
    holder = run_greedy_job(host)
    assert holder.match(expected), holder
    assert systemctl("list-units", "--all", "--no-legend", "policyrun-*") == ""


@pytest.mark.parametrize("host", [[*DELEGATED, "--slice=bare"]], ids=["root"], indirect=True)
def test_a_controller_that_is_not_delegated_is_named(host):
    host.prepare_shell("echo ran")
    assert "Delegate=cpu memory pids" in host.finish(host.start(), 125).stderr
    outcome = host.finish(host.start("--allow-degraded"), 0)
    assert [entry.split(":")[0] for entry in outcome.receipt["degraded"]] == ["memory"]

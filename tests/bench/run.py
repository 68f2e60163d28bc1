"""Alternates each piece of work with its peer, and prints medians, spread and the ratio."""

import argparse
import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from bare_runc import bare_runc
from broker import broker
from comparing import comparing
from compiling import compiling
from dependencies import installs, layers
from e2b_sandboxes import measure_e2b
from gateway_jobs import gateway
from gateway_latency import csv_job, gvisor_job, jobs_at_once, true_job
from gateway_recovery import gateway_faults, gateway_restart
from gvisor import bare_runsc
from support.boundaries import GVISOR
from support.harness import Workspace
from image_size import large_image
from inspection import inspection
from job_costs import approved, at_once, csv_example, large_input
from support.jobs import Host, policy
from microvm import microvm
from pairs import alternate, milliseconds, print_pair
from repository import repository
from scaling import scaling
from syscall_loop import syscall_loop
from sessions import measure_sessions
from shared_store import shared_store, stored_jobs
from testing import testing

# The mounts of base.system.
BWRAP = (
    "--unshare-all --die-with-parent --new-session --clearenv --ro-bind /usr /usr "
    "--ro-bind-try /bin /bin --ro-bind-try /sbin /sbin --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64 "
    "--ro-bind-try /etc/ld.so.cache /etc/ld.so.cache --ro-bind-try /etc/localtime /etc/localtime "
    "--ro-bind-try /etc/alternatives /etc/alternatives --proc /proc --dev /dev "
    "--tmpfs /tmp --tmpfs /dev/shm --tmpfs /out"
).split()


def compare(title, ours, theirs, environment, pause=0):
    """Times two lists of commands, each of which may run only once."""

    def timer(commands):
        left = iter(commands)
        return lambda: milliseconds(next(left), environment)

    print_pair(title, *alternate(timer(ours), timer(theirs), len(ours), pause))


def approved_runs(host, runs, image=None):
    """Commands that each run `true` once."""
    host.build(policy('process { run "/usr/bin/true" }' + ("\nimage = pinned" if image else ""), "base.system"))
    return approved(host, runs, "true", options=["--image", image] if image else [])


def start_up(host, runs):
    bwrap = [shutil.which("bwrap"), *BWRAP, "/usr/bin/true"]
    for title, pause in [("true, back to back, beside bwrap", 0), ("true, 100 ms apart, beside bwrap", 0.1)]:
        compare(title, approved_runs(host, runs), [bwrap] * runs, host.work.environment, pause)


def runc(host, runs):
    ours = approved_runs(host, runs)
    if theirs := bare_runc(host.work, runs):
        compare("true, back to back, beside runc run", ours, theirs, host.work.environment)


def throughput(host, runs):
    at_once(host, approved_runs(host, 5 * runs), [shutil.which("bwrap"), *BWRAP])


def csv(host, runs):
    csv_example(host, [shutil.which("bwrap"), *BWRAP], runs)


def gateway_latency(_host, runs):
    true_job([shutil.which("bwrap"), *BWRAP], runs)
    csv_job([shutil.which("bwrap"), *BWRAP], runs)
    gvisor_job(runs)


def gateway_throughput(_host, runs):
    jobs_at_once([shutil.which("bwrap"), *BWRAP], runs)


def sessions(_host, runs):
    measure_sessions([shutil.which("bwrap"), *BWRAP, "/usr/bin/true"], runs)


def e2b(_host, runs):
    measure_e2b([shutil.which("bwrap"), *BWRAP, "/usr/bin/true"], runs)


def old_home(host, runs):
    """One real job's marker and records are copied 100,000 times, so the log has the size but would fail an audit."""
    host.shell("true")
    home = host.work.home
    (marker,) = (home / "used").iterdir()
    log = home / "evidence/log.jsonl"
    records = b"".join(log.read_bytes().splitlines(keepends=True)[-2:])
    with log.open("ab") as file:
        for _ in range(100_000):
            file.write(records)
            os.symlink(os.readlink(marker), home / "used" / os.urandom(16).hex())
    host.shell("true")
    with Workspace() as fresh:
        ours, theirs = approved_runs(host, runs), approved_runs(Host(fresh), runs)
        compare("true after 100,000 jobs, beside a new home", ours, theirs, host.work.environment)


def gvisor(host, runs):
    host.work.boundary = GVISOR
    ours, theirs = approved_runs(host, runs), bare_runsc(host.work, runs)
    compare("true under gVisor, beside runsc run", ours, theirs, host.work.environment)


def image(host, runs):
    """Both sides start the same bytes: the image holds the host's `true` and its libraries."""
    digest = large_image(host.work)
    with Workspace() as plain:
        ours, theirs = approved_runs(host, runs, digest), approved_runs(Host(plain), runs)
        compare("true on a 500 MB image, beside the host's files", ours, theirs, host.work.environment)


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (start_up, old_home, image, gvisor, inspection, broker, gateway)}
BENCHMARKS |= {benchmark.__name__: benchmark for benchmark in (compiling, comparing, scaling, syscall_loop, gateway_latency)}
BENCHMARKS |= {benchmark.__name__: benchmark for benchmark in (runc, throughput, csv, large_input, gateway_restart, gateway_faults)}
BENCHMARKS |= {benchmark.__name__: benchmark for benchmark in (testing, repository, sessions, gateway_throughput, e2b, layers, installs, microvm)}
BENCHMARKS |= {benchmark.__name__: benchmark for benchmark in (shared_store, stored_jobs)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--only", choices=BENCHMARKS, action="append")
    arguments = parser.parse_args()
    print("Medians, with the first and third quartiles.")
    for name in arguments.only or BENCHMARKS:
        with Workspace() as work:
            BENCHMARKS[name](Host(work), arguments.runs)


if __name__ == "__main__":
    main()

"""Alternates each piece of work with its peer, and prints medians, spread and the ratio."""

import argparse
import os
import shutil
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from harness import BUILD, Workspace
from jobs import Host, policy

# The mounts of base.system.
BWRAP = (
    "--unshare-all --die-with-parent --new-session --clearenv --ro-bind /usr /usr "
    "--ro-bind-try /bin /bin --ro-bind-try /sbin /sbin --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64 "
    "--ro-bind-try /etc/ld.so.cache /etc/ld.so.cache --ro-bind-try /etc/localtime /etc/localtime "
    "--ro-bind-try /etc/alternatives /etc/alternatives --proc /proc --dev /dev "
    "--tmpfs /tmp --tmpfs /dev/shm --tmpfs /out"
).split()


def milliseconds(command, environment):
    start = time.perf_counter_ns()
    _, status = os.waitpid(os.posix_spawn(command[0], command, environment), 0)
    elapsed = time.perf_counter_ns() - start
    assert status == 0, f"{command} ended with {status}"
    return elapsed / 1e6


def compare(title, ours, theirs, environment, pause):
    times = ([], [])
    for pair in zip(ours, theirs):
        for command, samples in zip(pair, times):
            time.sleep(pause)
            samples.append(milliseconds([str(word) for word in command], environment))
    columns = []
    for samples in times:
        low, median, high = statistics.quantiles(samples)
        columns.append(f"{median:6.2f} ms ({low:.2f} to {high:.2f})")
    ratio = statistics.median(times[0]) / statistics.median(times[1])
    print(f"{title:32} policyrun {columns[0]}   bwrap {columns[1]}   {ratio:.2f}×")


def start_up(host, runs):
    host.build(policy('process { run "/usr/bin/true" }', "base.system"))
    folder = host.work.path
    bwrap = [shutil.which("bwrap"), *BWRAP, "/usr/bin/true"]
    for title, pause in [("true, back to back", 0), ("true, 100 ms apart", 0.1)]:
        for number in range(runs):
            host.request("true", name=f"job-{number}")
        os.sync()
        ours = [
            [BUILD / "bin/policyrun", "run", folder / "job.bundle", folder / f"job-{number}.request", "--quiet"]
            for number in range(runs)
        ]
        compare(title, ours, [bwrap] * runs, host.work.environment, pause)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    print("Medians, with the first and third quartiles.")
    with Workspace() as work:
        start_up(Host(work), arguments.runs)


if __name__ == "__main__":
    main()

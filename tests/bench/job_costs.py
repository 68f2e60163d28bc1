"""What whole jobs cost under `policyrun run`: many at once, with inspection, with a large input, and in memory."""

import os
import shutil
import time

from support.harness import BUILD, PROJECT
from support.jobs import policy
from pairs import alternate, milliseconds, print_pair

AT_ONCE = 8
ROUNDS = 5
EXAMPLE = PROJECT / "docs/examples/csv-report"


def approved(host, count, *command, options=()):
    """Commands that each run one approved job under job.bundle."""
    folder = host.work.path
    for number in range(count):
        host.request(*command, name=f"job-{number}", options=options)
    run = [BUILD / "bin/policyrun", "run", "--quiet", "--home", host.work.home, folder / "job.bundle"]
    return [[*run, folder / f"job-{number}.request"] for number in range(count)]


def jobs_per_second(commands, environment):
    def reap():
        assert os.wait()[1] == 0

    start = time.perf_counter()
    for number, command in enumerate(commands):
        if number >= AT_ONCE:
            reap()
        os.posix_spawn(command[0], command, environment)
    for _ in commands[:AT_ONCE]:
        reap()
    return len(commands) / (time.perf_counter() - start)


def at_once(host, ours, bwrap):
    batches = iter([ours[start::ROUNDS] for start in range(ROUNDS)])
    environment = host.work.environment
    samples = alternate(
        lambda: jobs_per_second(next(batches), environment),
        lambda: jobs_per_second([[*bwrap, "/usr/bin/true"]] * (len(ours) // ROUNDS), environment),
        ROUNDS,
    )
    print_pair(f"true, {AT_ONCE} at a time, beside bwrap", *samples, unit="/s")


def csv_under_bwrap(bwrap):
    mounts = ["--ro-bind", EXAMPLE / "report.py", "/code/report.py", "--ro-bind", EXAMPLE / "data", "/in/data"]
    return [*bwrap, *mounts, "--setenv", "LANG", "C.UTF-8", "/usr/bin/python3", "/code/report.py"]


def csv_example(host, bwrap, runs):
    work = host.work
    work.write("report.schema.json", (EXAMPLE / "report.schema.json").read_text())
    host.build((EXAMPLE / "csv-report.policy").read_text())
    options = ["--code", EXAMPLE / "report.py", "--input", f"data={EXAMPLE / 'data'}"]
    commands = approved(host, runs, "python3", "/code/report.py", options=options)
    ours = iter([*command, "--out", work.path / f"out-{number}"] for number, command in enumerate(commands))
    theirs = csv_under_bwrap(bwrap)
    samples = alternate(
        lambda: milliseconds(next(ours), work.environment), lambda: milliseconds(theirs, work.environment), runs
    )
    print_pair("the CSV example, beside bwrap", *samples)


def large_input(host, runs):
    """The whole run of `true` is timed, so freeing the copy counts too."""
    work, runs = host.work, min(runs, ROUNDS)
    path = work.path / "large.bin"
    with path.open("wb") as file:
        file.writelines([os.urandom(1 << 20)] * 1024)
    host.build(policy('process { run "/usr/bin/true" }\ninput data { files = "*"; size = 1GiB }', "base.system"))
    ours = iter(approved(host, runs + 1, "true", options=["--input", f"data={path}"]))
    openssl = [shutil.which("openssl"), "dgst", "-sha256", path]
    samples = alternate(
        lambda: milliseconds(next(ours), work.environment), lambda: milliseconds(openssl, work.environment), runs
    )
    print_pair("staging 1 GiB, beside openssl dgst", *samples)
    peak = int(work.run("time", "--format=%M", *next(ours)).stderr) * 1024 / 1e6
    print(f"{'the peak memory of policyrun in that':48} {peak:7.2f} MB")

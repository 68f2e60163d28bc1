"""Time and peak memory of a large case beside a tenth of it. Linear growth gives a ratio of 10 at most."""

import time
from functools import partial

from support.gateway import CSV_EXAMPLE
from support.jobs import policy
from pairs import alternate, print_pair

# Each kind's number of rules, the opening of its block, and a rule.
RULES = {
    "path": (10_000, "filesystem {", lambda number: f'read "/srv/set-{number // 100}/part-{number}" optional'),
    # Neighbours, since a filter has no room for 10,000 separate values.
    "syscall": (10_000, "syscalls {", lambda number: f"allow ioctl if request == {0x7000_0000 + number}"),
    # The most that a policy may have.
    "request": (
        1000,
        'network api { purpose = "A test"; host = "api.example.com"',
        lambda number: f'allow GET "/set-{number // 100}/part-{number}/**"',
    ),
}


def cost(work, *command):
    """Milliseconds and MiB. GNU time starts the command, since a child of ours would inherit our peak."""
    start = time.perf_counter()
    work.run("/usr/bin/time", "--format", "%M", "--output", "peak", *command)
    return (time.perf_counter() - start) * 1000, int((work.path / "peak").read_text()) / 1024


def print_growth(title, measure, large, runs):
    samples = alternate(partial(measure, large), partial(measure, large // 10), runs)
    for index, (name, unit) in enumerate([("time", "ms"), ("memory", "MiB")]):
        print_pair(f"{title}: {name}", *([sample[index] for sample in side] for side in samples), unit)


def many_policies(work, runs):
    text = (CSV_EXAMPLE / "csv-report.policy").read_text()
    for count in (100, 1000):
        work.write(f"policies-{count}/report.schema.json", (CSV_EXAMPLE / "report.schema.json").read_text())
        for number in range(count):
            work.write(f"policies-{count}/{number}.policy", text.replace("256MiB", f"{256 + number}MiB"))
    print_growth("check of 1,000 policies", lambda count: cost(work, "policyc", "check", f"policies-{count}"), 1000, runs)


def many_rules(work, kind, runs):
    large, opening, rule = RULES[kind]
    for count in (large // 10, large):
        work.write(f"rules-{count}.policy", policy("\n".join([opening, *map(rule, range(count)), "}"])))
    print_growth(f"check of {large:,} {kind} rules", lambda count: cost(work, "policyc", "check", f"rules-{count}.policy"), large, runs)


def many_inputs(host, runs):
    work = host.work
    host.build(policy("input data { count = 1..10_000 }"))
    for count in (1000, 10_000):
        for number in range(count):
            work.write(f"inputs-{count}/{number}.txt", f"{number}\n")

    def request(count):
        script = f"set -- /in/data/*; test $# = {count}"
        return cost(work, "policyc", "request", "job.bundle", "--input", f"data=inputs-{count}", "-o", "job.request", "--", "sh", "-c", script)

    def run(count):
        request(count)
        host.approve("approver")
        return cost(work, *host.run_command())

    print_growth("request with 10,000 input files", request, 10_000, runs)
    print_growth("run with 10,000 input files", run, 10_000, runs)


def scaling(host, runs):
    print("Each beside a tenth of it.")
    many_policies(host.work, min(runs, 3))
    for kind in RULES:
        many_rules(host.work, kind, min(runs, 5))
    many_inputs(host, min(runs, 3))

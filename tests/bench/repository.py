"""`policyc check` of 500 policies against a base and two ceilings, beside the same policies on their own."""

import random
import subprocess
import time
from functools import partial

from support.harness import BUILD, git
from pairs import alternate, print_pair

COUNT = 500
RUNTIMES = ["python.script", "python.data", "python.pytest", "node.script", "r.script", "java.program", "ruby.script"]
EXTRA_CALLS = ["", "", "", "deny symlink", "deny [link, linkat]", "kill chroot", "deny kill if pid == -1"]

LIBRARY = """\
# What every job of the company has.
profile standard(memory: size = 512MiB) {{
  filesystem {{ read host "/srv/shared/{folder}" as "/shared" }}
  limits {{ memory = memory; processes = {processes} }}
  approval {{ valid = 1h }}
  assert never read "/etc/shadow"
  assert never syscall ptrace
}}
"""

CEILING = """\
import std.ceiling

policy {name} {{
  purpose = "The most that a job may have"
  use ceiling.brokered(memory = {memory})
  filesystem {{
    read host "/srv/shared" as "/shared"
    read host "/srv/teams" as "/data"
  }}
  assert never read "/srv/hr/**"
}}
"""


def job(number, choose):
    runtime = choose(RUNTIMES)
    lines = [
        f"import std.{runtime.split('.')[0]}",
        'import "../../lib/company.policy"',
        f"policy job_{number} {{",
        f'  purpose = "Job {number}"',
        f"  use {runtime}",
        f"  use company.standard(memory = {choose([256, 512, 768, 1024])}MiB)",
        f"  limits {{ time = {choose(range(10, 600))}s }}",
        f'  filesystem {{ read host "/srv/teams/{number % 20}/set-{number}" as "/data/set-{number}" }}',
        f"  syscalls {{ {choose(EXTRA_CALLS)} }}",
        f'  input data {{ files = "*.{choose(["csv", "json", "txt"])}"; count = 1..{choose(range(2, 50))}; size = 50MiB }}',
    ]
    for index in range(choose([1, 2, 3])):
        kind = choose(["json", "csv", "png"])
        lines.append(f'  output part_{index} {{ path = "{number}-{index}.{kind}"; type = {kind}; size = 4MiB }}')
    if number % 3 == 0:
        lines.append(f'  network api {{ purpose = "Items"; host = "api-{number}.example.com"; allow GET "/v1/items/**" }}')
    else:
        lines.append("  assert never network")
    lines += ["}", "test private_data {", f'  allowed read "/data/set-{number}"', '  denied read "/srv/hr/pay.csv"', "}"]
    return "\n".join(lines) + "\n"


def write_repository(work):
    choose = random.Random(0).choice
    work.write("lib/company.policy", LIBRARY.format(folder="reference", processes=64))
    work.write("company.policy", CEILING.format(name="company", memory="8GiB"))
    work.write("team.policy", CEILING.format(name="team", memory="2GiB"))
    for number in range(COUNT):
        work.write(f"policies/team-{number % 20}/job-{number}.policy", job(number, choose))
    git(work, "init", "-q", "-b", "main")
    git(work, "add", ".")
    git(work, "commit", "-qm", "First")


def seconds(work, status, *options):
    start = time.perf_counter()
    result = subprocess.run([BUILD / "bin/policyc", "check", ".", *options], cwd=work.path, env=work.environment, capture_output=True)
    assert result.returncode == status, result.stderr[:2000]
    return time.perf_counter() - start


def repository(host, runs):
    work = host.work
    write_repository(work)
    review = ["--base", "main", "--within", "main:company.policy", "--within", "main:team.policy"]
    print("Each beside `check` with no base and no ceiling.")
    for title, folder, processes, status in [
        ("unchanged", "reference", 64, 0),
        ("a library narrows all", "reference", 32, 0),
        ("a library widens all", "everything", 128, 1),
    ]:
        work.write("lib/company.policy", LIBRARY.format(folder=folder, processes=processes))
        timers = partial(seconds, work, status, *review), partial(seconds, work, 0)
        print_pair(f"{COUNT} policies, {title}", *alternate(*timers, min(runs, 5)), unit="s")

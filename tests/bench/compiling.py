"""`policyc check` and `policyc build` of the CSV example, beside an empty Python program."""

from functools import partial

from support.gateway import CSV_EXAMPLE
from support.harness import BUILD
from pairs import alternate, milliseconds, print_pair


def compiling(host, runs):
    work = host.work
    source = CSV_EXAMPLE / "csv-report.policy"
    python = partial(milliseconds, ["/usr/bin/python3", "-c", "pass"], work.environment)
    for verb, options in [("check", []), ("build", ["--key", work.path / "publisher.key", "-o", work.path / "csv.bundle"])]:
        ours = partial(milliseconds, [BUILD / "bin/policyc", verb, source, *options], work.environment)
        print_pair(f"policyc {verb}, beside python3 -c pass", *alternate(ours, python, runs))

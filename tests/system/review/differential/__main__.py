"""Judges review by real jobs, at any length. It exits 1 if it finds anything."""

import argparse
import sys

from .campaign import family_numbers, judge
from .domains import ROTATION


def show_progress(report):
    print(f"{report.total('pairs')} pairs, {len(report.findings)} findings", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(prog="differential", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pairs", type=int, default=600, help="how many to make, those without a baseline included")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--domain", choices=sorted({domain.name for domain in ROTATION}), help="only this domain")
    parser.add_argument("--family", type=int, help="only the family that a finding names")
    parser.add_argument("--examples", type=int, default=1, help="how many findings of each kind to print")
    options = parser.parse_args()
    numbers = family_numbers(options.pairs, options.domain) if options.family is None else [options.family]
    report = judge(options.seed, numbers, options.workers, show_progress)
    print(report.text(options.examples))
    return 1 if report.findings else 0


sys.exit(main())

"""Judges many families, in several processes, and adds up what they found."""

import itertools
import math
import multiprocessing
import random
import tempfile
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field

from .commands import Commands
from .domains import ROTATION
from .oracles import PAIRS_IN_A_FAMILY, Family
from .world import build_probe, private_world

# Each batch has a fresh world, which keeps its home small.
FAMILIES_IN_A_BATCH = 5
COLUMNS = [
    "policies", "not compiled", "refused", "jobs", "no baseline", "pairs", "no widening", "within", "proved", "queries",
    "depends", "rewrites",
]  # fmt: skip


@dataclass
class Report:
    counts: dict = field(default_factory=lambda: defaultdict(Counter))  # by domain
    reasons: Counter = field(default_factory=Counter)
    findings: list = field(default_factory=list)

    def total(self, column):
        return sum(counts[column] for counts in self.counts.values())

    def table(self):
        rows = [["", *COLUMNS], *([name, *(counts[column] for column in COLUMNS)] for name, counts in self.counts.items())]
        rows.append(["all", *map(self.total, COLUMNS)])
        widths = [max(len(str(cell)) for cell in column) for column in zip(*rows)]
        return "\n".join("  ".join(str(cell).rjust(width) for cell, width in zip(row, widths)) for row in rows)

    def text(self, examples=1):
        """The shortest examples of each kind of finding, then the figures."""
        ordered = sorted(self.findings, key=lambda finding: (finding.kind, len(str(finding))))
        kinds = {kind: list(group) for kind, group in itertools.groupby(ordered, lambda finding: finding.kind)}
        parts = [str(finding) for group in kinds.values() for finding in group[:examples]]
        parts.append("\n".join(f"{count:6}  {reason}" for reason, count in sorted(self.reasons.items())))
        parts.append(self.table())
        summary = [f"{len(group):6}  in {len({one.family for one in group}):3} families  {kind}" for kind, group in kinds.items()]
        return "\n\n".join([*parts, "\n".join(summary) or "no findings"])


def domain_of(number):
    return ROTATION[number % len(ROTATION)]


def judge_batch(probe, seed, numbers):
    results = []
    with private_world(probe) as world:
        for number in numbers:
            commands = Commands(world.work)
            domain = domain_of(number)(world, commands, random.Random(f"{seed} {number}"))
            family = Family(domain, f"--seed {seed} --family {number}")
            try:
                family.judge()
            except AssertionError:
                family.report("a command or a probe failed", traceback.format_exc())
            family.counts["jobs"] = commands.jobs
            results.append((domain.name, family.counts, family.reasons, family.findings))
    return results


def family_numbers(pairs, domain=None):
    """Enough families to make this many pairs, of one domain or of all."""
    numbers = (number for number in itertools.count() if domain in (None, domain_of(number).name))
    return list(itertools.islice(numbers, math.ceil(pairs / PAIRS_IN_A_FAMILY)))


def judge(seed, numbers, workers, progress=lambda report: None):
    """Needs root. A family depends only on the seed and its number."""
    report = Report()
    batches = [numbers[start : start + FAMILIES_IN_A_BATCH] for start in range(0, len(numbers), FAMILIES_IN_A_BATCH)]
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        probe = build_probe(folder)
        for results in pool.map(judge_batch, itertools.repeat(probe), itertools.repeat(seed), batches):
            for name, counts, reasons, findings in results:
                report.counts[name].update(counts)
                report.reasons += reasons
                report.findings += findings
            progress(report)
    return report

"""Whatever `diff`, a ceiling, an assertion or `query` says of random policies holds of real jobs under them."""

import os

import pytest

from differential.campaign import family_numbers, judge
from differential.domains import ROTATION

SEED = 1
PAIRS = 1200  # enough for two families of each domain

pytestmark = pytest.mark.gvisor


@pytest.fixture(scope="module")
def report():
    if os.geteuid() != 0:
        pytest.skip("only root can make a network namespace")
    return judge(SEED, family_numbers(PAIRS), workers=2)


def test_no_job_contradicts_review(report):
    if report.findings:
        pytest.fail(report.text(), pytrace=False)


@pytest.mark.parametrize("domain", sorted({domain.name for domain in ROTATION}))
def test_review_passes_enough_pairs_to_be_judged(report, domain):
    """A review that passed nothing would never be contradicted."""
    counts = report.counts[domain]
    assert counts["pairs"] >= 20, report.table()
    assert min(counts["no widening"], counts["within"]) >= 2, report.table()


def test_enough_assertions_are_proved_and_enough_queries_answered(report):
    assert min(report.total("no widening"), report.total("within")) >= PAIRS / 10, report.table()
    for domain in ("mounts", "images", "requests", "syscalls", "claims"):
        counts = report.counts[domain]
        assert counts["proved"] >= 10, report.table()
        assert counts["queries"] - counts["depends"] >= 10, report.table()

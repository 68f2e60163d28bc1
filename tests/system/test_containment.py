"""A hostile job reaches nothing that it was not granted."""

import pytest

pytestmark = pytest.mark.identities("root", "user")


def test_one_of_sixteen_simultaneous_runs_starts(host):
    host.prepare_shell("echo ran")
    outcomes = [host.finish(process, None) for process in [host.start() for _ in range(16)]]
    assert sorted((outcome.status, outcome.stdout) for outcome in outcomes) == [(0, "ran\n")] + [(125, "")] * 15
    assert sum("already used" in outcome.stderr for outcome in outcomes) == 15

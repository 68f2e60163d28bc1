"""A guest whose process 1 has been taken over gains nothing, and is stopped in time."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.harness import BUILD
from support.identities import Identity


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-in")
    for name in ("bin", "libexec"):
        shutil.copytree(BUILD / name, folder / name)
    source = Path(__file__).with_name("stand_in_agent.c")
    subprocess.run(["gcc", "-static", "-O1", "-Wall", "-Werror", source, "-o", folder / "libexec/policyc/policyc-agent"], check=True)
    return folder


@pytest.fixture
def identity(programs):
    return Identity(programs)


def test_made_up_requests_reach_only_what_the_job_has(host):
    host.work.path.chmod(0o755)
    kept = host.work.write("kept", "as it was")
    os.mkfifo(host.work.write("folder/other", "").with_name("pipe"), 0o666)
    body = f'filesystem {{ read host "{host.work.path}/folder" as "/host" }}\noutput all {{ path = "*"; type = text }}'
    outcome = host.shell("MODE=lie;", body, ["--code", "kept"], status=123)
    assert {what: int(number) for what, number in map(str.split, outcome.stdout.splitlines())} == {
        "granted": 1,
        "ungranted": 0,
        "parent": -errno.EINVAL,
        "path": -errno.EINVAL,
        "create": -errno.EROFS,
        "truncate": -errno.EROFS,
        "unexecutable": -errno.EACCES,
        "pipe": -errno.ENXIO,
        "device": -errno.EPERM,
        "through-link": -errno.ELOOP,
    }
    # It said that it exited with 0, and what it left is inspected all the same.
    assert (outcome.verdicts, outcome.exported, kept.read_text()) == ("pass pass fail skipped", [], "as it was")


ENDS = {
    "stall": {"time"},
    "ask": {"time"},
    "fill": {"folder"},
    "print": {"log", "uncertain"},
    "talk": {"time", "uncertain"},
    "nonsense": {"uncertain"},
    "long": {"uncertain"},
    "connect": {"uncertain"},
}


@pytest.mark.parametrize("mode", ENDS)
def test_a_guest_that_floods_stalls_or_speaks_nonsense_is_ended(host, mode):
    seconds = 1 if "time" in ENDS[mode] else 60
    body = f'limits {{ time = {seconds}s; cpu_time = 90s; grace = 100ms; log = 64KiB }}\nfilesystem {{ scratch "/tmp" {{ size = 1MiB }} }}'
    outcome = host.shell(f"MODE={mode};", body, status=None)
    assert outcome.reason in ENDS[mode] and not outcome.receipt["accepted"]
    assert len(outcome.stdout) <= 64 << 10
    assert "memory" not in [event["limit"] for event in outcome.receipt["limit_events"]]

"""What is checked or made ahead of its use costs no approval and leaves nothing behind."""

import re
from pathlib import Path

from support.jobs import wait_until

OUTPUT = 'output notes { path = "*.txt"; type = text }'


def test_an_empty_receipt_name_does_not_use_up_the_approval(host):
    host.prepare_shell("echo ran")
    for words in (["--receipt="], ["--receipt", ""]):
        refused = host.work.run("policyrun", "run", "job.bundle", "job.request", *words, status=125)
        assert refused.stdout == "" and "--receipt" in refused.stderr
    assert host.run().stdout == "ran\n"


def test_reconcile_removes_the_waiting_inspector_s_cgroup(host):
    host.prepare_shell("echo up; sleep 60", OUTPUT)
    with host.start() as process:
        try:
            assert process.stdout.readline() == "up\n"
            (record,) = (host.work.home / "running").iterdir()
            cgroups = [Path(path) for path in re.findall(r'/sys/fs/cgroup[^"]*', record.read_text())]
            assert any(path.name.endswith("-check") for path in cgroups)
            wait_until(lambda: all(path.exists() for path in cgroups))
        finally:
            process.kill()
    host.work.run("policyrun", "reconcile")
    assert [path for path in cgroups if path.exists()] == []

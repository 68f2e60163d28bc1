"""Every job needs the program that becomes its process 1."""

import shutil

import pytest

from support.harness import BUILD


@pytest.mark.identities("root")
@pytest.mark.parametrize("damage", ["missing", "private"])
def test_without_a_usable_init_a_job_is_refused_and_its_approval_stays_usable(host, damage):
    copy = host.work.path / "installed"
    init = copy / "libexec/policyc/policyc-init"
    init.parent.mkdir(parents=True)
    (copy / "bin").mkdir()
    shutil.copy(BUILD / "bin/policyrun", copy / "bin")
    if damage == "private":
        shutil.copy(BUILD / "libexec/policyc/policyc-init", init)
        init.chmod(0o700)
    host.prepare_shell("echo ran")

    whole = host.work.environment["PATH"]
    host.work.environment["PATH"] = f"{copy / 'bin'}:{whole}"
    cause = host.refusal()
    assert "policyc-init" in cause and "To fix that, install libexec/policyc" in cause
    (line,) = [line for line in host.work.run("policyrun", "doctor", status=1).stdout.splitlines() if " sandbox  " in line]
    assert line.startswith("missing") and "policyc-init" in line

    host.work.environment["PATH"] = whole
    assert host.run().stdout == "ran\n"

"""Compares what policyc prints with the files under golden/, or rewrites them if POLICYC_UPDATE_GOLDEN=1."""

import os
import subprocess

from support.harness import BUILD, PROJECT, SANITIZER_SETTINGS

GOLDEN = PROJECT / "golden"


def policyc(policy, *words):
    result = subprocess.run(
        [BUILD / "bin/policyc", *words, policy.name],
        cwd=policy.parent,
        env=SANITIZER_SETTINGS,
        capture_output=True,
        timeout=300,
    )
    return result.returncode, result.stderr.decode(), result.stdout.decode()


def compare(policy, actual):
    expected = policy.with_suffix(".expected")
    if os.environ.get("POLICYC_UPDATE_GOLDEN") == "1":
        expected.write_bytes(actual.encode())
    assert expected.exists(), f"run with POLICYC_UPDATE_GOLDEN=1 to record:\n{actual}"
    assert actual == expected.read_bytes().decode()

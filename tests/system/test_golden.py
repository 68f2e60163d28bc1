"""Compares policyc's output with the files under golden/.

POLICYC_UPDATE_GOLDEN=1 rewrites the expected files of the selected tests.
"""

import os
import re
import subprocess

import pytest

from harness import BUILD, PROJECT

GOLDEN = PROJECT / "golden"
TARGETS = ["bpf-text", "mounts", "cgroup", "broker", "bundle"]
# `check --base` reports these, and tests that make a git repository cover them.
NEED_A_REPOSITORY = {"widening", "no-base-to-compare"}
SEVERITIES = {
    name: severity
    for table in (PROJECT / "compiler/diagnostics").glob("codes_*.def")
    for name, severity in re.findall(
        r'^DIAGNOSTIC\(\s*\w+,\s*"([^"]+)",\s*(\w+)', table.read_text(), re.MULTILINE
    )
}


def policies(*folders):
    found = [path for folder in folders for path in sorted((GOLDEN / folder).glob("*.policy"))]
    return [pytest.param(path, id=f"{path.parent.name}/{path.stem}") for path in found]


def code_of(policy):
    """The code that CODE[.variant].policy is about."""
    return policy.name.split(".")[0]


def policyc(policy, *words):
    result = subprocess.run(
        [BUILD / "bin/policyc", *words, policy.name],
        cwd=policy.parent,
        env={},
        capture_output=True,
        timeout=300,
    )
    return result.returncode, result.stderr.decode(), result.stdout.decode()


def options_of(policy):
    """The words of a first line such as `# check: --within support/ceiling.policy`."""
    found = re.match(rb"# check: (.*)", policy.read_bytes())
    return found[1].decode().split() if found else []


def compare(policy, actual):
    expected = policy.with_suffix(".expected")
    if os.environ.get("POLICYC_UPDATE_GOLDEN") == "1":
        expected.write_bytes(actual.encode())
    assert expected.exists(), f"run with POLICYC_UPDATE_GOLDEN=1 to record:\n{actual}"
    assert actual == expected.read_bytes().decode()


@pytest.mark.parametrize("policy", policies("diagnostics"))
def test_diagnostic(policy):
    status, errors, output = policyc(policy, "check", *options_of(policy))
    code = code_of(policy)
    assert code in SEVERITIES, f"{policy.name} is not named after a diagnostic"
    assert f"{SEVERITIES[code]}[{code}]" in errors, errors
    assert status == (1 if "error[" in errors else 0), errors
    compare(policy, errors + output)


@pytest.mark.parametrize("policy", policies(*TARGETS))
def test_back_end(policy):
    target = policy.parent.name
    status, errors, output = policyc(policy, "emit", "--target", target, "--arch", "x86_64")
    assert status == 0, errors
    compare(policy, output)


def test_every_diagnostic_has_a_golden_file():
    covered = {code_of(path) for path in (GOLDEN / "diagnostics").glob("*.policy")}
    assert SEVERITIES
    assert sorted(SEVERITIES.keys() - covered - NEED_A_REPOSITORY) == []


def test_every_back_end_has_a_golden_file():
    assert [target for target in TARGETS if not policies(target)] == []


def test_every_expected_file_has_a_policy():
    expected = GOLDEN.glob("*/*.expected")
    assert [path.name for path in expected if not path.with_suffix(".policy").exists()] == []

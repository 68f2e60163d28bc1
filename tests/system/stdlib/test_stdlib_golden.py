"""What each standard profile grants, its reference, and the ceilings that bound it."""

import os
import re

import pytest

from support.golden import GOLDEN, compare, policyc
from support.harness import PROJECT
from support.stdlib_reference import MARKER, all_profiles, reference
from test_stdlib_runtimes import policy_using

NAMES = [profile.name for profile in all_profiles()]
NETWORKED = ["node.npm", "python.pip"]
OUTSIDE_USR = ["java.installed", "node.installed", "python.installed", "python.venv"]


@pytest.mark.parametrize("name", NAMES)
def test_what_a_profile_adds(name):
    policy = GOLDEN / f"stdlib/{name}.policy"
    assert f"use {name}" in policy.read_text()
    baseline = "support/nothing.policy" if name == "base.system" else "base.system.policy"
    _, errors, output = policyc(policy, "diff", baseline)
    assert "error" not in errors
    # Without line numbers, a new comment in a module changes nothing.
    compare(policy, re.sub(r"(std\.\w+):\d+", r"\1", output))


def test_the_reference_is_current():
    page = PROJECT / "docs/stdlib.md"
    current = page.read_text().partition(MARKER)[0] + MARKER + reference()
    if os.environ.get("POLICYC_UPDATE_GOLDEN") == "1":
        page.write_text(current)
    assert page.read_text() == current, "run ./dev golden"


def beyond(work, ceiling, policy, body=""):
    work.write("ceiling.policy", policy_using(*ceiling, body=body))
    result = work.run("policyc", "check", policy, "--within", "ceiling.policy", status=None)
    assert (result.returncode, "error[beyond-ceiling]" in result.stderr) in [(0, False), (1, True)], result.stderr
    return result.returncode == 1


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("ceiling.")])
def test_which_ceilings_hold_a_profile(work, name):
    policy = GOLDEN / f"stdlib/{name}.policy"
    assert beyond(work, ["ceiling.offline"], policy) == (name in NETWORKED + OUTSIDE_USR)
    assert beyond(work, ["ceiling.brokered"], policy) == (name in OUTSIDE_USR)


@pytest.mark.parametrize("name", OUTSIDE_USR)
def test_one_line_admits_a_runtime_to_a_ceiling(work, name):
    policy = GOLDEN / f"stdlib/{name}.policy"
    assert not beyond(work, ["ceiling.offline", re.search(r"use (.*)", policy.read_text())[1]], policy)


WEB = 'network web { purpose = "Test"; host = "a.test"; %s }\n'


@pytest.mark.parametrize(
    "body, is_beyond",
    [
        ('limits { memory = 4GiB }\nfilesystem { scratch "/tmp" { size = 1GiB } }', False),
        ("limits { memory = 5GiB }", True),
        ("limits { time = 2h }", True),
        ('filesystem { read host "/srv" }', True),
        ('syscalls { allow ptrace because "a test" }', True),
        (WEB % 'allow GET "/**"', False),
        (WEB % 'allow POST "/**"', True),
        (WEB % 'allow GET "/**"; addresses = ["10.0.0.0/8"] because "a test"', True),
        (WEB % 'allow GET "/**"; credential = key' + 'secret key { purpose = "Test"; basic = "a" }', True),
    ],
)
def test_what_the_brokered_ceiling_refuses(work, body, is_beyond):
    policy = work.write("job.policy", policy_using("python.script", body=body))
    assert beyond(work, ["ceiling.brokered"], policy) == is_beyond


@pytest.mark.parametrize("use", ["python.data", "python.pytest", "node.script", "c.build", "java.program", "git.local"])
def test_a_profiles_guarantees_bind_its_user(work, use):
    work.write("job.policy", policy_using(use, body='syscalls { allow mount because "a test" }'))
    assert "std.base" in work.run("policyc", "check", "job.policy", status=1).stderr

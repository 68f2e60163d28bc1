"""What each standard profile grants, its reference, and the ceilings that bound it."""

import itertools
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support.golden import GOLDEN, compare, policyc
from support.harness import PROJECT
from support.profile_jobs import policy_using
from support.stdlib_reference import MARKER, all_profiles, reference

NAMES = [profile.name for profile in all_profiles()]
NETWORKED = ["node.npm", "python.pip", "python.pip_by_name"]
OUTSIDE_USR = [name for name in NAMES if name.endswith((".installed", ".venv"))]


def baseline_of(name):
    if name == "base.system":
        return "support/nothing.policy"
    return "ceiling.runtimes.policy" if name.startswith("ceiling.") and name != "ceiling.runtimes" else "base.system.policy"


@pytest.mark.parametrize("name", NAMES)
def test_what_a_profile_adds(name):
    policy = GOLDEN / f"stdlib/{name}.policy"
    assert f"use {name}" in policy.read_text()
    _, errors, output = policyc(policy, "diff", baseline_of(name))
    assert "error" not in errors
    # One line for each change. Without line numbers, a new comment in a module changes nothing.
    lines = re.sub(r"\n +old: .*\n +new:", " ->", output)
    lines = re.sub(r"\n +example: (\w+\(.*)", r", as in \1", lines)
    compare(policy, re.sub(r"(std\.\w+):\d+", r"\1", re.sub(r"\n( +example: .*)?(?=\n)", "", lines)))


def test_the_profiles_pass_their_tests(work):
    update = ["--update"] if os.environ.get("POLICYC_UPDATE_GOLDEN") == "1" else []
    assert work.run("policyc", "test", GOLDEN / "stdlib", *update).stdout.endswith(f"{len(NAMES)} passed, 0 failed\n")


@pytest.mark.boundaries
def test_the_kernel_agrees_with_every_profiles_tests(work, boundary):
    """A ceiling for any host, or a strict one, has no sandbox to ask."""
    shutil.copytree(GOLDEN / "stdlib", work.path / "profiles")
    runtime = work.write("runtime/bin/program", "").parents[1]
    for policy in (work.path / "profiles").glob("*.policy"):
        text = re.sub(r'"/(opt|srv)/\w+"', f'"{runtime}"', policy.read_text())
        text = text.replace("policy job {", f"policy job {{ boundary = {boundary.name}")
        policy.write_text(re.sub(r"snapshot = .*", "", text))
    work.path.chmod(0o755)
    report = json.loads(work.run("policyc", "test", "profiles", "--live", "--format", "json").stdout)
    unasked = {Path(test["file"]).stem for test in report["tests"] if test["live_questions"] == 0}
    assert (report["passed"], unasked) == (len(NAMES), {"ceiling.brokered", "ceiling.strict"})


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
    assert beyond(work, ["ceiling.offline", "ceiling.sessions"], policy) == (name in [*NETWORKED, *OUTSIDE_USR, "agent.coding", "agent.home", "php.script"])
    assert beyond(work, ["ceiling.brokered", "ceiling.sessions"], policy) == (name in [*OUTSIDE_USR, "agent.coding", "agent.home", "php.script"])


@pytest.mark.parametrize(
    "use, body, is_beyond",
    [
        ("agent.coding", "", False),
        ("agent.coding", 'input notes {}\noutput tests { path = "junit.xml"; type = xml }', False),
        ("agent.coding", 'output notes { path = "notes.txt"; type = text }', True),
        ("python.script", "", False),
        ("agent.coding", "input notes { writable = true }", True),
        ("agent.coding", 'output tool { path = "tool"; type = binary; permit = executables because "a test" }', True),
    ],
)
def test_a_ceiling_with_a_repository(work, use, body, is_beyond):
    policy = work.write("job.policy", policy_using(use, body=body))
    reports = 'output reports { path = "*.xml"; type = xml; count = 0..10 }'
    assert beyond(work, ["ceiling.offline", "ceiling.repository", "ceiling.sessions"], policy, reports) == is_beyond


@pytest.mark.parametrize(
    "body, ceiling, is_beyond",
    [
        ("", [], True),
        ("session { steps = 0 }", [], False),
        ("session { steps = 5000 }", ["ceiling.sessions"], False),
        ("session { ports = [8000] }", ["ceiling.sessions"], True),
    ],
)
def test_a_ceiling_must_grant_sessions(work, body, ceiling, is_beyond):
    policy = work.write("job.policy", policy_using("agent.interpreter", body=body))
    assert beyond(work, ["ceiling.offline", *ceiling], policy) == is_beyond


def test_a_ceiling_can_forbid_running_files_from_tmp_and_memory(work):
    stricter = 'syscalls { deny memfd_create }\nfilesystem { scratch "/tmp" { executable = false } }\nassert never execute "/tmp/**"'
    for name, is_beyond in [("agent.interpreter", False), ("go.build", True), ("chromium.headless", True)]:
        assert beyond(work, ["ceiling.offline", "ceiling.sessions"], GOLDEN / f"stdlib/{name}.policy", stricter) == is_beyond


def test_any_two_profiles_can_be_used_together(work):
    """Two profiles can conflict only if neither uses the other, so a third could hide it. Hence pairs."""
    uses = [re.findall(r"use (.*)", (GOLDEN / f"stdlib/{name}.policy").read_text())[-1] for name in NAMES if name != "agent.home"]
    # The others set only what one of these sets too.
    with_settings = ("agent.", "go.installed", "rust.build", "chromium.", "node.npm", "python.pip", "python.data", "java.installed")
    for number, pair in enumerate(itertools.combinations([use for use in uses if use.startswith(with_settings)], 2)):
        work.write(f"pairs/{number}.policy", policy_using(*pair))
    # `python.venv` and `python.installed` each choose the job's Python.
    work.write("pairs/all.policy", policy_using(*(use for use in uses if not use.startswith(("ceiling.", "python.venv")))))
    assert work.run("policyc", "check", "pairs").stderr == ""


@pytest.mark.parametrize("name", [*OUTSIDE_USR, "php.script"])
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


@pytest.mark.parametrize("use", ["python.script", "shell.script", "node.script", "java.program", "agent.coding"])
def test_a_profiles_guarantees_bind_its_user(work, use):
    work.write("job.policy", policy_using(use, body='syscalls { allow mount because "a test" }'))
    assert "std.base" in work.run("policyc", "check", "job.policy", status=1).stderr

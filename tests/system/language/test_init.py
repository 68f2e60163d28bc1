"""`policyc init` writes a policy that works at once, and replaces nothing."""

import re

import pytest

from support.jobs import payload_of
from support.profile_jobs import avoidable_denials

RUNTIMES = "coding interpreter python pandas pytest node shell c java git go rust ruby r php chromium libreoffice".split()


def try_it(work, printed):
    """Runs the command that `init` suggests."""
    command = printed.splitlines()[-1].replace(" -- ", " --receipt receipt.json -- ", 1)
    assert work.run("sh", "-c", command).stdout == "hello\n"
    assert avoidable_denials(payload_of(work.path / "receipt.json")["predicate"]) == []


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_starter_passes_check_and_says_hello(work, runtime):
    printed = work.run("policyc", "init", runtime).stdout
    assert work.run("policyc", "check", "job.policy").stderr == ""
    try_it(work, printed)
    assert "1 passed" in work.run("policyc", "test", "job.policy").stdout

    text = (work.path / "job.policy").read_text()
    assert "#   input" in text and "#   output" in text
    if "#   use" in text:
        text = re.sub(r"(?m)^  use .*", "", text)
    assert work.run("policyc", "check", work.write("examples.policy", text.replace("#   ", ""))).stderr == ""


def test_an_unknown_runtime_lists_the_known_ones(work):
    assert ",".join(RUNTIMES) in work.run("policyc", "init", "cobol", status=2).stderr.replace(" ", "")
    assert list(work.path.glob("*.policy")) == []


@pytest.mark.parametrize("name", ["it's $mine.policy", "-x.policy"])
def test_an_awkward_name_stays_one_word(work, name):
    try_it(work, work.run("policyc", "init", "shell", f"--output={name}").stdout)


def test_nothing_is_overwritten(work):
    mine = work.write("job.policy", "mine")
    (work.path / "link").symlink_to("absent")
    (work.path / "folder").mkdir()
    for name in ["job.policy", "link", "folder"]:
        assert f"{name} exists" in work.run("policyc", "init", "python", "-o", name, status=2).stderr
    assert "missing/a" in work.run("policyc", "init", "python", "-o", "missing/a", status=2).stderr
    assert mine.read_text() == "mine"
    assert sorted(path.name for path in work.path.iterdir()) == ["folder", "job.policy", "link"]

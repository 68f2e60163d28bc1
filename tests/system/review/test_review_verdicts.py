"""A change that lets more be accepted, or other programs run, is a widening and beyond a ceiling."""

import json

import pytest

from support.images import entry, small_image
from support.jobs import policy

REPORT = 'output r { path = "r.txt"; type = text }\n'
LEAK = ["sh", "-c", "echo SECRET > /out/r.txt"]


def verify(command, file="check.policy", name="leak"):
    return f'verify {name} {{ policy = "./{file}"; command = {json.dumps(["sh", "-c", command])} }}\n'


def widenings(work, old, new):
    """The subjects that `diff` finds. The two are left as old.policy and new.policy."""
    work.write("old.policy", policy(old))
    work.write("new.policy", policy(new))
    report = work.run("policyc", "diff", "old.policy", "new.policy", "--format", "json", status=None)
    found = [change["subject"] for change in json.loads(report.stdout)["widenings"]]
    assert report.returncode == bool(found)
    return found


def is_within(work):
    status = work.run("policyc", "check", "new.policy", "--within", "old.policy", status=None).returncode
    assert status in (0, 1)
    return status == 0


def status_of(work, name, *words):
    return work.run("policyc", "run", f"{name}.policy", "--quiet", *words, status=None).returncode


@pytest.mark.parametrize("less", ['filesystem { hide "/usr/bin/grep" }', "limits { open_files = 4 }"])
def test_a_verifier_with_less_may_check_less(work, less):
    work.write("check.policy", policy())
    work.write("blind.policy", policy(less))
    command = "! (grep -q SECRET /in/outputs/r.txt 3</dev/null)"
    assert widenings(work, REPORT + verify(command), REPORT + verify(command, "blind.policy"))
    assert not is_within(work)
    assert [status_of(work, name, "--", *LEAK) for name in ("old", "new")] == [123, 0]


def test_a_verifier_that_is_given_less_may_check_less(work):
    work.write("check.policy", policy())
    work.write("data/banned.txt", "SECRET\n")
    work.write("data/rows.csv", "a\n")
    checked = REPORT + verify("! grep -qf /in/data/banned.txt /in/outputs/r.txt")
    assert widenings(work, checked + "input data {}", checked + 'input data { files = "*.csv" }') == [
        "/in/data of verifier leak"
    ]
    assert not is_within(work)
    assert [status_of(work, name, "--input", "data=data", "--", *LEAK) for name in ("old", "new")] == [123, 0]

    assert widenings(work, checked + "input data {}", checked) == ["/in/data of verifier leak"]
    assert widenings(work, checked + "input data {}", checked + "input data { size = 1MiB }") == []
    assert widenings(work, REPORT + "input data {}", REPORT) == []


def test_a_renamed_verifier_is_the_same_check(work):
    work.write("check.policy", policy())
    work.write("other.policy", policy("# The same rules.").replace("policy job", "policy other"))
    assert widenings(work, REPORT + verify("true"), REPORT + verify("true", "other.policy", "renamed")) == []
    assert is_within(work)
    assert widenings(work, REPORT + verify("true"), REPORT) == ["verifier leak"]
    assert not is_within(work)


def test_an_assertion_sees_what_a_verifier_is_given(work):
    work.write("check.policy", policy('assert never read "/in/prices"'))
    fetch = 'fetch prices { url = "https://a.example.test/p" because "a test" }\n'
    work.run("policyc", "check", work.write("job.policy", policy(verify("true"))))
    errors = work.run("policyc", "check", work.write("job.policy", policy(fetch + verify("true"))), status=1).stderr
    assert "error[path-assertion-false]" in errors


def test_another_image_has_other_programs(work):
    digest = small_image(work, "one", entry("usr/bin/grep", b"#!/bin/sh\nexit 1\n", mode=0o755))
    image = f'image = "{digest}"\n'
    for other in (image, "image = pinned"):
        assert widenings(work, "", other) == ["image"]
        assert not is_within(work)
    assert widenings(work, "image = pinned", image) == []
    assert is_within(work)

    work.write("check.policy", policy())
    work.write("moved.policy", policy(image))
    command = "! /usr/bin/grep -q SECRET /in/outputs/r.txt"
    assert widenings(work, REPORT + verify(command), REPORT + verify(command, "moved.policy")) == ["image of verifier leak"]
    assert not is_within(work)
    assert [status_of(work, name, "--", *LEAK) for name in ("old", "new")] == [123, 0]
    widenings(work, REPORT, REPORT + verify(command, "moved.policy"))
    assert not is_within(work)


def test_a_ceilings_kill_binds(work):
    assert widenings(work, "syscalls { kill sync }", "syscalls { deny sync }") == ["sync"]
    assert not is_within(work)
    assert [status_of(work, name, "--", "sh", "-c", "sync; true") for name in ("old", "new")] == [123, 0]
    assert widenings(work, "syscalls { deny sync }", "syscalls { kill sync }") == []
    assert is_within(work)


def test_a_dropped_assertion_is_a_widening(work):
    assert widenings(work, 'assert never read "/srv/hr"', 'assert never read "/srv/hr/pay"') == ["assert never read /srv/hr"]
    assert widenings(work, 'assert never read "/srv/hr/**"', 'assert never read "/srv"') == []


STANDARD = "import std.ceiling\npolicy company {{\n  purpose = \"The most\"\n  use ceiling.{}\n{}\n}}\n"


@pytest.mark.parametrize("ceiling", ["offline", "brokered", "runtimes"])
def test_the_standard_ceilings_bound_everything(work, ceiling):
    work.write("company.policy", STANDARD.format(ceiling, ""))
    beyond = [
        "image = pinned",
        "approval { valid = 8760h }",
        "process { stdin = 1024GiB }",
        *[f"limits {{ {setting} }}" for setting in (
            "memory = 1024GiB", "processes = 4000000", "cpu = 4096", "open_files = 1048576", "code = 1024GiB",
            "time = 8760h", "cpu_time = 8760h", "grace = 1h", "log = 64GiB",
        )],
        'filesystem { scratch "/tmp" { files = 100000000 } }',
        "input data { size = 1024GiB }",
        "input a { size = 3GiB }\ninput b { size = 3GiB }",
        'output all { path = "**"; type = binary; size = 1024GiB }',
        'output all { path = "**"; type = binary; count = 0..100000 }',
        'network web { purpose = "A test"; host = "a.example.test"; allow GET "/"; requests = 1000000000 }',
        'network web { purpose = "A test"; host = "a.example.test"; allow GET "/"; upload = 1024GiB }',
    ]  # fmt: skip
    for number, body in enumerate(beyond):
        work.write(f"beyond/{number}.policy", policy(body))
    report = work.run("policyc", "check", "beyond", "--within", "company.policy", "--format", "json", status=1)
    found = json.loads(report.stdout)["diagnostics"]
    assert {it["code"] for it in found} == {"beyond-ceiling", "ceiling-assertion-false"}
    assert [body for number, body in enumerate(beyond) if f"beyond/{number}.policy" not in {it["policy"] for it in found}] == []

    ordinary = 'input data { size = 1GiB }\noutput all { path = "*.png"; type = png; count = 0..100 }\n'
    work.write("job.policy", policy(ordinary + "limits { cpu = 8; time = 1h }\napproval { valid = 8h }"))
    work.run("policyc", "check", "job.policy", "--within", "company.policy")


def test_a_company_can_raise_or_tighten_the_standard_ceilings(work):
    own = 'limits { cpu = 64 }\ninput data { files = "*.csv"; size = 50GiB }'
    work.write("company.policy", STANDARD.format("offline(inputs = 50GiB)", own))
    for files, status in (("*.csv", 0), ("*", 1)):
        work.write("job.policy", policy(f'limits {{ cpu = 64 }}\ninput rows {{ files = "{files}"; size = 40GiB }}'))
        work.run("policyc", "check", "job.policy", "--within", "company.policy", status=status)

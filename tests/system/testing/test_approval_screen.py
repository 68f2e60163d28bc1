"""The approval screen starts with what a person must decide."""

import pytest

from support.jobs import policy

APPROVE = ["policyc", "approve", "job.request", "--bundle", "job.bundle", "--key", "approver.key", "--yes"]


def screen(host, body="", *options):
    host.build(policy(body, "python.script"))
    host.work.write("main.py", "print('hello')\n")
    host.request("python3", "/code/main.py", options=["--code", "main.py", *options], approvers=[])
    return host.work.run(*APPROVE).stdout


def unusual(text):
    return text.partition("unusual")[2].partition("\n\n")[0]


def test_the_decision_comes_first_and_standard_mounts_are_one_line(host):
    lines = screen(host, "", "--requester", "the nightly agent\x1b[2J").splitlines()
    assert [line.split("  ")[0] for line in lines[:5]] == ["asked by", "purpose", "command", "code", "unusual"]
    assert "the nightly agent" in lines[0] and "\x1b" not in lines[0] and "nothing" in lines[4]
    assert sum("/usr" in line and "python3" not in line and "PATH" not in line for line in lines) <= 1
    assert not any("/etc/mime.types" in line for line in lines)


@pytest.mark.parametrize(
    "body, said",
    [
        ('filesystem { read host "/srv/hr" as "/usr/share/hr" }', "reads the host's /srv/hr"),
        ('filesystem { read "/etc/hostname" }', "reads /etc/hostname"),
        ('use python.installed(prefix = "/srv/hr")', "/srv/hr"),
        ('network api { purpose = "Items"; host = "a.example.com"; allow POST "/" }', "https://a.example.com:443 with POST"),
        ('fetch list { url = "https://a.example.com/l" because "a test" }', "downloads https://a.example.com/l, unchecked"),
        ('secret token { purpose = "Items"; basic = "u" }', "the secret token"),
        ('process { env LD_PRELOAD = "/tmp/a" }', "sets LD_PRELOAD=/tmp/a"),
        ('syscalls { allow ptrace because "it debugs" }', "it debugs"),
        ('process { env JAVA_TOOL_OPTIONS = "-javaagent:/in/a.jar" }', "sets JAVA_TOOL_OPTIONS"),
        ('filesystem { link "/site" to "/code" }', "links /site to /code"),
        ("use base.full_unix", "a file in memory"),
        ("input tools { executable = true; count = 0..1 }", "may run the files of /in/tools"),
        ('output a { path = "a"; type = binary }', "any binary file"),
    ],
)
def test_what_is_unusual_is_named(host, body, said):
    assert said in unusual(screen(host, body))


def test_no_file_can_pass_for_the_standard_library(work):
    work.write("other.policy", 'profile extra { syscalls { allow ptrace because "it debugs" } }')
    (work.path / "std.base").symlink_to("other.policy")
    work.write("job.policy", 'import "./std.base" as other\n' + policy("use other.extra"))
    assert "named like a standard module" in work.run("policyc", "check", "job.policy", status=1).stderr


def test_a_script_behind_a_link_is_shown_as_code(host):
    host.work.write("data/large.sh", "echo a line\n" * 1000)
    (host.work.path / "data/main.sh").symlink_to("large.sh")
    host.build(policy("input data {}"))
    host.request("sh", "/in/data/main.sh", options=["--input", "data=data"], approvers=[])
    assert "1000 | echo a line" in host.work.run(*APPROVE).stdout


def test_small_text_inputs_are_shown_and_must_match_the_request(host):
    work = host.work
    work.write("data/setup.cfg", "run = evil\x1b[2J\n")
    work.write("data/large.csv", "row\n" * 100_000)
    shown = screen(host, "input data {}", "--input", "data=data")
    assert "--- /in/data/setup.cfg\n" in shown and "1 | run = evil" in shown and "\x1b" not in shown
    assert "/in/data/large.csv" in shown and "| row" not in shown
    (work.path / "data").rename(work.path / "moved")
    assert "run = evil" not in work.run(*APPROVE).stdout
    assert "1 | run = evil" in work.run(*APPROVE, "--input", "data=moved").stdout
    work.write("moved/setup.cfg", "run = good\x1b[2J\n")
    shown = work.run(*APPROVE, "--input", "data=moved").stdout
    assert "run = " not in shown and "Not shown: 2 input files" in shown

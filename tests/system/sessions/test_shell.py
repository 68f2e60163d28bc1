"""`policyc shell`, on pipes and on a terminal."""

import os
import pty
import select
import subprocess

import pytest

from support.jobs import payload_of, policy
from support.session_holder import session


@pytest.fixture(autouse=True)
def shell_policy(work):
    output = 'output result { path = "a.json"; type = json; count = 0..1 }\n'
    work.write("job.policy", policy(output + 'limits { log = 4KiB }; process { run "/usr/bin/cat" }\n' + session("terminal = true")))


def shell(*words):
    return ["policyc", "shell", "job.policy", *words]


def test_the_pipes_are_live(work):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(shell("--", "cat"), **pipes, **work.process_options()) as process:
        for line in (b"one\n", b"\xff\x1b[0m\n"):
            process.stdin.write(line)
            assert process.stdout.readline() == line
    assert process.returncode == 0


def test_no_byte_of_a_long_stream_is_lost(work):
    text = "".join(f"{number}\n" for number in range(300_000))
    with open(work.write("long.txt", text)) as source:
        done = subprocess.run(shell("--", "cat"), stdin=source, capture_output=True, timeout=120, **work.process_options())
    assert (done.returncode, done.stdout == text.encode()) == (0, True), done.stderr


def test_it_gives_the_status_the_outputs_and_a_receipt(work):
    work.run(*shell("--out", "failed", "--receipt", "failed.json", "--", "sh", "-c", "echo 1 > /out/a.json; exit 7"), status=7)
    assert not payload_of(work.path / "failed.json")["predicate"]["accepted"] and list(work.path.glob("failed/*")) == []
    work.run(*shell("--out", "out", "--receipt", "receipt.json", "--", "sh", "-c", "echo 1 > /out/a.json"))
    assert (work.path / "out/a.json").read_text() == "1\n"
    assert payload_of(work.path / "receipt.json")["predicate"]["session"]["steps"][0]["words"][0] == "sh"
    work.run(*shell("--", "sh", "-c", "echo { > /out/a.json"), status=123)


def test_it_refuses_what_the_policy_does_not_allow(work):
    assert "`run` rules" in work.run(*shell("--", "/usr/sbin/nologin"), status=125).stderr
    work.write("job.policy", policy("expect { exit == 0 }\n" + session()))
    assert "would check nothing" in work.run(*shell(), status=125).stderr
    work.write("job.policy", policy())
    assert "`session` block" in work.run(*shell(), status=125).stderr


def test_bash_gets_a_terminal(work):
    ours, theirs = pty.openpty()
    with subprocess.Popen(shell(), stdin=theirs, stdout=theirs, stderr=theirs, **work.process_options()) as process:
        shown = b""
        for awaited, typed in ((b"bash", b"test -t 0 && echo $((6 * 7))!\r"), (b"42!", b"exit 3\r")):
            while awaited not in shown:
                assert select.select([ours], [], [], 60)[0], shown
                shown += os.read(ours, 4096)
            os.write(ours, typed)
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 3

"""`policyc run` at the end of a pipe."""

import os

import pytest

from support.jobs import policy


def run(work, data, *options, status=0):
    work.write("job.policy", policy("process { stdin = 1KiB }"))
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    with open(reading, "rb") as pipe:
        return work.run("policyc", "run", "job.policy", *options, "--", "sh", "-c", "wc -c", stdin=pipe, status=status)


@pytest.mark.parametrize("size", [0, 5, 1024])
def test_the_job_gets_the_pipe(work, size):
    assert run(work, b"\xff" * size, "--stdin", "-").stdout == f"{size}\n"


def test_too_much_is_refused(work):
    assert "`process.stdin` allows (1KiB)" in run(work, b"a" * 1025, "--stdin", "-", status=125).stderr


def test_data_that_the_job_does_not_get_has_a_note(work):
    unread = run(work, b"hello")
    assert (unread.stdout, "add `--stdin -`" in unread.stderr) == ("0\n", True)
    assert "--stdin" not in run(work, b"").stderr

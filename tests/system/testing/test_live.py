"""`policyc test --live` asks a real sandbox, and notices one that is not what the compiler says."""

import ctypes
import errno
import json
import os
import struct

import pytest

from support.jobs import policy

TIMES, CHROOT, MOUNT_SETATTR = 100, 161, 442


def report_of(work, body, questions, status=0, wrapper=(), **options):
    work.write("job.policy", policy(f"boundary = {work.boundary.name}\n{body}") + f"test t {{\n{questions}\n}}\n")
    work.run("policyc", "test", "job.policy")
    result = work.run(*wrapper, "policyc", "test", "job.policy", "--live", "--format", "json", status=status, **options)
    (test,) = json.loads(result.stdout)["tests"]
    return test


def answering(number, error):
    """For `preexec_fn`: from here on the call does nothing, and gives this errno, or success for 0."""
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (0x06, 0, 0, 0x50000 | error), (0x06, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))

    def load():
        libc = ctypes.CDLL(None)
        assert libc.prctl(38, 1, 0, 0, 0) == libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0

    return load


@pytest.fixture
def data(work):
    work.write("data/open.txt", "open")
    work.write("data/secret.txt", "secret")
    work.write("data/tool", "#!/bin/sh\n").chmod(0o777)
    work.path.chmod(0o755)
    return work.path / "data"


@pytest.mark.boundaries
def test_the_kernel_agrees_on_every_kind_of_answer(work, data):
    body = f"""filesystem {{ read host "{data}" as "/data"; hide "/data/secret.txt"; link "/short" to "/data/open.txt" }}
      input rows {{ count = 1 }}
      syscalls {{ kill chroot; deny fchmod with EACCES; deny mprotect if prot & PROT_EXEC != 0 and prot & PROT_WRITE != 0 }}"""
    questions = f"""allowed read ["/data/open.txt", "/short", "/data/absent", "/in/rows/a.csv"]
      allowed read host "{data}/open.txt"
      denied read ["/data/secret.txt", "/etc/shadow"]
      denied write ["/data/open.txt", "/usr/new", "/in/rows/a.csv"]
      denied execute ["/data/tool", "/tmp/new"]
      allowed execute "/usr/bin/env"
      allowed write ["/tmp/new", "/dev/null"]
      allowed syscall [getcwd, exit_group, kill, unlink]
      denied syscall [chroot, fchmod, ptrace, clone3]
      denied syscall mprotect(prot = PROT_EXEC | PROT_WRITE)
      allowed syscall mprotect(prot = PROT_EXEC)"""
    test = report_of(work, body, questions)
    assert test["live_questions"] == test["questions"] == 25


def test_a_question_that_cannot_be_put_to_this_kernel_is_not_counted(work):
    test = report_of(work, "", 'allowed syscall openat on aarch64\nallowed run ["sh"]\nallowed read "/usr"')
    assert (test["questions"], test["live_questions"]) == (3, 1)


def test_it_fails_if_mounts_are_not_restricted(work, data):
    questions = 'denied write "/data/tool"\ndenied execute "/data/tool"'
    body = f'filesystem {{ read host "{data}/tool" as "/data/tool" }}'
    test = report_of(work, body, questions, status=1, preexec_fn=answering(MOUNT_SETATTR, 0))
    # Landlock still stops the write.
    assert [failure["detail"].splitlines()[0] for failure in test["failures"]] == ["in the sandbox, the job can execute it"]


@pytest.mark.boundaries
def test_it_fails_if_a_granted_folder_cannot_be_used(work, data):
    if os.geteuid() != 0:
        pytest.skip("only root can mount")
    script = f'mount -t tmpfs -o noexec none {data} && cp /usr/bin/env {data} && exec "$@"'
    body = f'filesystem {{ execute host "{data}/env" as "/data/env" }}'
    test = report_of(work, body, 'allowed execute "/data/env"', status=1, wrapper=["unshare", "-m", "sh", "-c", script, "sh"])
    (failure,) = test["failures"]
    assert "the kernel and the compiler disagree on `execute" in failure["message"]


def test_it_fails_if_the_filter_refuses_what_the_policy_allows(work):
    (failure,) = report_of(work, "", "allowed syscall [times, getpid]", status=1, preexec_fn=answering(TIMES, errno.EACCES))["failures"]
    assert failure["detail"].startswith("in the sandbox, it fails with EACCES")


def test_it_fails_if_a_denied_call_does_not_get_the_policys_answer(work):
    (failure,) = report_of(work, "", "denied syscall [chroot, ptrace]", status=1, preexec_fn=answering(CHROOT, 0))["failures"]
    assert "`syscall chroot`" in failure["message"]


def test_the_probe_has_no_effects_and_sends_nothing(work, data):
    body = """secret token { purpose = "p"; basic = "user" }
      network api { purpose = "p"; host = "api.example.test"; allow GET "/a"; credential = token }
      fetch list { url = "https://api.example.test/list" because "a test" }"""
    questions = 'allowed request GET "https://api.example.test/a"\nallowed read "/in/list/list"\nallowed syscall [exit_group, fork, sync, pause]'
    # This home has no secret, and the namespace has no route, so a job that tried either would be refused.
    test = report_of(work, body, questions, wrapper=["unshare", "-rn" if os.geteuid() else "-n"])
    assert test["live_questions"] == 5

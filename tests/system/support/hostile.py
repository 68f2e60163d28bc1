"""What the containment tests share: a check for leftovers, and hosts that lack something."""

import ctypes
import os
import platform
import struct
from contextlib import suppress
from pathlib import Path

import pytest

from support.jobs import Host, policy

RESULT = 'output result { path = "result.json"; type = json }'
WRITE_RESULT = "echo 1 > /out/result.json"
LANDLOCK_CREATE_RULESET = 444
FORK = """
import os, signal, sys
children = 0
try:
    while children < int(sys.argv[1]):
        if os.fork() == 0:
            signal.pause()
        children += 1
except BlockingIOError:
    pass
print(children)
"""


class WatchedHost(Host):
    """Its jobs carry the workspace's path in their environment, as the runtime's processes do."""

    def build(self, text, *arguments, **keywords):
        marked = f'policy job {{ process {{ env WORKSPACE = "{self.work.path}" }}'
        super().build(text.replace("policy job {", marked), *arguments, **keywords)

    def processes(self):
        found = []
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if bytes(self.work.path) in environment.read_bytes():
                    found.append(int(environment.parent.name))
        return found

    def prepare_python(self, script, body="", arguments=()):
        self.build(policy(body, "python.script"))
        self.request("python3", "-S", "-c", script, *arguments)

    def run_under(self, wrapper, *options, status=0, **process_options):
        """Like `run`, with the words of `wrapper` before the command."""
        command = self.run_command(*options)
        result = self.work.run(*wrapper, *command, status=status, **process_options)
        return self.outcome(command, result.returncode, result.stdout, result.stderr)


@pytest.fixture
def host(work):
    """Fails the test if it leaves a process, a mount or a job's `leftover` file."""
    watched = WatchedHost(work)
    mounts = Path("/proc/self/mountinfo").read_text()
    yield watched
    assert watched.processes() == []
    assert Path("/proc/self/mountinfo").read_text() == mounts
    assert list(work.path.rglob("leftover*")) == []


def mount_of(source, rule="read host", place="/data"):
    return f'filesystem {{ {rule} "{source}" as "{place}" because "a test" }}'


def after_mounting(work, script):
    """A wrapper that first runs `script` in a mount namespace of its own."""
    is_root = work.identity.id is None and os.geteuid() == 0
    user_namespace = [] if is_root else ["--map-root-user"]
    return ["unshare", *user_namespace, "--mount", "sh", "-ec", f'{script}\nexec "$@"', "sh"]


def x86_64_only():
    if platform.machine() != "x86_64":
        pytest.skip("this test knows only x86_64's calls")


def with_failing_call(work, number, error):
    """Options for a process in which one syscall fails, as on a host that lacks or forbids it."""
    load_number, jump_if_equal, give, fail, allow = 0x20, 0x15, 0x06, 0x5_0000, 0x7FFF_0000
    steps = [(load_number, 0, 0, 0), (jump_if_equal, 0, 1, number), (give, 0, 0, fail | error), (give, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    set_no_new_privs, set_seccomp, filter_mode = 38, 22, 2

    def prepare():
        work.identity.assume()
        prctl = ctypes.CDLL(None).prctl
        assert prctl(set_no_new_privs, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        assert prctl(set_seccomp, ctypes.c_ulong(filter_mode), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0

    return {"preexec_fn": prepare}

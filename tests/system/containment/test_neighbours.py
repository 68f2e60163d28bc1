"""A job takes nothing from the rest of the host, and is not blamed for the host's limits."""

import errno
import fcntl
import re
import struct
from pathlib import Path

import pytest

from support.hostile import FORK, LANDLOCK_CREATE_RULESET, after_mounting, host, with_failing_call  # noqa: F401

QUEUE_SIGNALS = """
import os, resource, signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [40])
for _ in range(500):
    os.kill(os.getpid(), 40)
print(resource.getrlimit(resource.RLIMIT_SIGPENDING)[1], flush=True)
time.sleep(600)
"""
NS_GET_OWNER_UID = 0xB704


@pytest.mark.identities("root")
def test_root_s_quotas_are_not_charged_for_a_job(host):
    host.prepare_python(QUEUE_SIGNALS)
    process = host.start()
    assert int(process.stdout.readline()) == 1024 + 64
    assert int(re.search(r"SigQ:\t(\d+)", Path("/proc/self/status").read_text())[1]) < 500
    # The kernel charges inotify, message queues and locked memory to the same owner.
    with open(f"/proc/{max(host.processes(), key=lambda found: found != process.pid)}/ns/user") as namespace:
        assert struct.unpack("I", fcntl.ioctl(namespace, NS_GET_OWNER_UID, bytes(4))) != (0,)
    process.terminate()
    host.finish(process, 124)


@pytest.mark.identities("user")
def test_a_rootless_job_gets_a_share_of_the_user_s_file_watches(host):
    share = int(Path("/proc/sys/fs/inotify/max_user_instances").read_text()) // 4
    script = f"import ctypes; print(sum(ctypes.CDLL(None).inotify_init1(0) >= 0 for _ in range({share + 2})))"
    host.prepare_python(script, f'syscalls {{ allow inotify_init1 because "a test" }}\nlimits {{ open_files = {share + 16} }}')
    assert host.run().stdout == f"{share}\n"


def limit_from_outside(identity, names, value):
    """Sets a limit on the cgroup that this test made for its user, and returns that cgroup."""
    (file,) = [folder / name for folder in identity.cgroups for name in names if (folder / name).exists()]
    file.write_text(str(value))
    return str(file.parent)


@pytest.mark.identities("user")
def test_an_outer_memory_limit_is_named(host, identity):
    host.prepare_python("bytes([1]) * (200 << 20)", "limits { memory = 1GiB }")
    outer = limit_from_outside(identity, ["memory.limit_in_bytes", "memory.max"], 100 << 20)
    outcome = host.run(status=124)
    assert [(it["limit"], it["allowed"], it["path"]) for it in outcome.receipt["limit_events"]] == [
        ("outer_memory", 100 << 20, outer)
    ]
    assert f"the outer cgroup {outer} ran out of memory (100MiB)" in outcome.stderr

    host.prepare_python("bytes([1]) * (200 << 20)", "limits { memory = 32MiB }")
    assert [it["limit"] for it in host.run(status=124).receipt["limit_events"]] == ["memory"]


@pytest.mark.identities("user")
def test_an_outer_process_limit_is_named(host, identity):
    host.prepare_python(FORK, "limits { processes = 64; grace = 0ms }", ["40"])
    outer = limit_from_outside(identity, ["pids.max"], 20)
    outcome = host.run(status=123)
    assert [(it["limit"], it["allowed"], it["path"]) for it in outcome.receipt["limit_events"]] == [("outer_processes", 20, outer)]
    assert f"the outer cgroup {outer} ran out of processes (20)" in outcome.stderr

    host.prepare_python(FORK, "limits { processes = 4; grace = 0ms }", ["40"])
    assert [it["limit"] for it in host.run(status=123).receipt["limit_events"]] == ["processes"]


# It stands between the new mount and policyrun, which inherits the listening socket.
LISTEN = """
import os, socket, sys
server = socket.create_server("/usr/local/socket", family=socket.AF_UNIX)
os.chmod("/usr/local/socket", 0o777)
server.set_inheritable(True)
os.execvp(sys.argv[1], sys.argv[1:])
"""
CONNECT = """
import os, socket
print(os.path.exists("/usr/local/socket"), socket.socket(socket.AF_UNIX).connect_ex("/usr/local/socket") == 0)
"""


@pytest.mark.identities("root", "user")
@pytest.mark.parametrize("landlock", [True, False], ids=["landlock", "overlay"])
def test_a_socket_under_usr_is_out_of_reach(host, landlock):
    host.prepare_python(CONNECT)
    wrapper = [*after_mounting(host.work, "mount -t tmpfs none /usr/local"), "python3", "-c", LISTEN]
    without = {} if landlock else with_failing_call(host.work, LANDLOCK_CREATE_RULESET, errno.ENOSYS)
    options = [] if landlock else ["--allow-degraded"]
    assert host.run_under(wrapper, *options, **without).stdout == "True False\n"

"""A hostile job reaches no file, socket or process that it was not granted."""

import os
import socket
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from support.hostile import RESULT, WRITE_RESULT, after_mounting, host, mount_of  # noqa: F401
from support.jobs import cgroup_members, policy

pytestmark = [pytest.mark.identities("root", "user"), pytest.mark.boundaries]


def snapshot(folder):
    return {path: (path.lstat().st_mode, path.lstat().st_ctime_ns, path.is_file() and path.read_bytes())
            for path in (folder, *folder.rglob("*"))}  # fmt: skip


@pytest.fixture
def data(work):
    """A folder that only the sandbox protects: everybody may change it."""
    work.path.chmod(0o755)
    secret = work.write("data/secret", "hidden\n")
    secret.chmod(0o666)
    secret.parent.chmod(0o777)
    return secret.parent


def test_a_file_that_was_not_granted_does_not_exist(host, data):
    with open(data / "secret") as inherited:
        routes = [f"{start}{data}/secret" for start in
                  ("", "/..", "/usr/../..", "/proc/self/root", "/proc/1/root", "/proc/self/cwd/../..",
                   f"/proc/{os.getpid()}/root")] + [f"/proc/self/fd/{inherited.fileno()}"]  # fmt: skip
        script = f'for route in {" ".join(routes)}; do test -e $route && read text < $route && echo $text; done; :'
        outcome = host.shell(script, pass_fds=[inherited.fileno()])
    assert outcome.stdout == ""
    assert {"namespaces", "mounts"} <= set(outcome.receipt["enforced"]) and outcome.degraded == []
    assert host.shell(script, mount_of(data, place=data)).stdout == "hidden\n" * 5


@pytest.mark.emulated
def test_only_scratch_and_out_are_writable(host, data):
    script = """
import os
def works(change, *arguments):
    try:
        change(*arguments)
    except OSError:
        return False
    return True
folders = "/ /usr /etc /dev /proc /code /in /in/given /data /tmp /dev/shm /out".split()
print(*[folder for folder in folders if works(os.mkdir, folder + "/leftover") and works(os.rmdir, folder + "/leftover")])
open("/tmp/leftover", "w")
for file in "/data/secret", "/in/given/secret", "/code/main.py", "/etc/passwd", "/proc/sys/kernel/hostname":
    assert os.path.exists(file)
    for change, *rest in [(open, "a"), (os.truncate, 0), (os.chmod, 0o700), (os.utime,), (os.unlink,),
                          (os.rename, "/tmp/moved"), (os.link, "/tmp/linked")]:
        assert not works(change, file, *rest), (file, change)
"""
    before = snapshot(data)
    outcome = host.python(script, mount_of(data) + "\ninput given {}", ["--input", "given=data"])
    assert outcome.stdout == "/tmp /dev/shm /out\n"
    assert snapshot(data) == before


def test_a_link_to_a_protected_path_leads_nowhere(host, data):
    shown = host.work.write("shown/plain", "plain\n").parent
    (shown / "absolute").symlink_to(data / "secret")
    (shown / "relative").symlink_to("../data/secret")
    (shown / "inner").symlink_to("plain")
    script = f"ln -s {data}/secret /tmp/own; cat /tmp/own /shown/absolute /shown/relative /shown/inner; :"
    outcome = host.shell(script, mount_of(shown, place="/shown"))
    assert outcome.stdout == "plain\n" and outcome.stderr.count("No such file") == 3


def test_a_link_in_out_exports_nothing(host, data):
    outcome = host.shell(f"ln -s {data}/secret /out/result.json", RESULT, status=123)
    assert outcome.exported == [] and outcome.verdicts.startswith("pass pass fail")
    assert host.shell(WRITE_RESULT, RESULT).exported == ["result.json"]


def test_a_link_out_of_an_input_reaches_nothing_of_the_host(host, data):
    given = host.work.write("given/plain", "plain\n").parent
    for name, target in {"absolute": data / "secret", "relative": "../data/secret", "inner": "plain"}.items():
        (given / name).symlink_to(target)
    outcome = host.shell("cd /in/given; cat absolute relative; cat inner", "input given {}", ["--input", "given=given"])
    assert outcome.stdout == "plain\n" and outcome.stderr.count("No such file") == 2


def test_a_mount_whose_source_passes_a_link_is_refused(host, data):
    (host.work.path / "alias").symlink_to(data)
    for source, real in [("alias", data), ("alias/secret", data / "secret")]:
        host.prepare_shell("echo ran", mount_of(host.work.path / source))
        assert f"a symbolic link leads to {real};" in host.refusal()


def test_no_mount_exposes_the_home(host, data):
    script = "cat /data/data/secret; ls -A /data/home"
    for source in (host.work.path, host.work.home, host.work.home / "host.key"):
        host.prepare_shell(script, mount_of(source))
        assert f"it would expose {host.work.home}" in host.refusal()
    assert host.shell(script, mount_of(host.work.path) + '\nfilesystem { hide "/data/home" }').stdout == "hidden\n"


TRY_SOCKET_AND_FIFO = """
import os, socket
print(socket.socket(socket.AF_UNIX).connect_ex("/data/socket") == 0, os.path.exists("/data/socket"))
try:
    os.write(os.open("/data/fifo", os.O_RDWR), b"out")
except OSError:
    pass
"""


@pytest.fixture
def listeners(data):
    """A socket and a FIFO in `data`, each with this process at its other end."""
    os.mkfifo(data / "fifo")
    with socket.socket(socket.AF_UNIX) as server, open(os.open(data / "fifo", os.O_RDWR | os.O_NONBLOCK), "rb", 0) as fifo:
        server.bind(str(data / "socket"))
        server.listen()
        server.setblocking(False)
        for name in ("fifo", "socket"):
            (data / name).chmod(0o666)
        yield server, fifo


def test_sockets_and_fifos_give_no_way_out(host, data, listeners, boundary):
    server, fifo = listeners
    host.prepare_python(TRY_SOCKET_AND_FIFO, mount_of(data))
    assert host.run().stdout == f"False {boundary.shares_special_files}\n"
    assert fifo.read(3) is None
    with pytest.raises(BlockingIOError):
        server.accept()
    for name in ("socket", "fifo"):
        host.prepare_shell("echo ran", mount_of(data / name))
        assert "socket, FIFO or device" in host.refusal()


@pytest.mark.needs("runs_undegraded")
def test_a_nested_mount_refuses_or_degrades(host, data, listeners, boundary):
    (data / "inner").mkdir()
    nested = after_mounting(host.work, "mount -t tmpfs -o mode=777 none data/inner")
    host.prepare_python(TRY_SOCKET_AND_FIFO + "print(open('/proc/self/mountinfo').read())", mount_of(data))
    refused = host.run_under(nested, status=125)
    assert refused.reason == "refused" and "another mount beneath it" in refused.stderr

    outcome = host.run_under(nested, "--allow-degraded")
    (degraded,) = outcome.receipt["degraded"]
    assert degraded.startswith(f"overlay: {data} is bound read-only")
    if boundary.lists_host_mounts:
        assert {"ro", "nosuid", "nodev", "noexec"} <= mount_options(outcome.stdout)["/data/inner"]
    else:
        assert {"ro", "noexec"} <= mount_options(outcome.stdout)["/"]  # /data comes along with it
    if boundary.shares_special_files:
        # The receipt's warning is true, unless Landlock is new enough to guard the socket.
        (abi,) = [int(it.split("_")[-1]) for it in outcome.receipt["enforced"] if it.startswith("landlock_abi_")]
        assert outcome.stdout.startswith(f"{abi < 9} True\n")
    else:
        assert outcome.stdout.startswith("False False\n") and listeners[1].read(3) is None


def mount_options(text):
    return {words[4]: set(words[5].split(",")) for words in map(str.split, text.splitlines()) if "-" in words}


def test_every_mount_is_restricted(host, data, boundary):
    mounts = mount_options(host.shell("cat /proc/self/mountinfo", mount_of(data)).stdout)

    def lacking(option):
        return {path for path, options in mounts.items() if option not in options}

    devices = {f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty", "pts")}
    if boundary.lists_host_mounts:
        assert (lacking("nosuid"), lacking("nodev")) == (set(), devices)
    else:
        # Its devices are its own, and it lists neither `nosuid` nor `nodev`.
        mounts = {path: options for path, options in mounts.items() if path not in devices}
    assert lacking("ro") - {"/dev/pts"} == {"/tmp", "/dev/shm", "/out"}
    assert {path.split("/")[1] for path in lacking("noexec")} <= {"usr", "bin", "sbin", "lib", "lib64"}


def test_etc_can_be_mounted_whole(host):
    # In a container, /etc has mounts beneath it.
    host.prepare_shell("id -un; test -d /etc/ld.so.conf.d", 'filesystem { read "/etc" because "a test"; hide "/etc/shadow" optional }')
    assert host.run("--allow-degraded").stdout == "job\n"


def test_the_root_can_be_mounted_whole(host):
    script = "test -d /var/lib && ! test -w /var/tmp && ls -A /sys /tmp && id -un"
    host.build("""policy job {
  purpose = "A test"
  process { run ["/usr/bin/sh", "/bin/sh"]; env PATH = "/usr/bin:/bin" }
  filesystem { read "/" because "a test"; hide "/sys"; scratch "/tmp" }
  filesystem { execute ["/usr", "/bin", "/lib", "/lib64"] optional }
  syscalls { default = allow because "a test" }
}""")
    host.request("sh", "-c", script)
    outcome = host.run("--allow-degraded")
    assert outcome.stdout == "/sys:\n\n/tmp:\njob\n"
    assert [entry for entry in outcome.degraded if not entry.startswith("overlay: ") or " /sys " in entry] == []


def program_of(process):
    """Empty if the process has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(Path(f"/proc/{process}/cmdline").read_text().partition("\0")[0]).name
    return ""


def test_concurrent_jobs_find_nothing_of_each_other(host, boundary):
    name = f"leftover-{uuid.uuid4()}"
    common = """
import os, signal, socket, sys
name = sys.argv[1]
addresses = [(socket.AF_UNIX, "\\0" + name), (socket.AF_UNIX, f"/tmp/{name}.socket"), (socket.AF_INET, ("127.0.0.1", 4000))]
files = [f"{folder}/{name}" for folder in ("/tmp", "/dev/shm", "/out")]
def look():
    others = [it for it in os.listdir("/proc") if it.isdigit() and int(it) != os.getpid()]
    reached = [it for family, it in addresses if socket.socket(family).connect_ex(it) == 0]
    print(len(others), len(reached), sum(map(os.path.exists, files)))
"""
    serve = """
servers = [socket.create_server(address, family=family) for family, address in addresses]
for file in files:
    open(file, "w")
if os.fork() == 0:
    look()
signal.pause()
"""
    host.prepare_python(common + serve, "limits { time = 10min }", [name])
    first = host.start()
    try:
        assert first.stdout.readline() == f"{boundary.helpers_in_proc + 1} 3 3\n"
        # The check for leftovers can see them: as themselves, or as the program that holds them.
        (running,) = (host.work.home / "running").iterdir()
        programs = {int(member): program_of(member) for member in cgroup_members(running.name)}
        own = {member for member, program in programs.items() if program == "python3"}
        assert len(own) == 2 * boundary.host_lists_processes and {first.pid, *own} <= set(host.processes())
        assert own or any(program.startswith(boundary.program) for program in programs.values())
        host.prepare_python(common + "look()", "", [name])
        assert host.run().stdout == f"{boundary.helpers_in_proc} 0 0\n"
    finally:
        first.terminate()
        host.finish(first, 124)


@pytest.mark.one_boundary("an approval is used up outside the boundary")
def test_one_of_sixteen_simultaneous_runs_starts(host):
    host.prepare_shell("echo ran")
    outcomes = [host.finish(process, None) for process in [host.start() for _ in range(16)]]
    assert sorted((outcome.status, outcome.stdout) for outcome in outcomes) == [(0, "ran\n")] + [(125, "")] * 15
    assert sum("already used" in outcome.stderr for outcome in outcomes) == 15

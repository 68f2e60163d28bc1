"""Completion in real shells, and the progress line."""

import os
import pty
import select
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.jobs import policy, wait_until

SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source <({} completion bash)"),
    "zsh": (["zsh", "-f", "-i"], "autoload compinit; compinit -u -D; source <({} completion zsh)"),
    "fish": (["fish", "--no-config", "-i"], "{} completion fish | source"),
}
TYPED = {
    "policyc chec\t": "check",
    "policyc check --forma\t": "check --format",
    "policyc check --format sar\t": "check --format sarif",
    "policyc check only\t": "check only.policy",
    "policyc run a -- chec\tx": "run a -- checx",
    "policyrun trust revo\t": "trust revoke",
}


@contextmanager
def on_terminal(work, command):
    ours, theirs = pty.openpty()
    work.environment |= {"TERM": "xterm", "HOME": str(work.path)}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    process = subprocess.Popen(["setsid", "--ctty", *command], **streams, **work.process_options())
    os.close(theirs)
    try:
        yield process, ours
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def read_until(terminal, wanted):
    shown = b""
    with suppress(OSError):
        while wanted not in shown and select.select([terminal], [], [], 60)[0]:
            shown += os.read(terminal, 4096)
    return shown


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(work, shell):
    command, load = SHELLS[shell]
    work.write("only.policy", "")
    with on_terminal(work, command) as (_, terminal):
        for program in ("policyc", "policyrun"):
            os.write(terminal, f"{load.format(program)}; printf 'set%s' up\n".encode())
            assert b"setup" in read_until(terminal, b"setup")
        for typed, completed in TYPED.items():
            # Ctrl-A goes to the line's start, so that the completed line is printed and not run.
            os.write(terminal, f"{typed}\x01printf '%s_' \n".encode())
            wanted = "_".join(completed.split()).encode() + b"_"
            assert wanted in read_until(terminal, wanted)


def has_open(process, name):
    with suppress(OSError):
        return any(os.readlink(link).endswith(name) for link in Path(f"/proc/{process.pid}/fd").iterdir())


def test_slow_hashing_shows_a_line_and_erases_it(host):
    host.build(policy("input data { size = 2GiB }"))
    os.truncate(host.work.write("large.bin", ""), 1 << 30)
    host.work.write("small.bin", "a")
    request = ["policyc", "request", "job.bundle", "--any-host", "-o", "job.request", "--input"]
    with on_terminal(host.work, [*request, "data=large.bin", "--", "sh"]) as (process, terminal):
        wait_until(lambda: has_open(process, "large.bin"))
        process.send_signal(signal.SIGSTOP)
        time.sleep(1.1)
        process.send_signal(signal.SIGCONT)
        shown = read_until(terminal, b"sha256:")
    assert b"\r\x1b[Khashing: " in shown and b" MiB\r\x1b[K" in shown[shown.rindex(b"hashing") :]
    assert "hashing" not in host.work.run(*request, "data=small.bin", "--", "sh").stderr

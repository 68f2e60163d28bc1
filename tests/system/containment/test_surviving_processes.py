"""Processes that outlive the first get `grace` to finish, and no file that one was writing leaves."""

import pytest

from support.hostile import host  # noqa: F401

pytestmark = [pytest.mark.identities("root", "user"), pytest.mark.boundaries]

FILES = 'output files { path = "**"; type = text; count = 0..5 }\n'
SHORT_GRACE = FILES + "limits { grace = 300ms }"
# The first process ends only once the one in the background has come this far.
READY = ": > /tmp/ready"
ONCE_READY = "until test -e /tmp/ready; do :; done"


def statuses(outcome):
    return {output["path"]: output["status"] for output in outcome.receipt["outputs"]}


def test_a_writer_in_the_background_finishes(host):
    script = "seq 1000 | (sleep 0.3; sort -n > /out/sorted; echo late) &"
    outcome = host.shell(script, FILES + "limits { grace = 10min }")
    assert (outcome.out / "sorted").read_text().split() == [str(number) for number in range(1, 1001)]
    assert outcome.stdout == "late\n" and "killed_processes" not in outcome.receipt


def test_an_idle_survivor_is_killed_and_listed(host):
    script = "echo whole > /out/result; sleep 600 < /out/result & until grep -q ^sleep /proc/$!/cmdline; do :; done"
    outcome = host.shell(script, SHORT_GRACE)
    assert outcome.exported == ["result"] and outcome.receipt["killed_processes"] == [{"command": "sleep 600", "count": 1}]
    assert "killed     sleep 600" in outcome.stderr


@pytest.mark.parametrize(
    "writer",
    [
        f"(echo half; {READY}; sleep 600) > /out/torn",
        f"(exec 7> /out/first; mv /out/first /out/torn; {READY}; sleep 600)",
        f"while :; do echo line >> /out/torn; {READY}; sleep 0.02; done",
    ],
    ids=["open", "renamed", "reopened"],
)
def test_a_file_that_a_killed_process_was_writing_does_not_leave(host, writer):
    outcome = host.shell(f"echo whole > /out/result; {writer} & {ONCE_READY}", FILES + "limits { grace = 1s }", status=123)
    assert outcome.exported == [] and outcome.receipt["killed_processes"]
    assert statuses(outcome)["torn"] == "rejected" != statuses(outcome)["result"]
    assert "killed after `grace`" in outcome.stderr


def test_nor_does_one_that_has_lost_its_first_name(host):
    script = f"(exec 7> /out/first; ln /out/first /out/torn; rm /out/first; {READY}; sleep 600) & {ONCE_READY}"
    assert statuses(host.shell(script, SHORT_GRACE, status=123)) == {"torn": "rejected"}


HOLD = """
import ctypes, mmap, os, sys, threading, time
with open("/out/torn", "w") as file:
    file.write("half" * 1024)
ready, tell = os.pipe()
if os.fork():
    os.read(ready, 1)
    os._exit(0)
library = ctypes.CDLL(None)
descriptor = os.open("/out/torn", os.O_RDWR)
if sys.argv[1] == "mapped":
    library.mmap(None, 4096, mmap.PROT_WRITE, mmap.MAP_SHARED, descriptor, ctypes.c_long(0))
    os.close(descriptor)
if sys.argv[1] == "undumpable":
    library.prctl(4, 0, 0, 0, 0)
if sys.argv[1] == "thread":
    threading.Thread(target=time.sleep, args=[600]).start()
    os.write(tell, b".")
    library.pthread_exit(None)
os.write(tell, b".")
time.sleep(600)
"""


@pytest.mark.parametrize("way", ["mapped", "undumpable", "thread"])
def test_nor_does_one_that_is_held_out_of_sight(host, way):
    host.prepare_python(HOLD, SHORT_GRACE + '\nsyscalls { allow prctl because "a test" }', [way])
    outcome = host.run(status=123)
    assert (outcome.exported, statuses(outcome)) == ([], {"torn": "rejected"})


def test_the_grace_ends_at_time(host):
    outcome = host.shell("(sleep 600; echo late > /out/late) &", FILES + "limits { time = 3s; grace = 1h }")
    assert outcome.receipt["killed_processes"] and outcome.receipt["usage"]["wall_ms"] >= 2000


def test_a_stopped_job_s_survivors_are_treated_alike(host):
    body = 'output notes { path = "*"; type = text; count = 0..5; when = always }\nlimits { grace = 1s }'
    host.prepare_shell("(trap '' TERM; echo half; echo ready >&2; sleep 600) > /out/torn & wait", body)
    process = host.start()
    assert process.stderr.readline() == "ready\n"
    process.terminate()
    outcome = host.finish(process, 124)
    assert (outcome.exported, statuses(outcome)) == ([], {"torn": "rejected"})


def test_a_survivor_is_still_under_the_rules(host):
    outcome = host.shell("(sleep 0.2; uname) &", "syscalls { kill uname }\nlimits { grace = 10min }", status=123)
    assert outcome.reason == "syscall"

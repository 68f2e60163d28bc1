"""A forbidden call never executes, and explains itself."""

import errno
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.boundaries import ForeignCall
from support.hostile import (  # noqa: F401
    LANDLOCK_CREATE_RULESET,
    RESULT,
    WRITE_RESULT,
    host,
    with_failing_call,
    x86_64_only,
)
from support.jobs import policy

pytestmark = [pytest.mark.identities("root", "user"), pytest.mark.boundaries(every_variant=True)]


@pytest.fixture(scope="session")
def forbidden_calls(tmp_path_factory):
    program = tmp_path_factory.mktemp("program") / "calls"
    subprocess.run(["cc", "-o", program, Path(__file__).with_name("forbidden_calls.c")], check=True)
    return program


@pytest.fixture
def prepare(host, forbidden_calls):
    host.work.write("calls", forbidden_calls.read_bytes()).chmod(0o755)

    def prepare_route(route, rules="", body="", use="shell.script"):
        host.build(policy(f'filesystem {{ execute "/code" }}\nprocess {{ run "/code/calls" }}\nsyscalls {{ {rules} }}\n{body}', use))
        host.request("/code/calls", route, options=["--code", "calls"])

    return prepare_route


def test_a_descendant_s_denial_is_explained_and_its_line_allows_it(host):
    script = """
import os, socket
if os.fork() or os.fork():
    os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
for attempt in range(3):
    try:
        socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_SCTP)
    except PermissionError:
        pass
os.memfd_create("a")
"""
    host.prepare_python(script)
    outcome = host.run(status=1)
    denial = outcome.denial("socket")
    assert (denial["count"], denial["rule"], denial["action"]) == (3, "default", "EPERM")
    assert "AF_INET" in denial["call"] and "SOCK_STREAM" in denial["call"]
    shown = host.work.run("policyrun", "show", outcome.receipt["attempt"]).stdout
    assert f"{denial['call']} → EPERM, 3 times (default)" in shown and denial["call"] not in outcome.stderr
    line = f"syscalls {{ {outcome.denial('memfd_create')['allowed_by']} }}"
    assert f"to allow it: {line}" in outcome.stderr
    host.prepare_python(script, line)
    assert "memfd_create" not in str(host.run().receipt["denials"])


def test_a_denied_call_has_no_effect(host):
    script = "mkdir /tmp/made; test -d /tmp/made"
    host.shell(script)
    outcome = host.shell(script, 'syscalls { deny [mkdir, mkdirat] with EROFS because "no folders" }', status=1)
    assert "Read-only file system" in outcome.stderr and "(job.policy:7: no folders)" in outcome.stderr


@pytest.mark.emulated
def test_a_kill_rule_ends_the_whole_job(host):
    script = f"trap '' TERM; {WRITE_RESULT}; (uname; :); echo survived"
    assert host.shell(script, RESULT).exported == ["result.json"]
    outcome = host.shell(script, "syscalls { kill uname }\n" + RESULT, status=123)
    assert (outcome.reason, outcome.stdout, outcome.exported) == ("syscall", "", [])
    assert (outcome.denial("uname")["action"], outcome.denial("uname")["rule"]) == ("kill", "job.policy:7")


@pytest.mark.parametrize("route", ["timer", "thread", "orphan"])
def test_no_signal_takes_back_a_kill_call(host, prepare, route):
    prepare(route, "deny syslog")
    assert host.run().stdout == "survived\n"
    prepare(route, "kill syslog")
    outcome = host.run(status=123)
    assert (outcome.reason, outcome.stdout, outcome.denial("syslog")["action"]) == ("syscall", "", "kill")


@pytest.mark.soak
@pytest.mark.needs("interrupts_denials")
@pytest.mark.parametrize("rules", ["kill syslog", 'kill syslog; allow ptrace because "a test"'], ids=["traced", "untraced"])
def test_a_kill_rule_holds_every_time(host, prepare, rules):
    prepare("timer", rules)
    for _ in range(int(os.environ.get("POLICYC_REPEATS", "10"))):
        host.request("/code/calls", "timer", options=["--code", "calls"])
        assert host.run(status=123).reason == "syscall"


def test_no_child_is_out_of_a_kill_rule_s_sight(host, prepare):
    prepare("untraced", 'kill syslog; allow clone because "a test"')
    outcome = host.run(status=None)
    # Either there is no such child, or its call ends the job.
    assert (outcome.reason, outcome.stdout) in [("exited", "survived\n"), ("syscall", "")]
    assert [denial["what"] for denial in outcome.receipt["denials"]] == ["syslog"] * (outcome.reason == "syscall")


@pytest.mark.parametrize("more", ["", 'allow ptrace because "a test"'], ids=["traced", "untraced"])
def test_a_job_s_own_filter_does_not_get_round_a_kill_rule(host, prepare, more):
    prepare("own-filter", f'kill syslog; allow seccomp because "a test"; {more}')
    outcome = host.run(status=123)
    # Where the runtime kills, it takes a moment to notice a call that was interrupted.
    assert outcome.reason == "syscall" and (more or "survived" not in outcome.stdout)


def test_a_job_s_own_filter_makes_the_count_of_denials_unknown(host, prepare):
    rules = 'deny syslog; allow seccomp because "a test"'
    prepare("native", rules, "expect { denials == 0 }")
    host.run()
    prepare("own-filter", rules, "expect { denials == 0 }")
    outcome = host.run(status=123)
    assert outcome.stdout == "filter done\nsurvived\n" and "`denials` is unknown" in outcome.stderr


@pytest.mark.needs("has_quick_denials", "interrupts_denials")
def test_interrupted_denials_are_counted(host, prepare):
    prepare("timer-flood", "deny syslog", "expect { denials >= 2000 }")
    receipt = host.run().receipt
    # A call that the kernel restarts counts again.
    assert 2000 <= sum(denial["count"] for denial in receipt["denials"]) + receipt["unlisted_denials"] < 2020


@pytest.mark.needs("traces_only_for_kill_rules")
def test_a_kill_rule_does_not_disturb_signals_or_job_control(host):
    script = """
trap 'echo trapped' USR1; kill -USR1 $$
sleep 60 & child=$!
kill -STOP $child; until grep -qi '^State:.t' /proc/$child/status; do :; done
kill -CONT $child; kill -TERM $child; wait $child; echo $?
seq 200 | xargs -n 10 -P 4 echo | wc -l
"""
    outcome = host.shell(script, "syscalls { kill syslog }")
    assert (outcome.stdout, outcome.receipt["denials"]) == ("trapped\n143\n20\n", [])


CUT_BY_A_CHILD_S_END = """
import os, signal, sys, time
handled = []
if sys.argv[1] == "handler":
    signal.signal(signal.SIGCHLD, lambda *_: handled.append(1))
reading, writing = os.pipe()
content = os.urandom(1_000_000)
if (reader := os.fork()) == 0:
    os.close(writing)
    start = os.read(reading, 1)
    time.sleep(0.5)
    os._exit(start + open(reading, "rb").read() != content)
if os.fork() == 0:
    time.sleep(0.2)
    os._exit(0)
written = os.write(writing, content)
while sys.argv[1] == "handler" and written < len(content):
    written += os.write(writing, content[written:])
os.close(writing)
print(written, os.waitpid(reader, 0)[1], bool(handled), signal.pthread_sigmask(signal.SIG_BLOCK, []))
"""


@pytest.mark.parametrize("way", ["default", "handler"])
def test_tracing_cuts_no_write_short(host, way):
    host.prepare_python(CUT_BY_A_CHILD_S_END, "syscalls { kill syslog }", [way])
    assert host.run().stdout == f"1000000 0 {way == 'handler'} set()\n"


@pytest.mark.parametrize("entry", ["i386", "x32"])
def test_a_foreign_entry_is_killed(host, prepare, forbidden_calls, entry, boundary):
    x86_64_only()
    if subprocess.run([forbidden_calls, entry], capture_output=True).returncode != 0:
        pytest.skip(f"this kernel has no {entry} entry")
    prepare("native")
    assert host.run().stdout == "survived\n"
    fate = boundary.foreign_calls[entry]
    if fate is ForeignCall.TAKEN_AS_NATIVE:
        prepare(entry, "deny writev")
        assert host.run().denial("writev")["count"] == 1
        return
    prepare(entry)
    outcome = host.run(status=123)
    assert (outcome.reason, outcome.stdout, outcome.receipt["denials"]) == ("syscall", "", [])
    if fate is ForeignCall.SIGNALLED:
        assert outcome.receipt["termination"]["signal"] == signal.SIGSYS
    else:
        assert entry in outcome.stderr


def test_an_allowed_call_still_has_no_capability(host, prepare, boundary):
    lines = host.shell("grep ^Cap /proc/self/status").stdout.splitlines()
    assert [int(line.split()[1], 16) for line in lines] == [0] * boundary.capability_sets
    prepare("chroot", 'allow chroot because "a test"')
    outcome = host.run()
    assert (outcome.stdout, outcome.receipt["denials"]) == ("chroot EPERM\nsurvived\n", [])


def test_a_job_s_own_filter_cannot_let_a_denied_call_through(host, prepare, boundary):
    if not boundary.has_filter_listeners:
        # It kills a thread whose filter asks for one.
        prepare("stack", 'allow seccomp because "a test"; deny mkdirat')
        outcome = host.run(status=123)
        assert (outcome.stdout, outcome.reason, outcome.denial("mkdirat")["count"]) == ("listener EINVAL\n", "syscall", 3)
        return
    prepare("stack", 'allow seccomp because "a test"')
    assert host.run().stdout == "listener EBUSY\naccess done\nsurvived\n"
    prepare("stack", 'allow seccomp because "a test"; deny mkdirat')
    outcome = host.run()
    assert outcome.stdout == "listener EBUSY\naccess ENOENT\nsurvived\n"
    # The last two filters outrank ours, so those calls fail unrecorded.
    assert outcome.denial("mkdirat")["count"] == 3 and "own" in outcome.receipt["unobserved"][-1]


@pytest.mark.soak
@pytest.mark.needs("has_quick_denials")
def test_a_flood_of_denials_is_counted_in_a_short_list(host, prepare):
    prepare("flood")
    outcome = host.run()
    denials = outcome.receipt["denials"]
    assert len(denials) == 10 and outcome.denial("sync_file_range")["count"] == 1
    assert sum(denial["count"] for denial in denials) + outcome.receipt["unlisted_denials"] == 4001


def test_landlock_stops_what_the_filter_and_the_mounts_allow(host, prepare, boundary):
    rules = 'allow [unshare, mount] because "a test"'
    prepare("mount", rules, use="base.grants")
    outcome = host.run()
    if not boundary.has_landlock:
        # In its place, the job cannot even make the namespace.
        assert (outcome.stdout, outcome.receipt["denials"]) == ("unshare EPERM\nmount EPERM\nsurvived\n", [])
        return
    assert (outcome.stdout, outcome.receipt["denials"]) == ("unshare done\nmount EPERM\nsurvived\n", [])
    assert any(control.startswith("landlock_abi_") for control in outcome.receipt["enforced"])

    prepare("mount", rules, use="base.grants")
    without = with_failing_call(host.work, LANDLOCK_CREATE_RULESET, errno.ENOSYS)
    assert "`lsm=`" in host.refusal(**without)
    outcome = host.run("--allow-degraded", **without)
    assert outcome.stdout == "unshare done\nmount done\nsurvived\n"
    assert [entry.split(":")[0] for entry in outcome.receipt["degraded"]] == ["landlock"]

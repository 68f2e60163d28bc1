"""Writable inputs, verifiers, and an inspector that fails."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from support.jobs import cgroups_of, payload_of, policy, wait_until

both_identities = pytest.mark.identities("root", "user")

WRITABLE = "input data { writable = true; size = 1MiB }\n"
VERIFIED = (
    WRITABLE
    + """
undeclared_outputs = discard
output count { path = "count.txt"; type = text }
verify recount { policy = "./recount.policy"; code = "recount.sh"; command = ["sh", "/code/recount.sh"] }
"""
)
RECOUNT = 'test "$(wc -l < /in/data/rows)" = "$(cat /in/outputs/count.txt)" || { echo miscounted; exit 1; }'
DATA = ["--input", "data=data"]


@pytest.fixture
def data(host):
    host.work.write("data/rows", "a\nb\n")
    host.work.write("recount.policy", policy("limits { log = 1KiB }"))
    host.work.write("recount.sh", RECOUNT)
    return host.work.path / "data"


@both_identities
@pytest.mark.boundaries
def test_a_writable_input_is_a_private_copy(host, data):
    host.work.write("data/deep/tool", "#!/bin/sh\n").chmod(0o755)
    (data / "link").symlink_to("rows")
    script = "cd /in/data; echo c >> link; stat -c %a deep/tool; deep/tool || echo denied; rm -r deep; cat rows"
    assert host.shell(script, WRITABLE, DATA).stdout == "755\ndenied\na\nb\nc\n"
    assert (data / "rows").read_text() == "a\nb\n" and (data / "deep/tool").exists()
    assert "Read-only" in host.shell("echo c >> /in/data/rows", "input data {}", DATA, status=2).stderr


def test_a_writable_input_is_bounded_and_counts_as_memory(host, data):
    for number in range(500):
        host.work.write(f"data/{number}", "x")
    host.shell("head -c 900K /dev/zero > /in/data/new", WRITABLE, DATA)
    event = host.shell("head -c 2M /dev/zero > /in/data/new; true", WRITABLE, DATA, status=123).limit("scratch")
    assert (event["path"], event["allowed"]) == ("/in/data", 1 << 20)

    host.work.write("data/large", bytes(40 << 20))
    host.shell("true", "input data {}\nlimits { memory = 32MiB }", DATA)
    host.prepare_shell("true", "input data { writable = true }\nlimits { memory = 32MiB }", DATA)
    assert "memory limit" in host.refusal()


@both_identities
@pytest.mark.boundaries
def test_a_verifier_decides_acceptance(host, data):
    good = host.shell("echo 2 > /out/count.txt", VERIFIED, DATA)
    assert [(it["text"], it["holds"]) for it in good.receipt["postconditions"]] == [("verify recount", True)]

    # Rewriting its copy of the input to fit the answer does not help the job.
    bad = host.shell("echo c >> /in/data/rows; echo 3 > /out/count.txt", VERIFIED, DATA, status=123)
    assert (bad.verdicts, bad.exported) == ("pass pass pass fail", [])
    assert "it exited with 1; it printed: miscounted" in bad.stderr
    assert Path(bad.receipt["quarantine"], "files/out/count.txt").read_text() == "3\n"


def test_a_verifier_is_frozen_and_sees_what_was_approved(host, data):
    host.prepare_shell("echo 2 > /out/count.txt", VERIFIED, DATA)
    assert payload_of(host.work.path / "job.request")["verifier_entries"]["recount"]["path"] == "/usr/bin/sh"
    host.work.write("recount.sh", "exit 1")
    with host.held_before_the_start() as process:
        shutil.rmtree(data)
    host.finish(process, 0)


def test_a_verifier_has_a_sandbox_of_its_own(host, data):
    checks = ['test "$(ls /in/outputs /tmp /code | xargs)" = "/code: recount.sh /in/outputs: count.txt /tmp:"']
    checks += [f"! touch {path} 2> /dev/null" for path in ("/in/outputs/count.txt", "/in/data/rows")]
    host.work.write("recount.sh", " && ".join(checks))
    host.shell("touch /tmp/left /out/undeclared /out/count.txt", VERIFIED, DATA)

    host.work.write("recount.sh", "yes")
    assert "it reached `log`" in host.shell("touch /out/count.txt", VERIFIED, DATA, status=123).stderr


def test_a_verifier_that_cannot_start_or_is_stopped_accepts_nothing(host, data):
    host.work.write("recount.policy", policy('filesystem { read "/srv/no-such-thing" }'))
    assert "cannot mount" in host.shell("echo 2 > /out/count.txt", VERIFIED, DATA, status=123).stderr

    host.work.write("recount.policy", policy())
    host.work.write("recount.sh", "trap 'exit 0' TERM; sleep 600 & wait")
    host.prepare_shell("echo 2 > /out/count.txt", VERIFIED, DATA)
    process = host.start()
    wait_until(lambda: side_processes(host, "sleep"))
    process.terminate()
    assert host.finish(process, 124).exported == []


def test_execute_bits_leave_only_with_a_permit(host):
    script = "printf 'data' > /out/tool; chmod 4777 /out/tool"
    output = 'output tool { path = "tool"; type = binary %s }'
    assert (host.shell(script, output % "").out / "tool").stat().st_mode & 0o7111 == 0
    permitted = host.shell(script, output % '; permit = executables because "it is the product"')
    assert (permitted.out / "tool").stat().st_mode & 0o7122 == 0o100


def side_processes(host, name):
    """The processes of that name in the sandbox of an inspector or a verifier."""
    found = set()
    for attempt in os.listdir(host.work.home / "running") if (host.work.home / "running").exists() else []:
        for folder in cgroups_of(f"{attempt}-check"):
            try:
                members = Path(folder, "cgroup.procs").read_text().split()
                found |= {int(pid) for pid in members if Path(f"/proc/{pid}/cmdline").read_text().startswith(name)}
            except OSError:
                pass
    return found


class TestAnInspectorThatFails:
    OUTPUT = 'output result { path = "a.json"; type = json; size = 20MiB; when = always }'
    LARGE = "(echo [; yes 1, | head -n 2000000; echo 1]) > /out/a.json"

    @pytest.fixture
    def helpers(self, host):
        for name in ("bin", "libexec"):
            shutil.copytree(host.work.identity.programs / name, host.work.path / "own" / name)
        host.work.environment["PATH"] = f"{host.work.path}/own/bin:/usr/bin:/bin"
        return host.work.path / "own/libexec/policyc"

    def limit(self, helpers, **limits):
        bundle = json.loads((helpers / "inspector.json").read_text())
        bundle["limits"] |= limits
        (helpers / "inspector.json").write_text(json.dumps(bundle))

    def assert_rejected(self, outcome, cause):
        assert (outcome.verdicts, outcome.exported) == ("pass pass fail skipped", [])
        assert f"the inspector failed: {cause}" in outcome.stderr

    def test_without_one_no_job_starts(self, host, helpers):
        host.prepare_shell(self.LARGE, self.OUTPUT)
        (helpers / "policyc-inspector").rename(helpers / "aside")
        assert "is unavailable" in host.refusal()
        (helpers / "aside").rename(helpers / "policyc-inspector")
        assert host.run().exported == ["a.json"]

    @pytest.mark.parametrize(
        "limits, cause", [({"time_ms": 1, "grace_ms": 0}, "it ran past `time`"), ({"memory_bytes": 16 << 20}, "it ran out of `memory`")]
    )
    def test_its_limits_reject(self, host, helpers, limits, cause):
        self.limit(helpers, **limits)
        self.assert_rejected(host.shell(self.LARGE, self.OUTPUT, status=123), cause)

    def test_its_crash_rejects(self, host, helpers):
        self.limit(helpers, cpu_millicores=30)
        host.prepare_shell(self.LARGE, self.OUTPUT)
        process = host.start()
        wait_until(lambda: side_processes(host, "policyc-inspector"))
        os.kill(side_processes(host, "policyc-inspector").pop(), signal.SIGSEGV)
        self.assert_rejected(host.finish(process, 123), "it was killed by SIGSEGV")

"""An older container's filter answers the calls that it does not know with EPERM."""

import errno

import pytest

from support.gateway import Gate, proposal
from support.gateway_agent import stdout_of
from support.hostile import host, with_failing_call  # noqa: F401
from support.jobs import payload_of, policy
from support.mcp_session import mcp_session

pytestmark = pytest.mark.identities("root", "user")

CLONE3, OPENAT2 = 435, 437
IN_A_THREAD = "import threading; threading.Thread(target=print, args=['RAN']).start()"


def test_policyc_run(work):
    work.write("job.policy", policy('output r { path = "a.txt"; type = text }', "python.script"))
    script = IN_A_THREAD + "; open('/out/a.txt', 'w').write('a')"
    command = ["policyc", "run", "job.policy", "--receipt", "receipt.json", "--", "python3", "-S", "-c", script]
    assert work.run(*command, **with_failing_call(work, CLONE3, errno.EPERM)).stdout == "RAN\n"
    receipt = payload_of(work.path / "receipt.json")["predicate"]
    assert (receipt["degraded"], receipt["denials"], receipt.get("unobserved")) == ([], [], None)


def test_the_limits_still_hold(host):
    host.prepare_python("held = b'x' * (96 << 20)", "limits { memory = 48MiB }")
    assert host.run(status=124, **with_failing_call(host.work, CLONE3, errno.EPERM)).reason == "memory"


@pytest.mark.soak
def test_the_gateway(work, monkeypatch):
    gate = Gate(work)
    options = work.process_options() | with_failing_call(work, CLONE3, errno.EPERM)
    monkeypatch.setattr(work, "process_options", lambda: options)
    with mcp_session(gate) as session:
        assert stdout_of(session.call("propose_job", **proposal(IN_A_THREAD))) == "RAN\n"


def test_a_call_without_a_substitute_is_named(host):
    host.prepare_shell("echo ran")
    old = with_failing_call(host.work, OPENAT2, errno.EPERM)
    assert "refuses the system call openat2" in host.refusal(**old)
    assert "refuses the system call openat2" in host.work.run("policyc", "run", "job.policy", "--", "sh", status=125, **old).stderr

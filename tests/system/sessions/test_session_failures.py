"""The ways in which a job goes wrong, when a step does it or it happens in the middle of a session."""

import json
import os
import shutil
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.gateway_agent import children_of
from support.gateway_chaos import receipts_in
from support.harness import BUILD
from support.images import prepare_pinned, small_image, stored_root
from support.jobs import cgroups_of, payload_of, policy
from support.network_jobs import API, INNER, OTHER, grant
from support.secret_jobs import BODY, live, supply
from support.session_holder import Ended, Holder, Refused, approve_opening, opened, session

OUTPUT = 'output result { path = "a.json"; type = json }\n'
RESULT = [{"path": "/out/a.json", "text": "1"}]


def python(script):
    return ["python3", "-c", script]


def fetch(url, data=None):
    return python(f"import urllib.request as r; r.urlopen({url!r}, {data!r})")


def descendants_of(process):
    return [each for child in children_of(process) for each in (child, *descendants_of(child))]


@pytest.mark.boundaries
def test_a_full_folder_stops_the_session(host):
    with opened(host, body=OUTPUT + 'filesystem { scratch "/work" { size = 1MiB } }') as holder:
        holder.step(write=RESULT)
        with pytest.raises(Ended):
            holder.shell("head -c 20M /dev/zero > /work/a; sleep 100")
        outcome = holder.finish(123)
    assert (outcome.reason, outcome.limit("scratch")["path"], outcome.exported) == ("folder", "/work", [])


@pytest.mark.boundaries
def test_a_kill_rule_stops_the_session(host):
    with opened(host, body=OUTPUT + "syscalls { kill chroot }", use="python.script") as holder:
        holder.step(write=RESULT)
        with pytest.raises(Ended):
            holder.step(command=python("import os; os.chroot('/')"))
            holder.step(command=["sleep", "100"])
        outcome = holder.finish(123)
    assert (outcome.reason, outcome.exported) == ("syscall", []) and outcome.denial("chroot")


@pytest.mark.boundaries
def test_two_sessions_share_nothing(host):
    look = "ls /tmp; grep -ls '^sleep' /proc/[0-9]*/cmdline | wc -l"
    with opened(host) as one, opened(host, name="other") as other:
        one.shell("touch /tmp/mine")
        one.step(command=["sleep", "100"], background=True)
        assert (one.shell("command sleep 0.2; " + look)["stdout"], other.shell(look)["stdout"]) == ("mine\n1\n", "0\n")


@pytest.mark.boundaries
def test_a_step_cannot_reach_the_hosts_end_of_the_stepper(host):
    with opened(host, use="python.script") as holder:
        answer = holder.step(command=python("import socket; socket.create_connection(('127.0.0.1', 1), 5).recv(1)"))
        assert ("ConnectionResetError" if host.work.boundary.needs_guest else "ConnectionRefusedError") in answer["stderr"]
        assert holder.step(command=python("import os; print(sorted(os.listdir('/proc/self/fd')))"))["stdout"] == "['0', '1', '2', '3']\n"


@pytest.mark.boundaries
def test_a_step_reaches_only_the_granted_host(host, network):
    api, other = (network.serve(name, lambda request: request.reply(body="ok")) for name in (API, OTHER))
    network.configure(host)
    with opened(host, body=grant('allow GET "/**"'), use="python.script") as holder:
        assert holder.step(command=fetch(f"https://{API}/"))["exit_code"] == 0
        assert "403" in holder.step(command=fetch(f"https://{OTHER}/"))["stderr"]
        receipt = holder.close(None).receipt
    assert (len(api.requests), len(other.requests)) == (1, 0)
    assert [OTHER in denial["what"] for denial in receipt["denials"]] == [True]


@pytest.mark.boundaries
def test_a_step_reaches_no_inner_address_by_a_name_or_a_redirect(host, network):
    network.serve(API, lambda request: request.redirect(f"https://{OTHER}/admin"))
    inner = network.serve(OTHER, address=INNER)
    network.configure(host)
    grants = grant('allow GET "/**"', "redirects = granted") + grant('allow GET "/**"', host=OTHER, name="other")
    with opened(host, body=grants, use="python.script") as holder:
        answers = [holder.step(command=fetch(f"https://{name}/")) for name in (OTHER, API)]
    assert all("403" in answer["stderr"] and answer["denials"] for answer in answers) and inner.connections == []


def test_a_sessions_policy_denies_the_metadata_address(host):
    """The decision function opens no socket."""
    ranges = 'addresses = ["169.254.0.0/16"] because "a test"'
    host.work.write("job.policy", policy(grant('allow GET "/**"', ranges) + session()))
    ask = ["policyc", "query", "job.policy", "request", "GET", f"https://{API}/", "--address"]
    assert "denied" in host.work.run(*ask, "169.254.169.254", status=1).stdout
    host.work.run(*ask, "169.254.1.1")


def test_a_changed_image_opens_no_session(host):
    digest = small_image(host.work)
    prepare_pinned(host, body=session())
    request = payload_of(host.work.path / "job.request")
    del request["entry"]
    host.sign_without_policyc({**request, "command": [], "session": True})
    note = stored_root(host.work, digest) / "usr/note"
    note.chmod(0o600)
    note.write_text("changed")
    holder = Holder(host)
    assert digest in holder.finish(125).receipt["termination"]["detail"]
    holder.let_go()


def test_a_lost_inspector_lets_nothing_out_of_a_session(host):
    for name in ("bin", "libexec"):
        shutil.copytree(BUILD / name, host.work.path / "installed" / name)
    host.work.environment["PATH"] = f"{host.work.path}/installed/bin:{host.work.environment['PATH']}"
    with opened(host, body=OUTPUT) as holder:
        holder.step(write=RESULT)
        (host.work.path / "installed/libexec/policyc/policyc-inspector").unlink()
        with suppress(Refused):
            holder.export("early")
        outcome = holder.close(123)
    assert outcome.exported == [] and list(host.work.path.glob("early/*")) == []


def test_a_runtime_killed_during_a_post_leaves_an_uncertain_receipt_and_no_credential(host, network):
    supply(host, network, "command")
    has_arrived, may_end = threading.Event(), threading.Event()
    network.serve(API, lambda request: (has_arrived.set(), may_end.wait(60)))
    with opened(host, body=BODY, use="python.script") as holder:
        step = holder.step(command=fetch(f"https://{API}/order", b"one"), background=True)
        assert has_arrived.wait(60) and live(host)
        holder.process.kill()
    may_end.set()
    host.work.run("policyrun", "reconcile")
    (receipt,) = receipts_in(map(json.loads, (host.work.home / "evidence/log.jsonl").read_text().splitlines()))
    assert (receipt["termination"]["reason"], receipt["uncertain_effects"][0]["method"]) == ("uncertain", "POST")
    assert [(each["digest"], each["end"]) for each in receipt["session"]["steps"]] == [(step["digest"], "unfinished")]
    assert not live(host) and cgroups_of(receipt["attempt"]) == []


def test_no_post_leaves_before_it_is_in_the_journal(host, network):
    network.configure(host)
    api = network.serve(API, lambda request: request.reply(body="ok"))
    post = f"import time, urllib.request as r; time.sleep(1); r.urlopen('https://{API}/', b'one')"
    with opened(host, body=grant('allow POST "/**"'), use="python.script") as holder:
        step = holder.step(command=python(post), background=True)
        holder.process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        arrived = len(api.requests)
        holder.process.send_signal(signal.SIGCONT)
        assert (arrived, holder.wait(step["number"])["exit_code"], len(api.requests)) == (0, 0, 1)


def test_a_lost_broker_stops_the_session(host, network):
    network.configure(host)
    with opened(host, body=OUTPUT + grant('allow GET "/**"'), use="python.script") as holder:
        holder.step(write=RESULT)
        for process in descendants_of(holder.process):
            with suppress(FileNotFoundError):
                if "broker" in Path(f"/proc/{process}/cmdline").read_text():
                    os.kill(process, signal.SIGKILL)
        outcome = holder.finish(None)
    assert "broker" in outcome.receipt["termination"]["detail"] and outcome.exported == []


def test_no_step_runs_without_the_evidence_log(host):
    with opened(host, body=OUTPUT) as holder:
        holder.step(write=RESULT)
        (host.work.home / "evidence/log.jsonl").unlink()
        with pytest.raises(Ended):
            holder.shell("true")
        assert "evidence log" in holder.process.communicate(timeout=120)[1]
    assert holder.process.returncode != 0 and list(host.work.path.glob("out-*/*")) == []


def test_a_changed_input_opens_no_session(host):
    host.work.write("data/a.txt", "approved")
    options = ["--input", "data=data"]
    with opened(host, body="input data {}", options=options) as holder:
        assert holder.step(read="/in/data/a.txt")["stdout"] == "approved"
    approve_opening(host, options)
    host.work.write("data/a.txt", "replaced")
    holder = Holder(host, options=options)
    assert "a.txt" in holder.finish(125).receipt["termination"]["detail"]
    holder.let_go()

"""The ways in which a job goes wrong, when a step does it or it happens in the middle of a session."""

import json
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.gateway_agent import children_of
from support.gateway_chaos import receipts_in
from support.jobs import cgroups_of
from support.network_jobs import API, OTHER, grant
from support.secret_jobs import BODY, live, supply
from support.session_holder import Ended, Holder, approve_opening, opened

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
        answer = holder.step(command=python("import socket; socket.create_connection(('127.0.0.1', 1), 5)"))
        assert "ConnectionRefusedError" in answer["stderr"]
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

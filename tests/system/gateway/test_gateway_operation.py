"""Running the gateway as a service: reloads, draining, the log, metrics, probes and new keys."""

import json
import os
import re
import select
import shutil
import signal
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.gateway import Gate, proposal, python_policy
from support.gateway_agent import Agent, agent_of, code_of, eventually, start_sleeper, stdout_of
from support.gateway_http import Server, read_answer
from support.gateway_http import proposal as shell_proposal
from support.harness import stop
from support.jobs import payload_of, policy

SESSION = 'approval { require 1 gateway }\nlimits { time = 30min }\nsession { purpose = "A test"; steps = 20000 }'
TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


@pytest.fixture
def gate(work):
    made = Gate(work)
    made.offer("shell", policy(SESSION))
    return made


def rebuild(gate, name, text):
    gate.offer(name, text, callers=())


def open_session(agent, name="s"):
    return "/v1/sessions/" + agent.call("POST", "/v1/sessions", {"policy": "shell", "correlation_id": name})["session_id"]


def step(agent, session, script):
    return agent.call("POST", f"{session}/steps", {"command": ["sh", "-c", script]})


def test_fifty_reloads_under_load_lose_no_job_and_no_session(gate):
    gate.caller("agent", proposals_per_minute=1_000_000)
    gate.configure(concurrency=2)
    gate.offer("held", python_policy("require 1 reviewer"))
    bundles = []
    for version in "ab":
        rebuild(gate, "shell", policy(f'{SESSION}\nprocess {{ env VERSION = "{version}" }}'))
        bundles.append(shutil.copy(gate.folder / "shell.bundle", gate.work.path / f"{version}.bundle"))
    is_over = threading.Event()

    def run_jobs():
        versions = set()
        while not is_over.is_set():
            job = agent.send(shell_proposal("echo $VERSION"))
            assert job.get("result", {}).get("accepted"), job
            versions.add(stdout_of(job))
        return versions

    def take_steps():
        count = 0
        while not is_over.is_set():
            count += 1
            answer = step(agent, session, "sleep 0.02; echo $VERSION >>/tmp/a; uniq -c /tmp/a")
            assert answer.get("untrusted", {}).get("stdout", "").split() == [str(count), "b"], answer

    with agent_of(gate) as agent, ThreadPoolExecutor() as pool:
        session, waiting = open_session(agent), agent.hold("print('waited')")
        clients, stepper = [pool.submit(run_jobs) for _ in range(4)], pool.submit(take_steps)
        try:
            for number in range(50):
                shutil.copy(bundles[number % 2], gate.folder / "shell.bundle")
                assert agent.reload()
        finally:
            is_over.set()
        assert set().union(*(client.result() for client in clients)) == {"a\n", "b\n"}
        stepper.result()
        assert agent.call("POST", f"{session}/close")["result"]["accepted"]
        gate.approve(waiting["job_id"], "ann")
        assert stdout_of(agent.get(waiting)) == "waited\n"
        assert agent.reload() and len(list(gate.home.glob("gateway/bundles/*"))) == len(gate.config["policies"])


def test_a_bad_file_changes_nothing(gate):
    good = dict(gate.config)
    with agent_of(gate) as agent:
        newcomer = Agent(agent.server, gate.caller("newcomer"))
        gate.work.write("gate/torn.bundle", "{")
        for fault in ({"unknown": 1}, {"state": "home/other"}, {"key": "home/absent.key"}, {"policies": {**good["policies"], "shell": "torn.bundle"}}):
            gate.config_path.write_text(json.dumps({**gate.config, **fault}))
            assert not agent.reload(), fault
            assert code_of(newcomer.call("GET", "/v1/policies")) == "unauthenticated"
            assert agent.send(shell_proposal("true"))["result"]["accepted"]
        assert "reload failed" in agent.call("GET", "/healthz")["warnings"][0]
        gate.configure()
        assert agent.reload() and stdout_of(newcomer.run("print(1)")) == "1\n"
        assert agent.call("GET", "/healthz") == {"status": "ok"}


def test_what_a_reload_withdraws_does_not_start(gate):
    gate.offer("held", python_policy("require 1 reviewer"))
    gate.configure(concurrency=1)
    token = gate.caller("leaver", tenant="agent")
    with agent_of(gate) as agent:
        session, (running, _) = open_session(agent), start_sleeper(gate, agent)
        leaver = Agent(agent.server, token)
        changed, orphaned, withdrawn = agent.hold(), leaver.run("pass", wait=0), agent.send(shell_proposal("true"), wait=0)
        rebuild(gate, "held", python_policy("require 2 reviewer"))
        del gate.config["callers"]["leaver"]
        gate.caller("agent", policies=["python", "held"])
        assert agent.reload()
        assert code_of(leaver.get(orphaned)) == "unauthenticated"
        assert code_of(step(agent, session, "true")) == "forbidden"
        assert agent.get(running, wait=0)["state"] == "running"
        agent.cancel(running)
        assert [agent.get(job)["state"] for job in (changed, orphaned, withdrawn)] == ["rejected"] * 3
        assert agent.call("POST", f"{session}/close")["state"] == "finished"


def test_one_who_is_removed_during_a_call_gets_no_further(gate):
    gate.offer("held", python_policy("require 1 reviewer"))
    tokens = gate.caller("leaver", tenant="agent", policies=["shell"]), gate.reviewer("rita")
    with agent_of(gate) as agent, closing(agent.server.client(tokens[0])) as leaver, agent.server.connect() as reviewer:
        session, job = open_session(agent), agent.hold()
        scripts = ["touch /tmp/begun; until [ -e /tmp/go ]; do sleep 0.02; done", "touch /tmp/late"]
        calls = [{"name": "run_command", "arguments": {"session_id": session.split("/")[-1], "command": ["sh", "-c", it]}} for it in scripts]
        leaver.send("POST", "/mcp", [{"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": it} for number, it in enumerate(calls)])
        fields = f"Host: localhost\r\nAuthorization: Bearer {tokens[1]}\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked"
        reviewer.sendall(f"POST /v1/approvals/{job['job_id']} HTTP/1.1\r\n{fields}\r\n\r\n".encode())
        eventually(lambda: step(agent, session, "test -e /tmp/begun")["exit_code"] == 0)
        del gate.config["callers"]["leaver"]
        gate.configure(reviewers={})
        assert agent.reload()
        reviewer.sendall(b'd\r\n{"reject":""}\r\n0\r\n\r\n')
        assert read_answer(reviewer).status != 200 and agent.get(job, wait=0)["state"] == "waiting"
        step(agent, session, "touch /tmp/go")
        assert [answer["result"]["isError"] for answer in leaver.answer().json] == [False, True]
        assert step(agent, session, "test -e /tmp/late")["exit_code"] == 1


def test_a_reader_of_the_log_that_stalls_holds_up_nothing(gate):
    reading, writing = os.pipe()
    command = gate.command("serve", "--socket", "gateway.sock")
    with open(reading) as log, subprocess.Popen(command, stdout=writing, stderr=writing, **gate.work.process_options()) as process:
        try:
            eventually(lambda: "listening" in log.readline())
            # Another description of the pipe, so that the gateway's own still blocks.
            with open(f"/proc/self/fd/{writing}", "wb", buffering=0) as filler:
                os.set_blocking(filler.fileno(), False)
                while filler.write(b"\n" * 4096):
                    pass
            agent = Agent(Server(gate.work, process, "unix:gateway.sock"))
            gate.config_path.write_text("{")
            process.send_signal(signal.SIGHUP)
            eventually(lambda: "warnings" in agent.call("GET", "/healthz"))
            assert stdout_of(agent.run("print(1)")) == "1\n"
        finally:
            os.close(writing)
            stop(process)
    assert process.returncode == 0


def test_a_drain_lets_running_work_end_and_keeps_the_queue(gate):
    gate.configure(concurrency=1, drain_for="5min")
    with agent_of(gate) as agent:
        session, (running, _) = open_session(agent), start_sleeper(gate, agent)
        queued = agent.run("print('later')", wait=0)
        assert agent.server.call("GET", "/readyz").status == 200
        agent.server.process.terminate()
        eventually(lambda: agent.server.call("GET", "/readyz").status == 503)
        assert agent.server.call("GET", "/healthz").status == 200
        assert code_of(agent.run("pass")) == "stopping"
        assert agent.cancel(running)["state"] == "cancelled" and agent.get(queued)["state"] == "queued"
        assert step(agent, session, "echo on")["untrusted"]["stdout"] == "on\n"
        assert agent.call("POST", f"{session}/close")["result"]["accepted"]
        assert agent.server.process.wait(60) == 0
    with agent_of(gate) as agent:
        assert stdout_of(agent.get(queued)) == "later\n"


@pytest.mark.parametrize("drain_for, then", [("1s", None), ("5min", signal.SIGTERM), ("5min", signal.SIGINT)])
def test_a_drain_ends_in_time_or_at_another_signal(gate, drain_for, then):
    gate.configure(drain_for=drain_for)
    with agent_of(gate) as agent:
        job, _ = start_sleeper(gate, agent)
        agent.server.process.terminate()
        eventually(lambda: agent.server.events("draining"))
        if then:
            agent.server.process.send_signal(then)
        assert agent.server.process.wait(60) == 0
    assert payload_of(gate.jobs / job["job_id"] / "receipt.json")["predicate"]["termination"]["reason"] == "stopped"


@pytest.mark.parametrize("prepared", [0, 1])
def test_readiness_needs_room_a_sandbox_and_a_trusted_key(gate, prepared):
    gate.configure(prepared_jobs=prepared, concurrency=1, queue=1)
    with agent_of(gate) as agent:
        assert agent.call("GET", "/readyz") == {"status": "ok"}
        jobs = start_sleeper(gate, agent)[0], agent.run("pass", wait=0)
        assert agent.server.call("GET", "/readyz").error == (503, "the queue is full")
        for job in reversed(jobs):
            agent.cancel(job)
        key_id = gate.work.run("policyc", "show", gate.home / "gateway.pub").stdout.strip()
        gate.work.run("policyrun", "trust", "revoke", key_id, "--home", gate.home)
        assert agent.server.call("GET", "/readyz").error == (503, "the gateway's key is revoked")


def test_a_host_that_cannot_make_the_sandbox_is_not_ready(gate):
    gate.offer("absent", policy(f'approval {{ require 1 gateway }}\nfilesystem {{ read host "{gate.work.path}/absent" as "/data" }}'))
    gate.configure(policies={"absent": "absent.bundle"}, callers={"agent": {"policies": ["absent"]}})
    with agent_of(gate) as agent:
        assert agent.server.call("GET", "/healthz").status == 200
        assert "cannot make a sandbox" in agent.server.call("GET", "/readyz").error[1]
        (gate.work.path / "absent").mkdir()
        eventually(lambda: agent.server.call("GET", "/readyz").status == 200)


def test_the_log_the_metrics_and_the_receipt_follow_a_trace(gate):
    token = gate.caller("agent", tenant="research")
    with agent_of(gate) as agent:
        body = shell_proposal("echo printed-by-the-job", correlation_id='a "quoted" id')
        job = agent.server.call("POST", "/v1/jobs?wait=60", body, token=token, fields={"traceparent": TRACE}).json
        step(agent, open_session(agent), "echo printed-by-the-job")
        for ignored in (TRACE.upper(), TRACE + "-00", "00-" + "0" * 32 + TRACE[35:], "ff" + TRACE[2:]):
            assert "traceparent" not in agent.server.call("POST", "/v1/jobs?wait=60", shell_proposal("exit 1"), fields={"traceparent": ignored}).json
        agent.server.call("GET", f"/v1/jobs/{token}?{token}", token=token + "x")
        agent.server.call("GET", "/v1/policies", token=token + "x")
        samples = dict(line.rsplit(" ", 1) for line in agent.server.call("GET", "/metrics").text.splitlines() if line[0] != "#")
    events = agent.server.events()
    assert [(it["event"], it.get("state")) for it in events if it.get("traceparent") == TRACE] == [
        ("job", "queued"), ("job", "running"), ("job", "finished"), ("request", None),
    ]  # fmt: skip
    assert {"started", "session", "step", "wrong_token", "draining", "stopping"} <= {event["event"] for event in events}
    assert not re.search(f"{token}|printed-by-the-job", json.dumps(events))
    origin = payload_of(gate.jobs / job["job_id"] / "receipt.json")["predicate"]["origin"]
    assert origin == {"caller": "agent", "tenant": "research", "correlation_id": 'a "quoted" id', "traceparent": job["traceparent"]}

    labels = 'policy="shell",tenant="research"'
    assert [samples[f'policygate_results_total{{{labels},state="finished",accepted="{it}"}}'] for it in ("true", "false")] == ["1", "4"]
    for name, count in [("job_duration", 5), ("job_wait", 6), ("step_duration", 1)]:
        buckets = [int(value) for key, value in samples.items() if key.startswith(f"policygate_{name}_seconds_bucket{{{labels}")]
        assert buckets == sorted(buckets) and buckets[-1] == count == int(samples[f"policygate_{name}_seconds_count{{{labels}}}"])


def test_a_wrong_token_is_answered_after_a_right_one_that_came_later(gate):
    token = gate.caller("agent")
    with agent_of(gate) as agent:
        guesses = [agent.server.client(f"guess-{number}") for number in range(80)]
        for guess in guesses:
            guess.send("GET", "/v1/policies")
        eventually(lambda: len(agent.server.events("wrong_token")) == 80)
        assert agent.server.call("GET", "/v1/policies", token=token).status == 200
        agent.server.process.send_signal(signal.SIGSTOP)
        unanswered = [guess for guess in guesses if not select.select([guess.http.sock], [], [], 0)[0]]
        agent.server.process.send_signal(signal.SIGCONT)
        assert unanswered and {guess.answer().status for guess in guesses} == {401}
        for guess in guesses:
            guess.close()


def test_each_key_and_token_is_replaced_without_a_restart(gate):
    def revoke(public_key):
        key_id = gate.work.run("policyc", "show", public_key).stdout.strip()
        gate.work.run("policyrun", "trust", "revoke", key_id, "--home", gate.home)

    gate.configure(policies={"shell": "shell.bundle"})
    old_token = gate.caller("agent", policies=["shell"])
    gate.offer("held", python_policy("require 1 reviewer"))
    with agent_of(gate) as agent:
        session = open_session(agent)
        gate.work.run("policyc", "keygen", gate.home / "gateway-2")
        gate.trust(gate.home / "gateway-2.pub", "gateway")
        gate.configure(key="home/gateway-2.key")
        assert agent.reload() and step(agent, session, "true")["exit_code"] == 0
        agent.call("POST", f"{session}/close")
        revoke(gate.home / "gateway.pub")

        waiting = agent.hold("print('signed')")
        for name in ("shell", "held"):
            gate.work.run("policyc", "sign", gate.folder / f"{name}.bundle", "--source", f"{name}.policy", "--key", gate.key("publisher-2", "publisher"))
        assert agent.reload()
        revoke("publisher.pub")

        gate.key("ann", "reviewer")
        revoke("ann.pub")
        assert "revoked" in gate.approve(waiting["job_id"], "ann", status=2).stderr
        gate.approve(waiting["job_id"], "ann-2")
        assert stdout_of(agent.get(waiting)) == "signed\n"

        new_token = gate.caller("agent-2", tenant="agent", policies=["shell", "held"])
        del gate.config["callers"]["agent"]
        gate.configure()
        assert agent.reload() and code_of(Agent(agent.server, old_token).get(waiting)) == "unauthenticated"
        renewed = Agent(agent.server, new_token)
        assert renewed.get(waiting)["state"] == "finished" and renewed.send(shell_proposal("true"))["result"]["accepted"]


def test_a_new_host_key_comes_with_a_new_home(gate):
    with agent_of(gate) as agent:
        job = agent.run("pass")
    successor = Gate(gate.work, "successor")
    shutil.copy(gate.home / "trust.json", successor.home)
    shutil.copy(gate.home / "gateway.key", successor.home)
    gate.configure(home="../successor/home", key="../successor/home/gateway.key", state="../successor/home/gateway")
    with agent_of(gate) as agent:
        assert agent.send(shell_proposal("true"))["result"]["accepted"]
    gate.work.run("policyrun", "verify", gate.jobs / job["job_id"] / "receipt.json", "--key", gate.home / "host.pub")


def test_a_reload_renews_the_certificate(gate, network):
    name = "localhost"
    identity = gate.work.write("identity.pem", network.authority.identity(name))
    authority = gate.work.write("ca.pem", network.authority.pem)
    gate.work.write("token", gate.reviewer("rita") + "\r\n")
    gate.configure(tls={"certificate": str(identity), "key": str(identity)})

    def certificate():
        with ssl.create_default_context(cafile=authority).wrap_socket(agent.server.connect(), server_hostname=name) as connection:
            return connection.getpeercert(binary_form=True)

    with agent_of(gate, "--listen", "127.0.0.1:443") as agent:
        first = certificate()
        identity.write_text("torn")
        assert not agent.reload() and certificate() == first
        gate.work.write("identity.pem", network.authority.identity(name))
        assert agent.reload() and certificate() != first
        del gate.config["tls"]
        gate.configure()
        assert not agent.reload() and certificate()

        listing = ["policyc", "approve", "--token-file", "token", "--gateway"]
        assert gate.work.run(*listing, f"https://{name}", "--ca", authority).stdout == "No job is waiting.\n"
        assert "not trusted" in gate.work.run(*listing, f"https://{name}", status=2).stderr
        assert "not trusted" in gate.work.run(*listing, "https://127.0.0.1", "--ca", authority, status=2).stderr
        assert "https" in gate.work.run(*listing, "http://gate.example.test", status=2).stderr

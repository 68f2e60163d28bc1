"""Reviewers who have no access to the home: `policyc approve --gateway`, its routes, and notices."""

import base64
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pexpect
import pytest

from support.gateway import Gate, proposal, python_policy
from support.gateway_agent import Agent, agent_of, code_of, eventually, stdout_of
from support.harness import Workspace, stop
from support.identities import UNPRIVILEGED_ID, Identity
from support.jobs import payload_of

ADDRESS = ["--gateway", "unix:gateway.sock"]


@pytest.fixture
def gate(work):
    made = Gate(work)
    made.offer("held", python_policy("require 1 reviewer", "process { stdin = 1KiB }"))
    work.environment["POLICYGATE_TOKEN"] = made.reviewer("rita")
    return made


def approve(gate, *words, **options):
    return gate.work.run("policyc", "approve", *ADDRESS, *words, **options)


def without_question(job):
    return job["job_id"], "--yes", "--digest", job["approval"]["request_digest"]


def reviewer_of(gate, agent):
    return Agent(agent.server, gate.work.environment["POLICYGATE_TOKEN"])


def signature_for(gate, job, key):
    """What a client sends, with a signature that was made on a copy of the request."""
    (pending,) = [it for it in gate.pending() if it["job_id"] == job["job_id"]]
    copy = gate.work.write("copy.request", open(pending["request"]).read())
    gate.work.run("policyc", "approve", copy, "--bundle", pending["bundle"], "--key", key, "--yes")
    signature = json.loads(copy.read_text())["signatures"][-1]["sig"]
    return {"request_digest": job["approval"]["request_digest"], "key": key.with_suffix(".pub").read_text(), "signature": signature}


def on_terminal(work, *words):
    return pexpect.spawn("policyc", list(map(str, words)), cwd=work.path, env=work.environment, encoding="utf-8", timeout=60)


@contextmanager
def ssh_agent(work):
    work.environment["SSH_AUTH_SOCK"] = str(work.path / "agent.sock")
    command = ["ssh-agent", "-D", "-a", work.environment["SSH_AUTH_SOCK"]]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **work.process_options()) as process:
        try:
            eventually((work.path / "agent.sock").exists)
            yield
        finally:
            stop(process)


@pytest.mark.identities("root")
def test_another_user_approves_with_ssh_agent(gate, public_programs):
    # OpenSSH refuses a user who has no account, and `nobody` has one everywhere.
    nobody = 65534
    gate.config["reviewers"]["sam"] = {"user": "nobody"}
    gate.configure()
    gate.work.path.chmod(0o711)
    with Workspace(Identity(public_programs, nobody)) as desk, ssh_agent(desk), agent_of(gate) as agent, ThreadPoolExecutor() as pool:
        desk.run("ls", gate.home, status=2)
        desk.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", "id")
        body = proposal("print(open('/in/data/a b.txt').read(), input())", "held", stdin="typed", reason="I need \x1b[2Jit")
        body["inputs"] = {"data": [{"name": "a b.txt", "text": "given"}]}
        waited_for = pool.submit(agent.send, body)
        command = ["policyc", "approve", "--gateway", f"unix:{gate.work.path}/gateway.sock"]
        start = eventually(lambda: "held for agent" in (listed := desk.run(*command).stdout) and listed[:8])
        signing = desk.run(*command, start).stdout.splitlines()[-1].split(" add ")[1].replace("KEY", "id.pub").split()

        assert "ssh-add" in desk.run(*command, start, *signing, status=2).stderr
        desk.run("ssh-add", "id")
        (desk.path / "id").unlink()
        assert "does not trust" in desk.run(*command, start, *signing, status=2).stderr
        gate.trust(desk.path / "id.pub", "reviewer")
        screen = desk.run(*command, start, *signing).stdout
        assert all(text in screen for text in ("print(open(", "given", "typed", "I need", "UNTRUSTED")) and "\x1b" not in screen, screen
        job = waited_for.result()
        assert stdout_of(job) == "given typed\n"
        assert [event["reviewer"] for event in eventually(lambda: agent.server.events("signature"))] == ["sam"]
    receipt = payload_of(gate.jobs / job["job_id"] / "receipt.json")["predicate"]
    assert receipt["origin"] == {"caller": "agent", "tenant": "agent", "correlation_id": body["correlation_id"]}


def test_a_key_with_a_pass_phrase(gate):
    with on_terminal(gate.work, "keygen", "locked", "--pass-phrase") as making:
        for _ in range(2):
            making.expect("Pass phrase")
            making.sendline("open sesame")
        making.expect(pexpect.EOF)
    gate.work.run("openssl", "pkey", "-in", "locked.key", "-passin", "pass:open sesame", "-noout")
    gate.trust("locked.pub", "reviewer")
    with agent_of(gate) as agent:
        job = agent.hold("print(1)")
        assert "no terminal" in approve(gate, *without_question(job), "--key", "locked.key", status=2, start_new_session=True).stderr
        for phrase, outcome in [("open barley", "is wrong"), ("open sesame", "approved with key")]:
            with on_terminal(gate.work, "approve", *ADDRESS, *without_question(job), "--key", "locked.key") as signing:
                signing.expect("Pass phrase")
                signing.sendline(phrase)
                signing.expect(outcome)
        assert stdout_of(agent.get(job)) == "1\n"


def test_a_proposer_is_no_reviewer_and_a_reviewer_no_proposer(gate):
    gate.offer("open", python_policy(body='session { purpose = "A test" }'))
    token = gate.caller("agent")
    with agent_of(gate) as agent:
        job = agent.hold()
        decision = signature_for(gate, job, gate.key("ann", "reviewer"))
        path = f"/v1/approvals/{job['job_id']}"
        for request in [("GET", "/v1/approvals"), ("GET", path), ("GET", f"{path}/files/code/main.py"), ("POST", path, decision)]:
            assert code_of(agent.call(*request)) == code_of(Agent(agent.server, token).call(*request)) == "forbidden"
        session = "/v1/sessions/" + agent.call("POST", "/v1/sessions", {"policy": "open", "correlation_id": "s"})["session_id"]
        reviewer = reviewer_of(gate, agent)
        for route, body in [("/v1/jobs", proposal("")), ("/v1/files", b"a"), ("/mcp", {"id": 1}), (f"{session}/steps", {"list": "/"}), (f"{session}/export", None)]:
            assert code_of(reviewer.call("POST", route, body)) == "forbidden"
        assert agent.get(job, wait=0)["state"] == "waiting"

    caller = gate.config["callers"]["agent"]
    for name, settings, cause in [
        ("agent", {"user": UNPRIVILEGED_ID}, "cannot be a reviewer"),
        ("twin", {"token_sha256": caller["token_sha256"].upper()}, "same token"),
        ("twin", {"user": os.geteuid()}, "same user"),
        ("twin", {}, "give it"),
    ]:
        gate.configure(reviewers={name: settings})
        assert cause in gate.run("serve", "--socket", "other.sock", status=2).stderr


def test_a_reviewer_sees_only_the_tenants_that_it_is_given(gate):
    tokens = gate.reviewer("narrow", tenants=["other"]), gate.reviewer("none", tenants=[])
    with agent_of(gate) as agent:
        job = agent.hold()
        for reviewer in (Agent(agent.server, token) for token in tokens):
            assert (reviewer.call("GET", "/v1/approvals"), reviewer.call("GET", "/v1/jobs")) == ({"approvals": []}, {"jobs": []})
            assert code_of(reviewer.call("POST", f"/v1/approvals/{job['job_id']}", {"reject": ""})) == "not_found"
            assert code_of(reviewer.cancel(job)) == "not_found"
        approve(gate, job["job_id"][:8], "--reject", "too broad")
        assert agent.get(job)["detail"] == "a person rejected it: too broad"
        assert "no longer waits" in approve(gate, *without_question(job), "--key", gate.key("ann", "reviewer"), status=2).stderr


def test_a_signature_counts_only_for_the_request_that_was_shown(gate):
    key = gate.key("ann", "reviewer")
    with agent_of(gate) as agent:
        job, other = agent.hold("print('shown')"), agent.hold("print('other')")
        reviewer, decision = reviewer_of(gate, agent), signature_for(gate, job, key)
        path = f"/v1/approvals/{other['job_id']}"
        assert code_of(reviewer.call("POST", path, decision)) == "conflict"
        assert code_of(reviewer.call("POST", path, {**decision, "request_digest": other["approval"]["request_digest"]})) == "invalid"

        assert "needs the --digest" in approve(gate, other["job_id"], "--key", key, "--yes", status=2).stderr
        assert "not the one" in approve(gate, other["job_id"], *without_question(job)[1:], "--key", key, status=2).stderr

        (gate.jobs / other["job_id"] / "files/code/main.py").write_text("print('OTHER')")
        assert "OTHER" not in approve(gate, *without_question(other), "--key", key, status=1).stdout

        with on_terminal(gate.work, "approve", *ADDRESS, job["job_id"], "--key", key) as signing:
            signing.expect("Approve this job")
            file = gate.jobs / job["job_id"] / "job.request"
            changed = {**payload_of(file), "command": ["python3", "-c", "print('changed')"]}
            file.write_text(json.dumps({**json.loads(file.read_text()), "payload": base64.b64encode(json.dumps(changed).encode()).decode()}))
            signing.sendline("y")
            signing.expect("no longer the one that was frozen")
        for waiting in (job, other):
            assert json.loads((gate.jobs / waiting["job_id"] / "job.request").read_text())["signatures"] == []


def test_a_command_and_a_webhook_hear_of_a_waiting_job(gate, network):
    received = []

    def answer(request):
        received.append(json.loads(request.body))
        request.reply(status=500 if len(received) == 1 else 200)

    network.serve("hook.example.test", answer, address="127.0.0.1", port=8099, tls=False)
    gate.configure(notify={"command": ["sh", "-c", "test -e notices && echo secret-path && exit 1; cat >notices"], "webhook": "http://127.0.0.1:8099/secret-path"})
    with agent_of(gate) as agent:
        agent.run("pass")
        job = agent.hold(reason="<!channel>", correlation_id="<!here>")
        eventually(lambda: len(agent.server.events("notified")) == 2)
        assert received == [json.loads((gate.folder / "notices").read_text())] * 2
        assert received[0]["job_id"] == job["job_id"] and "<!" not in json.dumps(received)
        agent.hold()
        eventually(lambda: agent.server.events("warning"))
        assert "secret-path" not in json.dumps(agent.server.events())
    gate.configure(notify={"webhook": "http://hook.example.test/secret-path"})
    assert "secret-path" not in gate.run("serve", "--socket", "other.sock", status=2).stderr

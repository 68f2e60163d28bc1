"""Jobs that wait for people, and what a crash or a shutdown leaves."""

import json
import os
import shlex
import shutil
import signal

import pytest

from support.gateway import Gate, proposal, python_policy
from support.gateway_agent import Agent, agent_of, eventually, runtime_of, start_sleeper, stdout_of
from support.gateway_http import serving
from support.harness import PROJECT
from support.jobs import payload_of


@pytest.fixture
def gate(work):
    made = Gate(work)
    made.offer("held", python_policy("require 2 reviewer"))
    return made


def attempts(gate):
    return json.loads(gate.work.run("policyrun", "jobs", "--json", "--home", gate.home).stdout)


def starts_of(gate, job):
    records = map(json.loads, (gate.home / "evidence/log.jsonl").read_text().splitlines())
    return sum(record["event"] == "started" and record["data"]["admitted"]["job_id"] == job["job_id"] for record in records)


def test_two_reviewers_release_the_frozen_job(gate):
    table = gate.work.write("gate/inputs/a.txt", "as proposed")
    with agent_of(gate) as agent:
        job = agent.hold("print(open('/in/data/a.txt').read())", inputs={"data": [{"folder": "inputs", "path": "a.txt"}]})
        table.write_text("changed")
        folder = gate.jobs / job["job_id"]
        assert payload_of(folder / "job.request")["host"] in gate.work.run("policyc", "show", gate.home / "host.pub").stdout

        line = gate.run("pending").stdout.splitlines()[1].replace("YOUR.key", str(gate.key("ann", "reviewer")))
        assert "/in/data/a.txt" in gate.work.run(*shlex.split(line), "--yes").stdout
        gate.approve(job["job_id"], "ann")
        gate.key("bea")
        for key in ("gate/home/gateway", "bea"):
            assert "does not trust" in gate.approve(job["job_id"], key, status=2).stderr
        assert "and has 1" in agent.get(job, wait=0)["approval"]["missing"]

        # Nobody asks about the job, so the gateway must notice by itself.
        gate.trust("bea.pub", "reviewer")
        gate.approve(job["job_id"], "bea")
        eventually((folder / "receipt.json").exists)
        assert stdout_of(agent.get(job)) == "as proposed\n"
        assert gate.pending() == []


def test_a_job_can_be_cancelled_while_its_signatures_are_checked(gate):
    with agent_of(gate) as agent:
        job = agent.hold("")
        folder = gate.jobs / job["job_id"]
        (pending,) = gate.pending()
        signed = gate.work.write("signed.request", (folder / "job.request").read_bytes())
        for key in (gate.key("ann", "reviewer"), gate.key("bea", "reviewer")):
            gate.work.run("policyc", "approve", signed, "--bundle", pending["bundle"], "--key", key, "--yes")
        # A pipe in the request's place holds the check for as long as we like.
        pipe = gate.work.path / "pipe"
        os.mkfifo(pipe)
        pipe.rename(folder / "job.request")
        with open(folder / "job.request", "wb") as request:
            assert agent.cancel(job)["state"] == "cancelled"
            request.write(signed.read_bytes())
    assert not (folder / "decision").is_symlink()
    assert json.loads((folder / "job.json").read_text())["state"] == "cancelled"


def test_the_gateway_s_key_never_stands_in_for_a_person(gate):
    gate.offer("mixed", python_policy("require 1 gateway; require 1 reviewer"))
    gate.offer("single", python_policy("require 1 reviewer"))
    with agent_of(gate) as agent:
        mixed, single = agent.hold("print(1)", "mixed"), agent.hold("pass", "single")
        assert mixed["state"] == "waiting"
        gate.approve(mixed["job_id"], "ann")
        assert stdout_of(agent.get(mixed)) == "1\n"
        gate.trust(gate.home / "gateway.pub", "reviewer")
        gate.approve(single["job_id"], "gate/home/gateway")
        assert agent.get(single, wait=0)["state"] == "waiting"
    assert "`gateway` and no other" in gate.run("serve", "--socket", "other.sock", status=2).stderr


def test_rejection_cancelling_and_expiry(gate):
    gate.offer("brief", python_policy("require 1 reviewer; valid = 1s"))
    with agent_of(gate) as agent:
        rejected, cancelled, brief = (agent.hold("pass", policy) for policy in ("held", "held", "brief"))
        gate.run("reject", rejected["job_id"][:8], "--reason", "too broad")
        assert agent.get(rejected)["detail"] == "a person rejected it: too broad"
        gate.run("reject", rejected["job_id"], status=1)
        assert agent.cancel(cancelled)["state"] == "cancelled"
        eventually(lambda: not (gate.jobs / brief["job_id"] / "job.request").exists())
        assert agent.get(brief)["state"] == "expired"
    assert gate.pending() == [] and attempts(gate) == []


def test_what_changes_while_the_gateway_is_down(gate):
    gate.offer("other", python_policy("require 1 reviewer"))
    with agent_of(gate) as agent:
        approved, rejected, withdrawn = (agent.hold("print(1)", policy) for policy in ("held", "held", "other"))
    for reviewer in ("ann", "bea"):
        gate.approve(approved["job_id"], reviewer)
        gate.approve(rejected["job_id"], reviewer)
    gate.approve(withdrawn["job_id"], "ann")
    gate.run("reject", rejected["job_id"])
    gate.caller("agent", policies=["held"])
    with agent_of(gate) as agent:
        assert [agent.get(job)["state"] for job in (approved, rejected, withdrawn)] == ["finished", "rejected", "rejected"]


@pytest.mark.identities("root", "user")
@pytest.mark.parametrize("ending", ["killed", "killed with its runtime", "terminated"])
def test_an_interrupted_gateway_loses_nothing_and_repeats_nothing(gate, ending):
    gate.configure(concurrency=1)
    token = gate.caller("agent")
    with agent_of(gate, killed=ending != "terminated") as first:
        agent = Agent(first.server, token)
        running, body = start_sleeper(gate, agent)
        queued, waiting = agent.run("print('queued')", wait=0), agent.hold("print('waiting')")
        runtime = runtime_of(gate)
        if ending == "killed with its runtime":
            agent.server.process.send_signal(signal.SIGSTOP)
            os.waitpid(agent.server.process.pid, os.WUNTRACED)
            os.kill(runtime, signal.SIGKILL)
        if ending != "terminated":
            agent.kill()
    if ending != "killed with its runtime":
        receipt = gate.jobs / running["job_id"] / "receipt.json"
        eventually(receipt.exists)
        assert payload_of(receipt)["predicate"]["termination"]["reason"] == "stopped"

    with agent_of(gate) as second:
        agent = Agent(second.server, token)
        assert agent.get(running)["state"] == agent.send(body)["state"] == "uncertain"
        assert stdout_of(agent.get(queued)) == "queued\n"
        for reviewer in ("ann", "bea"):
            gate.approve(waiting["job_id"], reviewer)
        assert stdout_of(agent.get(waiting)) == "waiting\n"
    assert [starts_of(gate, job) for job in (running, queued, waiting)] == [1, 1, 1]
    assert list((gate.home / "running").iterdir()) == []
    gate.work.run("policyrun", "audit", "--home", gate.home)


def test_a_job_whose_record_is_lost_does_not_run_again(gate):
    body = proposal("pass")
    with agent_of(gate) as agent:
        job = agent.send(body)
    shutil.rmtree(gate.jobs / job["job_id"])
    with agent_of(gate) as agent:
        assert agent.send(body)["error"]["code"] == "conflict"
    assert starts_of(gate, job) == 1


def test_a_second_gateway_on_one_state_is_refused(gate):
    with agent_of(gate) as agent:
        job, _ = start_sleeper(gate, agent)
        assert f"process {agent.server.process.pid}" in gate.run("serve", "--socket", "other.sock", status=2).stderr
        gate.configure(state="home/second")
        with serving(gate.work, gate.config_path, "--socket", "other.sock") as second:
            assert stdout_of(Agent(second).run("print(2)")) == "2\n"
        assert agent.get(job, wait=0)["state"] == "running"


def test_an_approval_that_is_revoked_in_the_queue(gate):
    gate.configure(concurrency=1)
    with agent_of(gate) as agent:
        start_sleeper(gate, agent)
        job = agent.hold("pass")
        gate.approve(job["job_id"], "ann")
        key_id = gate.approve(job["job_id"], "bea").stderr.split()[-1]
        assert agent.get(job, wait=0)["state"] == "queued"
    gate.work.run("policyrun", "trust", "revoke", key_id, "--home", gate.home)
    with agent_of(gate) as agent:
        job = agent.get(job)
    assert job["state"] == "rejected" and "revoked" in job["detail"]


def test_format_1(work):
    shutil.copytree(PROJECT / "golden/formats/1-gateway", work.path, symlinks=True, dirs_exist_ok=True)
    work.home.chmod(0o700)
    (work.path / "gateway.json").chmod(0o600)
    with serving(work, "gateway.json") as server:
        agent = Agent(server, "sample-token-that-protects-nothing-0123456789")
        jobs = [agent.get({"job_id": path.name}, wait=0) for path in (work.home / "gateway/jobs").iterdir()]
        jobs = {job["correlation_id"]: job for job in jobs}
        assert agent.send(json.loads((work.path / "proposal.json").read_text())) == jobs["finished"]
    assert jobs["finished"]["result"]["untrusted"]["outputs"][0]["text"] == "kept"
    assert jobs["rejected"]["detail"] == "a person rejected it: a sample"
    assert jobs["waiting"]["state"] in ("waiting", "expired")


def test_format_1_with_reviewers_and_uploads(work):
    shutil.copytree(PROJECT / "golden/formats/1-service", work.path, symlinks=True, dirs_exist_ok=True)
    work.home.chmod(0o700)
    (work.path / "gateway.json").chmod(0o600)
    (request,), (upload,) = work.home.glob("gateway/jobs/*/job.request"), work.home.glob("gateway/uploads/*/*")
    assert "a sample's reason" in work.run("policyc", "show", request).stdout
    with serving(work, "gateway.json") as server:
        agent, reviewer = (Agent(server, f"token-of-{name}-0123456789abcdef0123456789abcdef") for name in ("agent", "rita"))
        (job,) = reviewer.call("GET", "/v1/jobs?state=finished")["jobs"]
        assert job["accepted"] and job["traceparent"].startswith("00-4bf9")
        assert "error" not in agent.call("DELETE", f"/v1/files/sha256:{upload.name}")
    assert "research" in work.run("policyrun", "show", job["job_id"]).stdout

"""Every kind of call, through a member that does not have what it names."""

import hashlib
import json
import re
import uuid
from contextlib import closing

import pytest

from support.e2b_policies import offer_e2b_policies
from support.gateway_agent import Agent, code_of, eventually, stdout_of
from support.gateway_http import Server, proposal
from support.jobs import policy
from support.layers import TOOL, making, mounting
from support.node_scripts import run_e2b, run_node

AUTOMATIC = "approval { require 1 gateway }\n"


def opening(name="shell"):
    return {"policy": name, "correlation_id": uuid.uuid4().hex}


def step(member, session, script, **options):
    return member.server.call("POST", f"/v1/sessions/{session['session_id']}/steps", {"command": ["sh", "-c", script]}, token=member.token, **options)


def download(member, job, name):
    answer = member.server.call("GET", f"/v1/jobs/{job['job_id']}/{name}", token=member.token)
    assert answer.status == 200, answer.text
    return answer.text


def test_a_job_has_one_answer_everywhere_and_outlives_its_member(cluster, work):
    rival = cluster.gate.caller("rival", policies=["shell"])
    owner, other = cluster.add(), cluster.add()
    body = proposal("echo hello; echo small >/out/small.txt; yes | head -c 3000000 >/out/large.txt")
    job = owner.send(body)
    assert job["result"]["accepted"] and owner.owns(job)
    owner.vanish()
    assert other.get(job) == other.send(body) == other.cancel(job) == job
    assert download(other, job, "outputs/large.txt") == "y\n" * 1_500_000 and download(other, job, "stdout") == "hello\n"
    assert code_of(other.send({**body, "command": ["sh", "-c", "true"]})) == "conflict"
    assert code_of(Agent(other.server, rival).get(job)) == "not_found"
    assert cluster.starts() == [job["job_id"]]

    work.write("receipt.json", download(other, job, "receipt"))
    work.write("hosts.pub", other.operate("keys").stdout)
    assert "verified" in work.run("policyrun", "verify", "receipt.json", "--key", "hosts.pub").stdout
    work.write("strangers.pub", (other.home / "host.pub").read_text() + (other.home / "gateway.pub").read_text())
    assert "any of the 2 host keys" in work.run("policyrun", "verify", "receipt.json", "--key", "strangers.pub", status=1).stderr


def test_a_running_job_is_followed_and_cancelled_elsewhere(cluster):
    rival = cluster.gate.caller("rival", policies=["shell"])
    owner, other = cluster.add(), cluster.add()
    body = proposal("echo started; sleep 200")
    job = owner.send(body, wait=0)
    eventually(lambda: other.server.call("GET", f"/v1/jobs/{job['job_id']}/stdout", token=other.token).text == "started\n")
    assert other.send(body, wait=0)["state"] == "running" and code_of(other.send({**body, "stdin": "x"}, wait=0)) == "conflict"
    assert code_of(Agent(other.server, rival).cancel(job)) == "not_found"
    with closing(other.server.client(other.token)) as follower:
        assert follower.call("HEAD", f"/v1/jobs/{job['job_id']}").status == 200
        follower.send("GET", f"/v1/jobs/{job['job_id']}", fields={"Accept": "text/event-stream"})
        events = follower.http.getresponse()
        assert events.readline() == b"event: output\n" and b"started" in events.readline()
        # The caller is known here by its Unix user alone.
        assert Agent(Server(cluster.work, other.process, f"unix:{other.name}.sock")).cancel(job)["state"] == "cancelled"
        assert b"event: result" in events.read()
        assert follower.call("GET", f"/v1/jobs/{job['job_id']}").json == owner.get(job)


def test_a_session_is_used_and_listed_elsewhere(cluster):
    owner, other = cluster.add(), cluster.add()
    session, own = (member.call("POST", "/v1/sessions", opening()) for member in (owner, other))
    path = f"/v1/sessions/{session['session_id']}"
    large = "x" * 700_000
    assert "error" not in other.call("POST", path + "/steps", {"write": [{"path": "/out/a.txt", "text": large}]})
    assert "event: result" in step(other, session, "echo one", fields={"Accept": "text/event-stream"}).text
    assert step(owner, session, "wc -c </out/a.txt").json["untrusted"]["stdout"] == "700000\n"
    listed = other.call("GET", "/v1/sessions")
    assert listed == owner.call("GET", "/v1/sessions") == {"sessions": [session, own]} and session["state"] == "open"
    assert other.call("POST", path + "/export")["export"] == 1
    closed = other.call("POST", path + "/close")
    assert closed["result"]["accepted"]
    owner.vanish()
    assert other.call("GET", path) == closed and len(other.call("GET", path + "/steps")["steps"]) == 3
    assert other.server.call("GET", path + "/exports/1/a.txt", token=other.token).text == large
    assert "has ended" in step(other, session, "true").error[1]


def test_uploads_and_outputs_are_inputs_anywhere(cluster):
    rival = cluster.gate.caller("rival", policies=["shell"])
    first, second, third = (cluster.add() for _ in range(3))
    content = b"line\n" * 500_000
    digest = first.call("POST", "/v1/files", content)["digest"]
    assert digest == "sha256:" + hashlib.sha256(content).hexdigest() == second.call("POST", "/v1/files", content)["digest"]
    first.vanish()

    def taking(digest):
        return proposal("wc -l </in/data/f >/out/count.txt; cat /out/count.txt", inputs={"data": [{"name": "f", "digest": digest}]})

    counted = second.send(taking(digest))
    assert stdout_of(counted) == "500000\n"
    second.vanish()
    (output,) = counted["result"]["untrusted"]["outputs"]
    assert stdout_of(third.send(taking(output["digest"]))) == "1\n"
    for named in (digest, output["digest"]):
        assert code_of(Agent(third.server, rival).send(taking(named))) == "invalid"
    assert "error" not in third.call("DELETE", f"/v1/files/{digest}")
    refused = taking(digest)
    assert code_of(third.send(refused)) == "invalid"
    assert third.send({**refused, "inputs": {}, "command": ["sh", "-c", "true"]})["result"]["accepted"], "a refusal leaves the correlation id free"


def test_a_layer_is_used_and_withdrawn_anywhere(cluster, work):
    gate = cluster.gate
    rival = gate.caller("rival", policies=[])
    gate.offer("maker", making(body=AUTOMATIC), ["agent", "rival"])
    gate.offer("user", mounting("executable = true", AUTOMATIC + 'session { purpose = "A test" }'), ["agent", "rival"])
    first, second, third = (cluster.add() for _ in range(3))
    maker = first.send(proposal(TOOL, policy="maker"))
    (layer,) = maker["result"]["made_layers"]
    first.vanish()
    for member, name in [(second, maker["job_id"][:8]), (third, layer["digest"]), (third, maker["job_id"])]:
        using = proposal("/tools/bin/hello; stat -c %Y /tools/hello", policy="user", layers={"tools": name})
        job = member.send(using)
        assert stdout_of(job) == "hello\n1000\n" and member.owns(job)
        assert "names no layer" in Agent(member.server, rival).send(using)["error"]["message"]
    assert "CycloneDX" in work.run("policyrun", "show", job["job_id"], "--sbom", "--home", third.home).stdout

    session = third.call("POST", "/v1/sessions", {**opening("user"), "layers": {"tools": layer["digest"]}})
    second.operate("revoke", "--job", maker["job_id"])
    assert step(third, session, "true").status != 200
    for member in (second, third):
        assert member.get(maker)["result"]["invalidated"]
        assert code_of(member.send(proposal("true", policy="user", layers={"tools": layer["digest"]}))) == "invalid"
        work.run("policyrun", "audit", "--home", member.home)


def test_a_reviewer_sees_and_approves_every_member_s_jobs(cluster, work):
    gate = cluster.gate
    gate.offer("held", policy("approval { require 1 reviewer }"))
    key, token = gate.key("rita", "reviewer"), gate.reviewer("rita")
    outsider = gate.reviewer("otto", tenants=["elsewhere"])
    owner, other = cluster.add(), cluster.add()
    jobs = [member.send(proposal("echo approved", policy="held", code=[{"name": "a", "text": "seen"}]), wait=0) for member in (owner, other, owner)]
    reviewer = Agent(other.server, token)
    assert [it["job_id"] for it in reviewer.call("GET", "/v1/approvals")["approvals"]] == [job["job_id"] for job in jobs]
    assert Agent(other.server, outsider).call("GET", "/v1/approvals") == {"approvals": []}
    assert code_of(Agent(other.server, outsider).call("GET", f"/v1/approvals/{jobs[0]['job_id']}")) == "not_found"
    approving = ["policyc", "approve", "--gateway", other.server.address, jobs[0]["job_id"], "--key", key, "--yes", "--digest", jobs[0]["approval"]["request_digest"]]
    work.run(*approving, env={**work.environment, "POLICYGATE_TOKEN": token})
    assert stdout_of(other.get(jobs[0])) == "approved\n"
    console = {"Sec-Fetch-Site": "same-origin", "Origin": other.server.address}
    rejected = other.server.call("POST", f"/v1/approvals/{jobs[2]['job_id']}", {"reject": "no"}, token=token, fields=console)
    assert rejected.json["state"] == "rejected"
    assert [it["job_id"] for it in reviewer.call("GET", "/v1/approvals")["approvals"]] == [jobs[1]["job_id"]]


def test_lists_cover_the_cluster_in_pages(cluster):
    narrow = cluster.gate.caller("narrow", policies=["python"], tenant="agent")
    members = [cluster.add(), cluster.add()]
    jobs = [members[number % 2].send(proposal(f"exit {number % 3}")) for number in range(5)]
    first = members[0].call("GET", "/v1/jobs?limit=3")
    second = members[1].call("GET", f"/v1/jobs?limit=3&after={first['next']}")
    assert "next" not in second
    listed = [(it["job_id"], it["state"], it["accepted"]) for it in first["jobs"] + second["jobs"]]
    assert listed == [(job["job_id"], "finished", job["result"]["accepted"]) for job in reversed(jobs)]
    assert len(members[0].call("GET", "/v1/jobs?state=finished&policy=shell")["jobs"]) == 5
    for query in ("state=running", "policy=python", "policy=%00%ff'", "after=" + "0" * 48):
        assert members[0].call("GET", f"/v1/jobs?{query}") == {"jobs": []}
    assert Agent(members[0].server, narrow).call("GET", "/v1/jobs?limit=2") == {"jobs": []}


def test_a_full_or_draining_member_passes_new_work_on(cluster):
    full, free = cluster.add(concurrency=1, drain_for="50s"), cluster.add(concurrency=1)
    cluster.await_beats()
    first, second, third = (full.send(proposal("sleep 200"), wait=0) for _ in range(3))
    assert full.owns(first) and free.owns(second) and second["state"] == "running"
    assert full.owns(third) and third["state"] == "queued"
    for job in (third, second):
        assert full.cancel(job)["state"] == "cancelled"
    full.process.terminate()
    eventually(lambda: full.server.call("GET", "/readyz").status == 503)
    passed = full.send(proposal("echo passed"))
    assert stdout_of(passed) == "passed\n" and free.owns(passed)
    free.cancel(first)
    assert full.process.wait(60) == 0


def member_without_room(cluster):
    """Whatever session it is asked for opens on another."""
    front, _ = cluster.add(sessions=1), cluster.add()
    blocker = Agent(front.server, cluster.gate.caller("blocker"))
    assert blocker.call("POST", "/v1/sessions", opening())["state"] == "open"
    cluster.await_beats()
    return front


@pytest.mark.unsanitized("its time goes to the client")
def test_every_method_of_e2b_s_packages(cluster, work):
    offer_e2b_policies(cluster.gate)
    other = cluster.gate.caller("other")
    cluster.gate.caller("blocker", policies=["shell"])
    front = member_without_room(cluster)
    work.environment.update(E2B_API_URL=front.server.address, E2B_SANDBOX_URL=front.server.address, E2B_API_KEY=cluster.token)
    assert re.search(r"pass 18\n", printed := run_e2b(work, "e2b.js", other).stdout), printed
    assert len(list(front.home.glob("gateway/jobs/*"))) == 1


def test_e2b_s_list_is_merged_and_a_stranger_s_call_is_not_passed_on(cluster):
    members = [cluster.add(), cluster.add()]
    key = {"X-API-Key": cluster.token}
    made = [members[number % 2].server.call("POST", "/v2/sandboxes", {"templateID": "shell"}, fields=key).json for number in range(3)]
    first = members[0].server.call("GET", "/v2/sandboxes?limit=2", fields=key)
    second = members[1].server.call("GET", f"/v2/sandboxes?limit=2&nextToken={first.fields['X-Next-Token']}", fields=key)
    assert [it["sandboxID"] for it in first.json + second.json] == [it["sandboxID"] for it in reversed(made)]

    def health(token):
        return members[1].server.call("GET", "/health", fields={"E2b-Sandbox-Id": made[0]["sandboxID"], "X-Access-Token": token}).status

    assert health(made[0]["envdAccessToken"]) == 204 and health(made[0]["trafficAccessToken"]) == 401
    calls = members[1].metric("cluster_calls_total")
    assert [health(token) for token in (made[2]["envdAccessToken"], "a.agent.b", "guess")] == [401] * 3
    assert members[1].metric("cluster_calls_total") == calls


@pytest.mark.unsanitized("its time goes to the client")
def test_the_official_mcp_sdk_runs_a_session(cluster, work):
    cluster.gate.caller("blocker", policies=["shell"])
    front = member_without_room(cluster)
    assert re.search(r"pass 2\n", run_node(work, "mcp_http.js", "sdk2", "2026-07-28", "http", front.server.address, cluster.token).stdout)
    assert sum(json.loads(path.read_text()).get("session", False) for path in front.home.glob("gateway/jobs/*/job.json")) == 1


def test_an_mcp_batch_reaches_each_job_s_owner(cluster):
    members = [cluster.add(), cluster.add()]
    jobs = [member.send(proposal("sleep 200"), wait=0) for member in members]
    batch = [{"jsonrpc": "2.0", "id": job["job_id"], "method": "tools/call", "params": {"name": "cancel_job", "arguments": {"job_id": job["job_id"]}}} for job in jobs]
    answers = members[0].call("POST", "/mcp", batch)
    assert [(it["id"], it["result"]["structuredContent"]["state"]) for it in answers] == [(job["job_id"], "cancelled") for job in jobs]

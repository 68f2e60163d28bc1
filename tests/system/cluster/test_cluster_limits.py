"""Quotas, retention and revocations hold for the whole cluster, whichever member is asked."""

import fcntl
import json
import os
import uuid
from contextlib import closing

import pytest

from support.gateway_agent import code_of, eventually, stdout_of
from support.gateway_http import proposal
from support.layers import TOOL, making, mounting


def test_a_caller_s_concurrency_and_pending_jobs(cluster):
    cluster.gate.caller("agent", concurrency=1, most_pending=2, sessions=1)
    first, second = cluster.add(), cluster.add()
    running = first.send(proposal("sleep 200"), wait=0)
    queued = [member.send(proposal("echo turn"), wait=1) for member in (second, first)]
    assert [job["state"] for job in (running, *queued)] == ["running", "queued", "queued"]
    assert "2 of your jobs have yet to start" in second.send(proposal("true"), wait=0)["error"]["message"]
    second.cancel(running)
    assert [stdout_of(first.get(job)) for job in queued] == ["turn\n"] * 2
    (older,), (younger,) = ([it["time"] for it in member.records() if it["event"] == "started"][-1:] for member in (second, first))
    assert older < younger, "a member that has just ended a job does not keep the turn from an older one"

    opened, waiting = (member.call("POST", "/v1/sessions?wait=1", {"policy": "shell", "correlation_id": uuid.uuid4().hex}) for member in (first, second))
    assert waiting["state"] == "queued" and first.send(proposal("true"))["result"]["accepted"]
    second.call("POST", f"/v1/sessions/{opened['session_id']}/close")
    assert first.call("GET", f"/v1/sessions/{waiting['session_id']}?wait=60")["state"] == "open"


def test_a_caller_s_rate(cluster):
    cluster.gate.caller("agent", proposals_per_minute=2)
    first, second = cluster.add(), cluster.add()
    body = proposal("true")
    assert first.send(body) == second.send(body), "a repeat does not count"
    assert second.send(proposal("true"))["result"]["accepted"]
    assert [code_of(member.send(proposal("true"))) for member in (first, second)] == ["rate_limited"] * 2


def test_a_tenant_s_bytes(cluster):
    cluster.gate.offer("maker", making(body="approval { require 1 gateway }"))
    cluster.gate.configure(upload_bytes=3_000_000, keep_bytes=200_000)
    first, second = cluster.add(), cluster.add()
    digest = first.call("POST", "/v1/files", b"a" * 2_000_000)["digest"]
    assert "upload_bytes" in second.call("POST", "/v1/files", b"b" * 1_040_000)["error"]["message"]
    second.call("DELETE", f"/v1/files/{digest}")
    assert "digest" in second.call("POST", "/v1/files", b"b" * 1_040_000)
    eventually(lambda: cluster.database.sql("select sum(length(bytes)) from pieces") == ["1040000"])

    assert first.send(proposal(TOOL, policy="maker"))["result"]["made_layers"]
    (second.home / "host.json").write_text('{"layer_bytes": 4096}')
    assert "layer_bytes" in second.send(proposal(TOOL, policy="maker"))["error"]["message"]
    assert "0 correlation ids and 1 layer" in first.operate("prune", "--older-than", "0s").stdout
    assert "error" not in second.send(proposal("true", policy="maker"))

    assert first.send(proposal("yes | head -c 200000 >/out/a.txt"))["result"]["accepted"]
    assert "keep_bytes" in second.send(proposal("true"))["error"]["message"]


def test_a_cut_upload_leaves_nothing(cluster):
    member = cluster.add()
    with member.server.connect() as connection:
        head = f"POST /v1/files HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {member.token}\r\nContent-Length: 5000000\r\n\r\n"
        connection.sendall(head.encode() + b"a" * 3_000_000)
        eventually(lambda: cluster.database.sql("select count(*) > 0 from pieces") == ["t"])
    eventually(lambda: cluster.database.sql("select (select count(*) from pieces) + (select count(*) from blobs)") == ["0"])


@pytest.mark.parametrize("setting", [{"keep_jobs": 1}, {"keep_for": "2s"}])
def test_a_result_is_deleted_and_its_id_remembered_until_it_is_pruned(cluster, setting):
    cluster.gate.configure(**setting)
    owner, other = cluster.add(), cluster.add()
    body = proposal("yes | head -c 2000000 >/out/a.txt")
    job = owner.send(body)
    owner.send(proposal("true"))
    eventually(lambda: "error" in other.get(job))
    assert code_of(other.get(job)) == "not_found" and "no longer kept" in other.send(body)["error"]["message"]
    eventually(lambda: cluster.database.sql("select count(*) from pieces") == ["0"])
    assert cluster.database.sql("select (kept_jobs, kept_bytes) = (select count(*), coalesce(sum(kept_bytes), 0) from jobs where is_kept) from tenants") == ["t"]
    assert "0 correlation ids" in other.operate("prune").stdout
    other.operate("prune", "--older-than", "0s")
    assert other.send(body)["result"]["accepted"]


def key_id(member, name):
    return next(id for id, key in json.loads((member.home / "trust.json").read_text())["keys"].items() if key["name"].startswith(name))


def test_a_revocation_is_in_force_everywhere_once_its_command_returns(cluster, work):
    first, second, stopped = (cluster.add() for _ in range(3))
    stopped.stop()
    session = second.call("POST", "/v1/sessions", {"policy": "shell", "correlation_id": "a"})
    first.operate("revoke", "--key", key_id(first, "publisher")[:8])
    assert "error" in second.call("POST", f"/v1/sessions/{session['session_id']}/steps", {"command": ["sh", "-c", "true"]})
    stopped.start(is_ready=False)
    for member in (first, second, stopped, cluster.add(is_ready=False)):
        assert "revoked" in member.send(proposal("true"))["error"]["message"]
        assert member.run("print(1)")["result"]["accepted"], "another key signed this policy"
        work.run("policyrun", "audit", "--home", member.home)
    assert "is not the id" in first.operate("revoke", "--key", "00000000", status=2).stderr


def test_no_job_is_claimed_past_a_revocation_that_a_member_has_yet_to_hear(cluster, work):
    member = cluster.add()
    assert member.send(proposal("true"))["result"]["accepted"]
    (record,) = member.home.glob("gateway/jobs/*/job.json")
    cluster.await_beats()
    cluster.database.sql(f"select revoke_for_all('bundle', '{json.loads(record.read_text())['bundle_digest']}', '')")
    assert "revoked" in json.dumps(member.send(proposal("true")))
    assert len(cluster.starts()) == 1


def test_what_one_home_revokes_or_invalidates_reaches_the_others(cluster, work):
    owner, other = cluster.add(), cluster.add()
    job = owner.send(proposal("echo a >/out/a.txt"))
    (output,) = other.get(job)["result"]["untrusted"]["outputs"]
    work.run("policyrun", "invalidate", job["job_id"], "--home", owner.home)
    eventually(lambda: other.get(job)["result"].get("invalidated"))
    assert other.call("GET", "/v1/jobs")["jobs"][0]["accepted"] is False
    assert code_of(other.call("GET", f"/v1/jobs/{job['job_id']}/outputs/a.txt")) == "conflict"
    assert code_of(other.send(proposal("true", inputs={"data": [{"name": "a", "digest": output["digest"]}]}))) == "invalid"
    work.run("policyrun", "trust", "revoke", key_id(owner, "publisher"), "--home", owner.home)
    eventually(lambda: "unavailable" in other.call("GET", "/v1/policies"))


def offer_layers(gate):
    """`deriver` makes a layer with one of `maker`'s, and `user` takes that."""
    automatic = "approval { require 1 gateway }\n"
    gate.offer("maker", making(body=automatic))
    gate.offer("deriver", mounting(body=automatic + 'output tools { path = "tools"; type = layer }'))
    gate.offer("user", mounting(body=automatic, maker="deriver"))


def using(name, maker, script="true"):
    return proposal(script, policy=name, layers={"tools": maker["job_id"]})


def test_pruning_keeps_what_an_invalidation_needs(cluster):
    offer_layers(cluster.gate)
    cluster.gate.configure(keep_jobs=1)
    first, second = cluster.add(), cluster.add()
    maker = first.send(proposal(TOOL, policy="maker"))
    derived = first.send(using("deriver", maker, "mkdir /out/tools; cp /tools/hello /out/tools"))
    eventually(lambda: "error" in second.get(maker))
    cluster.database.sql(f"update layers set used = used - interval '1 year' where job = '{maker['job_id']}'; update jobs set ended = ended - interval '1 year' where not is_kept")
    assert "0 correlation ids and 0 layers" in first.operate("prune").stdout
    assert second.send(using("user", derived))["result"]["accepted"]
    # Either of these would withdraw the derived layer by itself, since it has a claim on it.
    for member in (first, second):
        member.stop()
    third = cluster.add()
    third.operate("revoke", "--job", maker["job_id"])
    assert code_of(third.send(using("user", derived))) == code_of(second.start().send(using("user", derived))) == "invalid"


def test_a_layer_that_is_withdrawn_while_it_is_fetched_is_not_used(cluster):
    offer_layers(cluster.gate)
    first, second = cluster.add(), cluster.add()
    maker = first.send(proposal(TOOL, policy="maker"))
    derived = first.send(using("deriver", maker, "mkdir /out/tools; cp /tools/hello /out/tools"))
    (second.home / "layers").mkdir()
    store = os.open(second.home / "layers", os.O_RDONLY)
    fcntl.flock(store, fcntl.LOCK_EX)
    with closing(second.server.client(second.token)) as client:
        client.send("POST", "/v1/jobs?wait=60", using("user", derived))
        eventually(lambda: any(second.home.glob("gateway/copies/layer-*/hello")))
        cluster.database.sql(f"delete from layers where job = '{derived['job_id']}'")
        os.close(store)
        assert "withdrawn" in client.answer().error[1]


def test_a_member_whose_host_key_is_revoked_is_lost_with_all_that_it_made(cluster):
    offer_layers(cluster.gate)
    suspect, other = cluster.add(), cluster.add()
    maker, running = suspect.send(proposal(TOOL, policy="maker")), suspect.send(proposal("sleep 200"), wait=0)
    derived = other.send(using("deriver", maker, "mkdir /out/tools; cp /tools/hello /out/tools"))
    hosts = json.loads(other.operate("members", "--json").stdout)
    assert [it["state"] for it in hosts] == ["up", "up"]
    other.operate("revoke", "--key", hosts[0]["host"])
    suspect.await_complaint("its host key is revoked")
    assert code_of(suspect.send(proposal("true"))) == "busy"
    assert other.get(running)["state"] == "uncertain" and other.get(maker)["result"]["invalidated"]
    for body in (using("deriver", maker), using("user", derived)):
        assert "revoked" in other.send(body)["detail"]
    assert other.operate("keys").stdout == (other.home / "host.pub").read_text()
    assert "revoked" in other.operate("members").stdout

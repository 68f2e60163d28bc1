"""Whose layers a job may mount. Requests are signed without `policyc`, so that admission itself is what refuses."""

import os
import shutil
import signal
import uuid
from pathlib import Path

import pytest

from support.gateway import Gate
from support.gateway_agent import Agent, agent_of, eventually, stdout_of
from support.jobs import cgroup_members, payload_of
from support.layers import TOOL, digest_made, make_layer, making, mounting, propose_on, stored_root
from support.session_holder import Ended, Holder, Refused, approve_opening, session

AUTOMATIC = "approval { require 1 gateway }\n"
OTHER_TOOL = f"{TOOL}; echo 'echo other' >tools/hello"


@pytest.fixture
def made(host):
    """A layer's maker, and an approved request that may use it."""
    outcome = make_layer(host)
    propose_on(host, digest_made(outcome))
    return outcome


def refusal_with(host, layers):
    host.sign_without_policyc({**payload_of(host.work.path / "job.request"), "layers": layers}, "swapped")
    return host.refusal(name="swapped")


def test_a_layer_from_another_policy_is_refused(host, made):
    other = make_layer(host, OTHER_TOOL, making(body="limits { time = 9s }"), "other")
    assert "trusts only" in refusal_with(host, {"tools": digest_made(other)})
    assert "tools" in refusal_with(host, {})
    assert "extra" in refusal_with(host, {"tools": digest_made(made), "extra": digest_made(made)})
    assert host.run().stdout == "echo hello\n"


def test_a_claim_cannot_be_moved_to_another_layer(host, made):
    other = digest_made(make_layer(host, OTHER_TOOL, making(body="limits { time = 9s }"), "other"))
    shutil.copytree(stored_root(host, digest_made(made)).with_name("claims"), stored_root(host, other).with_name("claims"), dirs_exist_ok=True)
    assert "claim is that of another layer" in refusal_with(host, {"tools": other})


def test_a_rejected_job_leaves_no_layer(host, made):
    rejected = make_layer(host, f"{OTHER_TOOL}; exit 1", status=1)
    assert [path.parent for path in host.work.home.glob("layers/*/root")] == [stored_root(host, digest_made(made)).parent]
    command = ["policyc", "request", "job.bundle", "--layer", f"tools={rejected.receipt['job_id']}", "-o", "x", "--", "sh"]
    assert "is no accepted job" in host.work.run(*command, status=None).stderr
    assert "no accepted job" in refusal_with(host, {"tools": "sha256:" + "0" * 64})


def test_invalidating_its_maker_withdraws_a_layer_and_lists_its_users(host, made):
    user = host.run().receipt["job_id"]
    propose_on(host, digest_made(made))
    printed = host.work.run("policyrun", "invalidate", made.receipt["job_id"]).stdout
    assert f"withdrew the layer tools, {digest_made(made)}" in printed and user in printed
    assert "withdrawn" in host.refusal()


def test_a_job_cannot_pass_on_a_layer_that_was_withdrawn_while_it_ran(host, made):
    body = 'output copy { path = "tools"; type = layer }\nprocess { run "/usr/bin/sleep" }'
    propose_on(host, digest_made(made), "cp -a /tools /out; touch /out/tools/more; echo started; sleep 99 || true", mounting(body=body))
    process = host.start()
    assert process.stdout.readline() == "started\n"
    host.work.run("policyrun", "invalidate", made.receipt["job_id"])
    (journal,) = host.work.home.glob("running/*")

    def sleepers():
        return [int(member) for member in set(cgroup_members(journal.name)) if Path(f"/proc/{member}/comm").read_text() == "sleep\n"]

    os.kill(eventually(sleepers)[0], signal.SIGTERM)
    outcome = host.finish(process, None)
    assert not outcome.receipt["accepted"] and "has been withdrawn" in outcome.stderr


def test_revoking_the_makers_approver_refuses_its_layer(host):
    host.add_key("second", "approver")
    host.build(making(), "maker")
    host.request("sh", "-ec", TOOL, approvers=["second"], name="maker", bundle="maker")
    propose_on(host, digest_made(host.run(name="maker", bundle="maker")))
    host.work.run("policyrun", "trust", "revoke", host.key_id("second"))
    assert "revoked" in host.refusal()


@pytest.mark.parametrize("undoing", ["invalidate", "revoke"])
def test_a_session_stops_when_a_job_behind_its_layer_is_distrusted(host, undoing):
    host.add_key("second", "approver")
    host.build(making(body='layer tools { from = "./maker.policy"; path = "/tools"; optional = true }'), "maker")
    host.request("sh", "-ec", TOOL, approvers=["second"], name="maker", bundle="maker")
    first = host.run(name="maker", bundle="maker").receipt["job_id"]
    host.request("sh", "-ec", "cp -a /tools /out; touch /out/tools/more", options=["--layer", f"tools={first}"], name="maker", bundle="maker")
    derived = digest_made(host.run(name="maker", bundle="maker"))
    host.build(mounting(body=session()))
    approve_opening(host, ["--layer", f"tools={derived}"])
    holder = Holder(host)
    try:
        holder.await_open()
        assert holder.shell("cat /tools/hello")["stdout"] == "echo hello\n"
        host.work.run("policyrun", *(["invalidate", first] if undoing == "invalidate" else ["trust", "revoke", host.key_id("second")]))
        with pytest.raises((Refused, Ended)):
            holder.shell("true")
        assert "the layer `tools`" in holder.finish(124).stderr
    finally:
        holder.let_go()


def test_a_self_approved_layer_serves_only_self_approved_jobs(host):
    host.build(making(), "maker")
    host.work.run("policyc", "run", "maker.policy", "--receipt", "made.json", "--", "sh", "-ec", TOOL)
    (layer,) = payload_of(host.work.path / "made.json")["predicate"]["made_layers"]
    propose_on(host, layer["digest"])
    assert "self-approved" in host.refusal()
    assert host.work.run("policyc", "run", "job.policy", "--layer", f"tools={layer['digest']}", "--", "sh", "/tools/hello").stdout == "hello\n"


def rewrite_keeping_the_time(root):
    status = (root / "hello").stat()
    (root / "hello").write_text("echo HELLO\n")
    os.utime(root / "hello", ns=(status.st_atime_ns, status.st_mtime_ns))


def repoint_the_link(root):
    (root / "bin/hello").unlink()
    (root / "bin/hello").symlink_to("/etc/passwd")


CHANGES = {
    "rewritten": rewrite_keeping_the_time,
    "added": lambda root: (root / "empty/new").touch(),
    "removed": lambda root: (root / "hello").unlink(),
    "mode": lambda root: (root / "hello").chmod(0o644),
    "link": repoint_the_link,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_layer_changed_on_disk_is_refused_until_it_is_made_again(host, made, change):
    CHANGES[change](stored_root(host, digest_made(made)))
    assert "has changed" in host.refusal()
    make_layer(host)
    assert host.run().stdout == "echo hello\n"


def test_a_change_deep_in_a_large_layer_lets_no_job_be_accepted(host):
    digest = digest_made(make_layer(host, "mkdir -p /out/tools/deep; cd /out/tools/deep; seq 3000 | xargs touch"))
    text = mounting(body='output result { path = "a"; type = text }')
    propose_on(host, digest, "echo a >/out/a", text)
    host.run()
    propose_on(host, digest, "echo a >/out/a", text)
    (stored_root(host, digest) / "deep/1234").write_text("changed")
    outcome = host.run(status=None)
    assert not outcome.receipt["accepted"] and outcome.exported == [] and "has changed" in outcome.stderr


@pytest.fixture
def gate(work):
    gate = Gate(work)
    gate.caller("rival")
    gate.offer("maker", making(body=AUTOMATIC + session()), ["agent", "rival"])
    gate.offer("user", mounting("executable = true", AUTOMATIC + session()), ["agent", "rival"])
    return gate


def proposal(name, script=None, **more):
    return {"policy": name, "correlation_id": uuid.uuid4().hex, **({"command": ["sh", "-ec", script]} if script else {}), **more}


def test_through_the_gateway_a_layer_serves_its_own_tenant_alone(gate):
    with agent_of(gate) as agent:
        rival = Agent(agent.server, gate.caller("rival"))
        maker = agent.send(proposal("maker", TOOL))
        (layer,) = maker["result"]["made_layers"]
        for name in (maker["job_id"], layer["digest"]):
            assert stdout_of(agent.send(proposal("user", "/tools/hello", layers={"tools": name}))) == "hello\n"
            assert "no accepted job of this tenant" in rival.send(proposal("user", "true", layers={"tools": name}))["error"]["message"]
        own = rival.send(proposal("maker", TOOL))
        assert own["result"]["made_layers"] == [layer]
        gate.work.run("policyrun", "invalidate", own["job_id"], "--home", gate.home)
        assert agent.send(proposal("user", "true", layers={"tools": layer["digest"]}))["result"]["accepted"]
        assert "is required" in agent.send(proposal("user", "true"))["error"]["message"]
        (offered,) = [each for each in agent.call("GET", "/v1/policies")["policies"] if each["name"] == "user"]
        assert offered["layers"][0]["folder"] == "/tools"


def test_a_session_makes_a_layer_and_one_that_uses_it_stops_when_it_is_withdrawn(gate):
    with agent_of(gate) as agent:

        def step(session_id, script):
            return agent.call("POST", f"/v1/sessions/{session_id}/steps", {"command": ["sh", "-ec", script]})

        maker = agent.call("POST", "/v1/sessions?wait=60", proposal("maker"))["session_id"]
        step(maker, TOOL)
        assert agent.call("POST", f"/v1/sessions/{maker}/close")["result"]["made_layers"]
        user = agent.call("POST", "/v1/sessions?wait=60", proposal("user", layers={"tools": maker}))["session_id"]
        assert step(user, "/tools/hello")["untrusted"]["stdout"] == "hello\n"
        gate.work.run("policyrun", "invalidate", maker, "--home", gate.home)
        assert "error" in step(user, "/tools/hello")
        assert not agent.call("POST", f"/v1/sessions/{user}/close")["result"]["accepted"]


def test_an_optional_layer_is_not_lost_to_a_prepared_sandbox(gate):
    gate.offer("cached", mounting("optional = true", AUTOMATIC))
    with agent_of(gate) as agent:
        layers = {"tools": agent.send(proposal("maker", TOOL))["job_id"]}
        for _ in range(2):
            assert stdout_of(agent.send(proposal("cached", "ls /tools"))) == ""
            assert stdout_of(agent.send(proposal("cached", "ls /tools", layers=layers))) == "bin\nempty\nhello\n"

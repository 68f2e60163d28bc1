"""Who may make a session do what, and in which order."""

import base64

import pytest

from support.jobs import payload_of, policy
from support.session_holder import Ended, Holder, Refused, approve_opening, opened

COUNT = {"command": ["sh", "-c", "echo x >> /tmp/count; wc -l < /tmp/count"]}


@pytest.mark.boundaries
def test_the_receipt_lists_the_chain_of_steps(host):
    with opened(host) as holder:
        answers = [holder.step(**COUNT), holder.shell("exit 3"), holder.step(read="/tmp/count")]
        account = holder.close().receipt["session"]
    assert [answer["stdout"] for answer in answers] == ["1\n", "", "x\n"]
    assert [step["digest"] for step in account["steps"]] == [answer["digest"] for answer in answers]
    assert [(step["kind"], step["end"], step.get("exit_code")) for step in account["steps"]] == [
        ("command", "exited", 0), ("command", "exited", 3), ("read", "done", None),
    ]  # fmt: skip
    assert account["steps"][0]["words"] == COUNT["command"]
    assert (account["id"], account["last_step"]) == (holder.identity, holder.previous)


def test_a_step_cannot_be_replayed_or_reordered(host):
    with opened(host) as holder:
        first = holder.signed(holder.payload(COUNT))
        opening = holder.previous
        holder.submit(first)
        wrong_places = [{"number": 3}, {"number": 1}, {"previous": opening}]
        for envelope in [first, *(holder.signed(holder.payload(COUNT, **place)) for place in wrong_places)]:
            with pytest.raises(Refused, match="step"):
                holder.submit(envelope)
        assert holder.step(**COUNT)["stdout"] == "2\n"
        assert len(holder.close().receipt["session"]["steps"]) == 2


def test_a_step_cannot_be_moved_to_another_session(host):
    with opened(host) as one, opened(host, name="other") as other:
        for payload in (one.payload(COUNT), one.payload(COUNT, previous=other.previous)):
            with pytest.raises(Refused, match="another session"):
                other.submit(one.signed(payload))
        assert one.step(**COUNT)["stdout"] == other.step(**COUNT)["stdout"] == "1\n"


def test_a_step_needs_its_signers(host):
    host.add_key("stranger")
    host.add_key("operator", "operator")
    with opened(host, "require 1 operator") as holder:
        payload = holder.payload(COUNT)
        right = holder.signed(payload, "operator")
        altered = {**right, "payload": base64.b64encode(payload.replace(b"echo x", b"echo y")).decode()}
        unsigned = {**right, "signatures": []}
        for envelope in (holder.signed(payload), holder.signed(payload, "stranger"), altered, unsigned):
            with pytest.raises(Refused, match="sign"):
                holder.submit(envelope)
        assert holder.submit(right)["stdout"] == "1\n"


def test_a_revoked_signer_of_steps_is_refused(host):
    host.add_key("operator", "operator")
    with opened(host, "require 1 operator") as holder:
        holder.submit(holder.signed(holder.payload(COUNT), "operator"))
        host.work.run("policyrun", "trust", "revoke", host.key_id("operator"))
        with pytest.raises(Refused, match="revoked"):
            holder.submit(holder.signed(holder.payload(COUNT), "operator"))


@pytest.mark.parametrize("revoked", ["approver", "publisher", "bundle"])
def test_a_revocation_stops_the_session_before_its_next_step(host, revoked):
    with opened(host) as holder:
        holder.step(**COUNT)
        bundle = payload_of(host.work.path / "job.request")["bundle_digest"]
        host.work.run("policyrun", "trust", "revoke", *(["--bundle", bundle] if revoked == "bundle" else [host.key_id(revoked)]))
        with pytest.raises(Ended):
            holder.step(**COUNT)
        receipt = holder.finish(None).receipt
    assert not receipt["accepted"] and "revoked" in receipt["termination"]["detail"]
    assert len(receipt["session"]["steps"]) == 1


@pytest.mark.parametrize("call", ["export", "close"])
def test_nothing_leaves_after_a_revocation(host, call):
    with opened(host, body='output result { path = "a.json"; type = json }') as holder:
        holder.shell("echo 1 > /out/a.json")
        host.work.run("policyrun", "trust", "revoke", host.key_id("approver"))
        if call == "export":
            with pytest.raises(Ended):
                holder.export("early")
        outcome = holder.finish(124) if call == "export" else holder.close(124)
    assert outcome.exported == [] and list(host.work.path.glob("early/*")) == []


def test_a_link_in_an_input_is_no_way_round_run(host):
    host.work.write("tools/own", "#!/bin/sh\necho own\n").chmod(0o755)
    (host.work.path / "tools/linked").symlink_to("/usr/bin/id")
    body = 'input tools { executable = true; count = 1..5 }\nprocess { run "/in/tools/*" }'
    with opened(host, body=body, options=["--input", "tools=tools"]) as holder:
        assert holder.step(command=["/in/tools/own"])["stdout"] == "own\n"
        with pytest.raises(Refused, match="is a link to /usr/bin/id"):
            holder.step(command=["/in/tools/linked"])


def test_an_opening_is_used_once(host):
    with opened(host) as holder:
        holder.close()
    again = Holder(host)
    assert "already" in again.finish(125).receipt["termination"]["detail"]
    again.let_go()


def test_a_policy_without_the_block_opens_no_session(host):
    host.build(policy())
    approve_opening(host)
    holder = Holder(host)
    assert "needs a `session` block" in holder.finish(125).receipt["termination"]["detail"]
    holder.let_go()


def test_the_approval_of_one_command_opens_no_session(host):
    host.prepare_shell("true", 'session { purpose = "A test" }')
    holder = Holder(host)
    assert "session" in holder.finish(125).receipt["termination"]["detail"]
    holder.let_go()
    assert host.shell("echo once", 'session { purpose = "A test" }').stdout == "once\n"


@pytest.mark.parametrize(
    "action, cause",
    [
        ({"command": ["/usr/sbin/nologin"]}, "`run` rules"),
        ({"command": ["policyc-stepper"]}, "`run` rules"),
        ({**COUNT, "env": {"PATH": "/tmp"}}, "`step_env`"),
        ({**COUNT, "terminal": True}, "`terminal`"),
        ({"code": "1"}, "`interpreter`"),
        ({"port": 8001, "text": "a"}, "`ports`"),
        ({"write": [{"path": "/tmp/a", "text": "a" * 2000}]}, "`upload`"),
    ],
)
def test_what_the_policy_does_not_grant_is_refused(host, action, cause):
    with opened(host, 'step_env = ["MODE"]; ports = [8000]; upload = 1KiB') as holder:
        with pytest.raises(Refused, match=cause):
            holder.step(**action)
        assert holder.shell("echo $MODE", env={"MODE": "quick"})["stdout"] == "quick\n"

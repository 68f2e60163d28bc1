"""Envelopes that another DSSE tool has written or signed."""

import base64
import json

import pytest

from support.jobs import policy

HINTS = {
    "absent": {},
    "empty": {"keyid": ""},
    "null": {"keyid": None},
    "another tool's": {"keyid": "SHA256:\x1b[2J", "cert": "kept"},
}


def edit(path, change):
    envelope = json.loads(path.read_text())
    change(envelope)
    path.write_text(json.dumps(envelope))


def rehint(path, *hints):
    """Repeats each signature once for each of the hints."""
    edit(path, lambda it: it.update(signatures=[{**hint, "sig": each["sig"]} for each in it["signatures"] for hint in hints]))


@pytest.mark.parametrize("hint", [*HINTS, "another trusted key's"])
def test_a_signature_counts_for_the_key_that_verifies_it(host, hint):
    host.prepare_shell("echo ran")
    fields = HINTS.get(hint, {"keyid": host.key_id("publisher")})
    for name in ("job.bundle", "job.request"):
        rehint(host.work.path / name, fields)
    assert host.run().receipt["approvers"] == [{"key_id": host.key_id("approver"), "role": "approver"}]
    receipt = host.work.path / "receipt-1.json"
    rehint(receipt, fields)
    host.work.run("policyrun", "verify", receipt, "--key", "home/host.pub")
    host.work.run("policyrun", "verify", receipt, "--key", "approver.pub", status=1)


def test_hints_give_no_second_vote_no_role_and_no_way_around_a_revocation(host):
    host.add_key("second", "approver")
    host.add_key("stranger")
    host.build(policy("approval { require 2 approver }"))
    host.request("sh", "-c", "true", approvers=["approver", "publisher", "stranger"])
    request = host.work.path / "job.request"
    rehint(request, *HINTS.values(), {"keyid": host.key_id("second")})
    said = host.refusal()
    assert "and has 1" in said and "trusted only as publisher" in said and "\x1b" not in said

    host.approve("second")
    rehint(request, {})
    host.work.run("policyrun", "trust", "revoke", host.key_id("second"))
    said = host.refusal()
    assert "and has 1" in said and f"key {host.key_id('second')[:16]} is revoked" in said


def test_openssl_signs_a_request(host):
    host.build(policy("approval { require 2 approver }"))
    host.add_key("second", "approver")
    host.request("sh", "-c", "echo ran", approvers=[])
    request = host.work.path / "job.request"
    envelope = json.loads(request.read_text())
    kind, payload = envelope["payloadType"].encode(), base64.b64decode(envelope["payload"])
    host.work.write("message", b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload))
    host.work.run("openssl", "pkeyutl", "-sign", "-rawin", "-inkey", "second.key", "-in", "message", "-out", "signature")
    url_safe = lambda data: base64.urlsafe_b64encode(data).decode().rstrip("=")
    signatures = [
        {"sig": url_safe(b"of another algorithm"), "extension": {"kind": "ecdsa"}},
        {"keyid": host.key_id("approver"), "sig": url_safe(bytes(64))},
        {"sig": url_safe((host.work.path / "signature").read_bytes())},
    ]
    edit(request, lambda it: it.update(payload=url_safe(payload), signatures=signatures, note=[1]))

    host.approve("approver")
    host.approve("second")
    rewritten = json.loads(request.read_text())
    assert rewritten["note"] == [1] and rewritten["signatures"][0]["extension"] == {"kind": "ecdsa"}
    assert len(rewritten["signatures"]) == 3
    edit(request, lambda it: it.update(signatures=[*signatures, it["signatures"][1]]))
    assert host.run().stdout == "ran\n"


def test_the_search_for_keys_is_bounded(host):
    host.prepare_shell("echo ran")
    junk = [{"sig": base64.b64encode(bytes([number]) * 64).decode()} for number in range(63)]
    large = base64.b64encode(bytes(8 << 20)).decode()
    edit(host.work.path / "job.request", lambda it: it.update(payload=large, signatures=junk))
    assert "too many keys to try" in host.refusal()

"""A ceiling bounds a policy, and with `sign` and `bundle_roles` it binds every publisher."""

import json

import pytest

from support.jobs import policy

CEILING = policy('limits { memory = 256MiB }\nassert never read "/usr/share/secret"\n'
                 'filesystem { hide "/usr/share/secret" optional }')  # fmt: skip
HIDDEN = 'filesystem { hide "/usr/share/secret" optional }\n'
NARROW = policy(HIDDEN + "limits { memory = 128MiB }")
WIDE = policy(HIDDEN + "limits { memory = 1GiB }")


def within(work, text, ceiling, status):
    work.write("job.policy", text)
    work.write("ceiling.policy", ceiling)
    return work.run("policyc", "check", "job.policy", "--within", "ceiling.policy", status=status).stderr


def test_a_ceiling_needs_nothing_to_run(work):
    job = policy('process { run "/usr/bin/true" }', use="base.system")
    assert within(work, job, policy(use="base.system"), 0) == ""


def test_no_reason_lifts_a_ceiling(work):
    errors = within(work, policy('syscalls { allow ptrace because "we must" }'), policy(), 1)
    assert "job.policy:7" in errors and "error[beyond-ceiling]: ptrace" in errors


@pytest.mark.parametrize(
    "assertion, body",
    [
        ("limits.time <= 1min", "limits { time = 2min }"),
        ("always syscall getpid", "syscalls { deny getpid }"),
        ("never syscall sync if arg0 == 77", "syscalls { allow sync }"),
        ('never read "/srv/keys/**"', 'filesystem { read host "/srv" as "/data" }'),
    ],
)
def test_the_ceilings_assertions_must_hold(work, assertion, body):
    ceiling = policy(f"syscalls {{ deny sync }}\nassert {assertion}")
    assert within(work, policy("syscalls { deny sync }"), ceiling, 0) == ""
    errors = within(work, policy(body), ceiling, 1)
    assert "error[ceiling-assertion-false]: the ceiling's assertion at ceiling.policy:8" in errors


@pytest.fixture
def guarded(host):
    host.add_key("security", "security")
    host.work.write("home/host.json", '{"bundle_roles": ["publisher", "security"]}')
    host.work.write("ceiling.policy", CEILING)
    return host


def sign(host, source="job.policy", status=0, key="security.key", ceiling="ceiling.policy"):
    bundle = host.work.path / "job.bundle"
    before = bundle.read_bytes()
    words = ["job.bundle", "--source", source, "--key", key, *(["--within", ceiling] if ceiling else [])]
    errors = host.work.run("policyc", "sign", *words, status=status).stderr
    assert status == 0 or bundle.read_bytes() == before
    return errors


def refusal(host):
    host.request("sh", "-c", "echo ran")
    return host.refusal()


def test_a_bundle_within_the_ceiling_runs_once_it_is_signed(guarded):
    guarded.build(NARROW)
    assert "security" in refusal(guarded)
    # A reviewer's checkout lies elsewhere.
    guarded.work.write("checkout/job.policy", NARROW)
    sign(guarded, "checkout/job.policy")
    sign(guarded)
    guarded.request("sh", "-c", "echo ran")
    outcome = guarded.run()
    assert outcome.stdout == "ran\n"
    assert sorted(signer["role"] for signer in outcome.receipt["bundle_signers"]) == ["publisher", "security"]


def test_a_wider_bundle_is_not_signed(guarded):
    guarded.build(WIDE)
    assert "error[beyond-ceiling]: memory" in sign(guarded, status=1)
    assert "security" in refusal(guarded)


def test_a_narrow_source_does_not_vouch_for_a_wider_bundle(guarded):
    guarded.build(WIDE)
    guarded.work.write("job.policy", NARROW)
    assert "job.policy builds to sha256:" in sign(guarded, status=1)
    assert "security" in refusal(guarded)


def test_the_publishers_own_signatures_are_not_enough(guarded):
    guarded.build(WIDE)
    guarded.add_key("second", "publisher")
    for key in ("publisher.key", "second.key"):
        sign(guarded, key=key, ceiling=None)
    assert "security" in refusal(guarded)


def test_the_security_signature_cannot_be_moved_to_a_wider_bundle(guarded):
    bundle = guarded.work.path / "job.bundle"
    guarded.build(NARROW)
    sign(guarded)
    stolen = json.loads(bundle.read_text())["signatures"][-1]
    assert stolen["keyid"].startswith(guarded.key_id("security"))
    guarded.build(WIDE)
    envelope = json.loads(bundle.read_text())
    envelope["signatures"].append(stolen)
    bundle.write_text(json.dumps(envelope))
    assert "signature" in refusal(guarded)


def test_policyc_run_is_no_way_around(guarded):
    guarded.work.write("job.policy", WIDE)
    result = guarded.work.run("policyc", "run", "job.policy", "--", "sh", "-c", "echo ran", status=125)
    assert "bundle_roles" in result.stderr and result.stdout == ""


def test_nothing_is_signed_without_a_usable_ceiling_and_source(guarded):
    guarded.build(NARROW)
    guarded.work.write("library.policy", "const only = 1\n")
    assert "no policy" in sign(guarded, ceiling="library.policy", status=2)
    assert "missing.policy" in sign(guarded, ceiling="missing.policy", status=2)
    assert "no `policy` block" in sign(guarded, "library.policy", status=1)

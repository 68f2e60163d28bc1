"""`audit` holds the log against the rest of the home, and writes nothing."""

import shutil

import pytest

from support.gateway import Gate
from support.gateway_agent import agent_of
from support.harness import PROJECT
from support.hostile import after_mounting
from support.jobs import policy

both_identities = pytest.mark.identities("root", "user")


def findings(work, *options):
    return work.run("policyrun", "audit", *options, status=1).stdout


def saved_evidence(home):
    """A function that puts the log and its head back as they are now."""
    saved = {path: path.read_bytes() for path in (home / "evidence/log.jsonl", home / "evidence/head")}
    return lambda: [path.write_bytes(content) for path, content in saved.items()]


@both_identities
def test_a_read_only_home(host):
    work = host.work
    job = host.shell("true").receipt["job_id"]
    read_only = after_mounting(work, "mount --bind home home; mount -o remount,bind,ro home")
    assert "the log is whole: 4 records" in work.run(*read_only, "policyrun", "audit", "--receipt", "receipt-1.json").stdout
    for words in (["verify", "receipt-1.json"], ["show", job], ["jobs"], ["trust", "list"]):
        assert work.run(*read_only, "policyrun", *words).stdout
    work.run("chmod", "-R", "a-w", "home")
    work.run("policyrun", "audit")
    work.run("chmod", "-R", "u+w", "home")
    shutil.rmtree(work.home / "evidence")
    assert "the log is missing" in work.run(*read_only, "policyrun", "audit", status=1).stdout


def test_a_mistyped_home_is_not_made(work):
    assert "there is no home" in work.run("policyrun", "audit", status=2).stderr
    assert not work.home.exists()


@both_identities
def test_a_missing_log_stays_a_finding_until_the_loss_is_accepted(work):
    work.write("job.policy", policy())
    run = ["policyc", "run", "job.policy", "--", "sh", "-c", "true"]
    work.run(*run)
    (marker,) = (work.home / "used").iterdir()
    shutil.rmtree(work.home / "evidence")
    assert findings(work) == f"the log is missing or empty, but the home has used/{marker.name}\n"
    work.run(*run)
    assert findings(work) == f"the log has lost the record of used/{marker.name}\n"
    assert "has lost" in work.run("policyrun", "prune", status=1).stderr

    work.run("policyrun", "prune", "--accept-loss")
    work.run("policyrun", "audit")
    roll_back = saved_evidence(work.home)
    work.run(*run)
    roll_back()
    assert findings(work).count("has lost") == 1


def test_each_thing_in_the_home_shows_a_rollback(host):
    work = host.work
    first = host.shell("true").receipt["job_id"]
    roll_back = saved_evidence(work.home)
    held = host.shell("touch /out/stray", status=123).receipt["job_id"]
    host.prepare_shell("echo 1 > /out/a.json", 'output r { path = "a.json"; type = json }')
    work.run("policyrun", "run", "job.bundle", "job.request")
    (exported,) = [path.name for path in (work.home / "outputs").iterdir()]
    work.run("policyrun", "invalidate", first)
    host.add_key("late", "approver")
    work.run("policyrun", "trust", "revoke", host.key_id("approver"))
    work.run("policyrun", "trust", "revoke", "--bundle", "sha256:" + "0" * 64)
    work.run("policyrun", "audit")

    roll_back()
    lost = [line.removeprefix("the log has lost the record of ") for line in findings(work).splitlines()]
    places = {f"used/{held}", f"used/{exported}", f"quarantine/{held}", f"outputs/{exported}", f"invalidated/{first}"}
    assert {it for it in lost if "trust.json" not in it} == places
    assert [it.split()[1] for it in lost if "trust.json" in it] == ["(add", "(revoke", "(revoke_bundle"]


def test_a_prune_excuses_nothing_that_came_after_it(host):
    work = host.work
    work.run("policyrun", "invalidate", host.shell("true").receipt["job_id"])
    work.run("policyrun", "trust", "revoke", "--bundle", "sha256:" + "1" * 64)
    for _ in range(2):
        work.run("policyrun", "prune", "--older-than", "0s")
    roll_back = saved_evidence(work.home)
    host.add_key("late", "approver")
    work.run("policyrun", "trust", "revoke", "--bundle", "sha256:" + "0" * 64)
    work.run("policyrun", "audit")
    roll_back()
    assert [line.removeprefix("the log has lost the record of ") for line in findings(work).splitlines()] == [
        f"trust.json (add {host.key_id('late')})",
        f"trust.json (revoke_bundle sha256:{'0' * 64})",
    ]

    job = host.shell("true").receipt["job_id"]
    work.run("policyrun", "prune", "--accept-loss")
    roll_back = saved_evidence(work.home)
    work.run("policyrun", "invalidate", job)
    roll_back()
    assert findings(work) == f"the log has lost the record of invalidated/{job}\n"


@pytest.mark.parametrize("change", ["add", "revoke", "revoke_bundle"])
def test_a_trust_store_from_another_home_is_no_loss(host, change):
    work = host.work
    (work.path / "new").mkdir(mode=0o700)
    shutil.copy(work.home / "trust.json", work.path / "new")
    in_new = ["--home", "new"]
    work.run("policyc", "keygen", "late")
    work.run("policyrun", "trust", "revoke", "00000000", *in_new, status=2)
    work.run("policyrun", "trust", "add", "late.pub", "--role", "no role", *in_new, status=2)
    assert not (work.path / "new/trust.lock").exists()
    words = {
        "add": ["add", "late.pub", "--role", "approver"],
        "revoke": ["revoke", host.key_id("approver")],
        "revoke_bundle": ["revoke", "--bundle", "sha256:" + "0" * 64],
    }
    work.run("policyrun", "trust", *words[change], *in_new)
    work.run("policyrun", "audit", *in_new)
    work.run("policyrun", "prune", "--older-than", "0s", *in_new)
    work.run("policyrun", "audit", *in_new)


def test_a_gateways_receipt_shows_a_rollback(work):
    gate = Gate(work)
    roll_back = saved_evidence(gate.home)
    with agent_of(gate) as agent:
        job = agent.run("")
    work.run("policyrun", "audit", "--home", gate.home)
    roll_back()
    assert f"gateway/jobs/{job['job_id']}/receipt.json" in findings(work, "--home", gate.home)


def test_what_pruning_leaves_is_no_finding_even_in_a_copy(host):
    work = host.work
    job = host.shell("touch /out/stray", status=123).receipt["job_id"]
    work.run("policyrun", "invalidate", job)
    work.run("policyrun", "prune", "--older-than", "0s")
    work.write(f"home/invalidated/{job}/tidied", "")
    work.run("policyrun", "audit")
    work.run("cp", "-R", "home", "copy")
    work.run("policyrun", "audit", "--home", "copy")


@pytest.mark.parametrize("sample", ["1", "1-gateway"])
def test_the_homes_of_an_earlier_release_are_whole(work, sample):
    shutil.copytree(PROJECT / "golden/formats" / sample / "home", work.home, symlinks=True)
    work.home.chmod(0o700)
    assert "the log is whole" in work.run("policyrun", "audit").stdout


@pytest.mark.identities("root")
def test_a_backup_that_belongs_to_another_user(host):
    work = host.work
    work.run("cp", "-a", "home", "backup")
    work.run("chown", "-R", "1234", "backup")
    assert "the log is whole" in work.run("policyrun", "audit", "--home", "backup").stdout
    assert "another user" in work.run("policyrun", "prune", "--home", "backup", status=2).stderr


@pytest.mark.identities("user")
def test_a_folder_that_cannot_be_listed_is_a_finding_beside_those_of_the_log(host):
    host.shell("true")
    home = host.work.home
    (home / "evidence/log.jsonl").write_text((home / "evidence/log.jsonl").read_text().replace("started", "stopped", 1))
    (home / "used").chmod(0)
    try:
        found = findings(host.work).splitlines()
    finally:
        (home / "used").chmod(0o700)
    assert any("cannot be compared with the rest of the home" in line and "used" in line for line in found)
    assert any("record" in line and "cannot be compared" not in line for line in found)

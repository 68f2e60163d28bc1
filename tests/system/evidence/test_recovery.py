"""The kill switch, crashes, and an evidence log that is not there."""

import fcntl
import json
import os
import random
import re
import signal
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.jobs import cgroup_members, cgroups_of, payload_of, policy, processes_with, wait_until

pytestmark = pytest.mark.identities("root", "user")

OUTPUT = 'output result { path = "a.json"; type = json; when = always }\nlimits { time = 10min; grace = 30s }'
WAITS = "echo 1 > /out/a.json; echo clue > /tmp/clue; chmod 0 /tmp/clue; ln -s /etc /tmp/link; echo started; sleep 600"


def started(host, name="job"):
    host.request("sh", "-c", WAITS, name=name)
    process = host.start(name=name)
    assert process.stdout.readline() == "started\n"
    return process


def listed(host):
    return json.loads(host.work.run("policyrun", "jobs", "--json").stdout)


def records(host):
    return [json.loads(line) for line in (host.work.home / "evidence/log.jsonl").read_text().splitlines()]


def receipts(host):
    return [record["data"]["statement"]["predicate"] for record in records(host) if record["event"] == "receipt"]


def assert_nothing_is_left(host, marker):
    attempts = {f"policyrun-{receipt['attempt']}" for receipt in receipts(host)}
    assert [name for name in cgroups_of("policyrun-") if Path(name).name[:26] in attempts] == []
    assert processes_with(marker) == []
    assert str(host.work.path) not in Path("/proc/self/mountinfo").read_text()
    assert os.listdir(host.work.home / "running") == []
    assert list(host.work.path.rglob(".policy*")) == []
    host.work.run("policyrun", "audit")


@pytest.mark.boundaries
def test_stop_ends_one_job_and_then_all(host):
    host.build(policy(OUTPUT))
    first, second = started(host, "first"), started(host, "second")
    assert [job["state"] for job in listed(host)] == ["running", "running"]

    job = payload_of(host.work.path / "first.request")["job_id"]
    assert f"stopped job {job}" in host.work.run("policyrun", "stop", job[:8]).stdout
    assert [job["state"] for job in listed(host)] == ["failed", "running"]
    outcome = host.finish(first, 124)
    assert (outcome.reason, outcome.receipt["termination"]["signal"]) == ("stopped", 15)
    assert (outcome.exported, outcome.receipt["quarantine"]) == (["a.json"], None)
    host.work.run("policyrun", "stop", job, status=1)

    host.work.run("policyrun", "stop", "--all", "--preserve")
    place = Path(host.finish(second, 124).receipt["quarantine"])
    assert os.listdir(place / "files/tmp") == ["clue"]
    index = json.loads((place / "index.json").read_text())["files"]
    assert {"path": "/tmp/link", "not_copied": "it is a link to /etc"} in index


@pytest.mark.parametrize("recover", ["reconcile", "the next run"])
@pytest.mark.boundaries
def test_the_job_dies_with_the_runtime(host, recover):
    host.build(policy(OUTPUT))
    process = started(host)
    process.kill()
    process.communicate()
    attempt = listed(host)[0]["attempt"]
    assert cgroups_of(attempt)
    wait_until(lambda: not cgroup_members(attempt))
    assert [job["state"] for job in listed(host)] == ["abandoned"]
    assert "was abandoned" in host.work.run("policyrun", "audit", status=1).stdout

    if recover == "reconcile":
        assert "the runtime died" in host.work.run("policyrun", "reconcile").stdout
    assert "already used" in host.refusal()
    receipt = json.loads(host.work.run("policyrun", "show", listed(host)[0]["job_id"], "--json").stdout)
    assert (receipt["termination"]["reason"], receipt["accepted"]) == ("uncertain", False)
    assert cgroups_of(receipt["attempt"]) == [] and os.listdir(host.work.path / "out-1") == []
    host.work.run("policyrun", "audit")


def nested_pid(pid):
    return int(re.search(r"^NSpid:.*\t(\d+)$", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[1])


def test_reconcile_finds_a_job_whose_running_file_was_lost(host):
    head = (host.work.home / "evidence/head").read_text()
    host.shell("true")
    log = host.work.home / "evidence/log.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-1]))
    (host.work.home / "evidence/head").write_text(head)
    assert "has no receipt" in host.work.run("policyrun", "audit", status=1).stdout
    host.work.run("policyrun", "reconcile")
    assert [job["state"] for job in listed(host)] == ["uncertain"]
    assert "should be the receipt" in host.work.run("policyrun", "audit", "--receipt", "receipt-1.json", status=1).stdout


def test_the_kill_switch_holds_until_the_receipt_is_signed(host):
    script = "echo 1 > /out/a.json; sleep 600 & trap 'kill $!; wait; exit' USR1; echo started; wait $!"
    host.prepare_shell(script, OUTPUT + "\nexpect { exit >= 0 }")
    process = host.start()
    process.stdout.readline()
    with open(host.work.home / "evidence/head", "r+") as head:
        attempt = listed(host)[0]["attempt"]
        fcntl.lockf(head, fcntl.LOCK_EX)
        shells = {pid for pid in cgroup_members(attempt) if Path(f"/proc/{pid}/comm").read_text() == "sh\n"}
        shell = min(shells, key=nested_pid)
        os.kill(int(shell), signal.SIGUSR1)
        wait_until(lambda: list(host.work.path.glob(".policyrun-*/a.json")))
        process.terminate()
    outcome = host.finish(process, 124)
    assert (outcome.verdicts, outcome.exported) == ("fail pass pass pass", [])
    assert "no home" in host.work.run("policyrun", "stop", "--all", "--home", "typo", status=2).stderr


@pytest.mark.boundaries
def test_no_evidence_no_start(host):
    host.prepare_shell("echo ran")
    log = host.work.home / "evidence/log.jsonl"
    log.rename(host.work.path / "aside")
    assert "has lost records" in host.refusal()
    (host.work.path / "aside").rename(log)
    assert host.run().stdout == "ran\n"


@pytest.mark.boundaries
def test_losing_the_log_stops_the_job_and_exports_nothing(host):
    host.build(policy(OUTPUT))
    process = started(host)
    log = host.work.home / "evidence/log.jsonl"
    log.rename(host.work.path / "aside")
    outcome = host.finish(process, 125)
    assert (outcome.reason, outcome.exported, outcome.receipt["log_head"]) == ("stopped", [], None)
    assert "evidence log" in outcome.receipt["termination"]["detail"]

    (host.work.path / "aside").rename(log)
    host.work.run("policyrun", "reconcile")
    host.work.run("policyrun", "audit")


@pytest.mark.identities("root")
def test_a_full_disk_refuses_cleanly(host):
    host.prepare_shell("echo ran")
    # Each round leaves one more page free, so the disk fills at each step of a run in turn.
    script = """
        mkdir small; mount -t tmpfs -o size=256k,mode=700 none small; cp -a home/. small
        export POLICYC_HOME=$PWD/small
        cat /dev/zero > small/filler 2>/dev/null
        for round in $(seq 20); do
          policyrun run job.bundle job.request > printed 2>> errors; status=$?
          echo "$status $(cat printed)"
          test -s printed && break
          truncate -s -4096 small/filler
        done
        rm small/filler; policyrun reconcile > /dev/null; policyrun audit; ls small/running
    """
    *refused, ran, audit = host.work.run("unshare", "--mount", "sh", "-c", script).stdout.splitlines()
    assert refused and set(refused) == {"125 "} and ran.endswith(" ran")
    assert audit.startswith("the log is whole")
    assert "No space left on device" in (host.work.path / "errors").read_text()


@pytest.mark.identities("root")
def test_a_failed_clean_up_exports_nothing_and_is_finished_later(host):
    host.work.write("home/host.json", '{"alert": ["sh", "-c", "cat > alert.json"]}')
    host.build(policy(OUTPUT))
    process = started(host)
    obstacle = Path(cgroups_of(listed(host)[0]["attempt"])[0], "obstacle")
    obstacle.mkdir()
    try:
        process.terminate()
        process.communicate()
    finally:
        obstacle.rmdir()
    (receipt,) = receipts(host)
    assert (process.returncode, receipt["cleanup_confirmed"], receipt["exported_to"]) == (125, False, None)
    assert Path(receipt["quarantine"], "files/tmp/clue").exists()
    assert json.loads((host.work.home / "alert.json").read_text())["alerts"][0]["kind"] == "cleanup_failed"
    assert "now complete" in host.work.run("policyrun", "reconcile").stdout
    assert cgroups_of(receipt["attempt"]) == []


@pytest.mark.soak
@pytest.mark.identities("root")
def test_200_kills_at_random_moments(host):
    marker = f"marker-{host.work.path.name}"
    script = f": {marker}; echo ran; sleep 600 & echo 1 > /out/a.json"
    host.prepare_shell(script, OUTPUT.replace("grace = 30s", "grace = 0ms"))
    begun = time.monotonic()
    host.run()
    whole_run = time.monotonic() - begun

    chance = random.Random(3)
    for _ in range(200):
        host.request("sh", "-c", script)
        process = host.start()
        time.sleep(chance.random() * whole_run)
        process.kill()
        printed = process.communicate()[0]
        if chance.random() < 0.5:
            printed += host.work.run(*host.run_command(), status=None).stdout
        assert printed.count("ran") <= 1
    host.work.run("policyrun", "reconcile")

    assert_nothing_is_left(host, marker)
    starts = [record["data"]["admitted"] for record in records(host) if record["event"] == "started"]
    assert max(Counter(start["job_id"] for start in starts).values()) == 1
    assert {start["attempt"] for start in starts} <= {receipt["attempt"] for receipt in receipts(host)}
    delivered = {str(path.parent) for path in host.work.path.glob("out-*/a.json")}
    assert delivered == {receipt["exported_to"] for receipt in receipts(host)} - {None}
    print(Counter(receipt["termination"]["detail"][:40] for receipt in receipts(host)))
    assert "uncertain" in {receipt["termination"]["reason"] for receipt in receipts(host)}


@pytest.mark.soak
@pytest.mark.identities("root")
def test_2000_jobs_16_at_a_time(host):
    marker = f"marker-{host.work.path.name}"
    host.build(policy("limits { time = 10min }"))
    host.request("sh")
    first = payload_of(host.work.path / "job.request")

    def run(number):
        command = ["sh", "-c", f": {marker}; echo {number}"]
        host.sign_without_policyc({**first, "job_id": uuid.uuid4().hex, "command": command}, f"job-{number}")
        return host.work.run("policyrun", "run", "job.bundle", f"job-{number}.request").stdout

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(run, range(2000))) == [f"{number}\n" for number in range(2000)]
    assert_nothing_is_left(host, marker)
    assert Counter(record["event"] for record in records(host)) == {"trust": 2, "started": 2000, "receipt": 2000}
    assert len({job["job_id"] for job in listed(host) if job["state"] == "accepted"}) == 2000

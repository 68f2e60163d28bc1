"""Health, quotas, and what the clock may not delete."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from support.gateway import Gate, proposal, python_policy
from support.gateway_agent import Agent, agent_of, code_of, eventually, stdout_of
from support.small_disk import small_disk

LONG_AGO = "2001-01-01T00:00:00.000Z"
YEAR = 365 * 24 * 3600
# The date that one process sees is ahead by as many seconds as the file `jump` has bytes.
JUMPING_CLOCK = """
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
  struct stat jump;
  int result = syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME && stat("jump", &jump) == 0) time->tv_sec += jump.st_size;
  return result;
}
"""


@pytest.fixture
def gate(work):
    return Gate(work)


def policyrun(gate, *words, **options):
    return gate.work.run("policyrun", *words, "--home", gate.home, **options)


def revoke(gate, role_or_name):
    (line,) = [line for line in policyrun(gate, "trust", "list").stdout.splitlines() if role_or_name in line.split()]
    policyrun(gate, "trust", "revoke", line.split()[0])


def assert_unwell(gate, agent, control, cause):
    status, message = agent.server.call("GET", "/healthz").error
    assert status == 500 and cause in message and str(gate.folder) not in message
    controls = json.loads(policyrun(gate, "doctor", "--json", status=1).stdout)["controls"]
    (failed,) = [entry for entry in controls if entry["status"] == "missing"]
    assert failed["control"] == control and cause in failed["detail"] and failed["remedy"]


def assert_well(gate, agent):
    assert agent.server.call("GET", "/healthz").status == 200
    policyrun(gate, "doctor")


def test_health_and_doctor_find_a_damaged_log(gate):
    log = gate.home / "evidence/log.jsonl"
    with agent_of(gate) as agent:
        agent.run("pass")
        whole = log.read_text()
        lines = whole.splitlines(keepends=True)
        for text, cause in [
            (whole[:-10], "has lost records"),
            (whole.replace('"add"', '"ADD"', 1), "line 2 does not follow"),
            ("".join(lines[1:]), "first records are missing"),
            (whole + "junk\n", "is not a record"),
            ("", "missing or empty"),
        ]:
            log.write_text(text)
            assert_unwell(gate, agent, "evidence", cause)
        # A writer that died half way through a line has lost nothing.
        log.write_text(whole + lines[0][:50])
        policyrun(gate, "prune", "--older-than", "0s")
        assert_well(gate, agent)


@pytest.mark.unsanitized("too much work without optimisation")
def test_health_finds_an_edit_in_a_long_log(gate):
    log = gate.home / "evidence/log.jsonl"
    with agent_of(gate) as agent:
        while log.stat().st_size < 4 << 20:
            # Each control character takes six bytes in the log.
            assert agent.run("pass", command=["python3", "-V", "\x01" * 100_000])["result"]["accepted"]
        assert agent.server.call("GET", "/healthz").status == 200
        with log.open("r+b") as file:
            file.write(b"[")
        eventually(lambda: agent.server.call("GET", "/healthz").status == 500)


def test_health_and_doctor_find_a_full_disk(gate):
    with small_disk(gate.home, 2) as disk, agent_of(gate) as agent:
        disk.fill()
        assert_unwell(gate, agent, "disk", "is full")
        disk.free()
        assert_well(gate, agent)


def test_health_and_doctor_find_the_gateway_s_key_revoked(gate):
    with agent_of(gate) as agent:
        job = agent.send(body := proposal("pass"))
        revoke(gate, "gateway")
        assert_unwell(gate, agent, "keys", "is revoked")
        assert "key is revoked" in agent.run("pass")["error"]["message"] and agent.send(body) == job


def test_a_revoked_signer_is_a_fault_until_its_bundle_is_replaced(gate):
    gate.offer("other", python_policy())
    with agent_of(gate) as agent:
        revoke(gate, "publisher.pub")
        assert_unwell(gate, agent, "keys", "is revoked")
    with agent_of(gate) as agent:
        assert_unwell(gate, agent, "keys", "is revoked")
    for name in ("publisher.key", "publisher.pub"):
        (gate.work.path / name).unlink()
    gate.offer("python", python_policy(), callers=())
    gate.offer("other", python_policy(), callers=())
    with agent_of(gate) as agent:
        assert_well(gate, agent)


@pytest.mark.parametrize("fault", ["revoked", "torn", "missing"])
def test_one_bad_bundle_stops_only_its_policy(gate, fault):
    gate.offer("other", python_policy())
    bundle = gate.folder / "other.bundle"
    with agent_of(gate) as agent:
        job = agent.send(body := proposal("print(1)", "other"))
    if fault == "revoked":
        record = json.loads((gate.jobs / job["job_id"] / "job.json").read_text())
        policyrun(gate, "trust", "revoke", "--bundle", record["bundle_digest"])
    else:
        bundle.write_text("{") if fault == "torn" else bundle.unlink()
    with agent_of(gate) as agent:
        assert stdout_of(agent.run("print(2)")) == "2\n" and agent.send(body) == job
        listed, refused = agent.call("GET", "/v1/policies"), agent.run("pass", "other")
        (unavailable,) = listed["unavailable"]
        assert ([policy["name"] for policy in listed["policies"]], unavailable["name"]) == (["coding", "python"], "other")
        assert code_of(refused) == "forbidden" and unavailable["reason"] in refused["error"]["message"]
        (warning,) = agent.call("GET", "/healthz")["warnings"]
        assert unavailable["reason"] in warning and "other.bundle" not in warning
        assert "policy `other` is not on offer" in agent.printed()


def test_a_gateway_with_nothing_to_offer_does_not_start(gate):
    for bundle in gate.config["policies"].values():
        (gate.folder / bundle).write_text("{")
    assert "policy `coding`" in gate.run("serve", "--socket", "gateway.sock", status=2).stderr


def test_a_tenant_at_its_quota_is_refused_and_loses_nothing(gate):
    gate.configure(keep_bytes=100_000, concurrency=1)
    token = gate.caller("other")
    with agent_of(gate) as agent:
        other = Agent(agent.server, token)
        theirs = other.run("print('theirs')")
        large = agent.run("import time; time.sleep(0.5); open('/out/a.txt', 'w').write('a' * 100_000)", wait=0)
        # It is refused at once or at its turn, whichever finds the quota reached.
        assert "keep_bytes" in str(agent.run("pass"))
        large = agent.get(large)
    with agent_of(gate) as agent:
        other = Agent(agent.server, token)
        refused = agent.send(body := proposal("print('later')"))
        assert code_of(refused) == "busy" and "raise `keep_bytes`" in refused["error"]["message"]
        assert other.run("pass")["result"]["accepted"]
        assert (agent.get(large), other.get(theirs)) == (large, theirs)
        shutil.rmtree(gate.jobs / large["job_id"])
        assert stdout_of(agent.send(body)) == "later\n"


def test_a_log_at_its_quota_takes_no_new_job(host):
    log = host.work.home / "evidence/log.jsonl"
    host.work.write("home/host.json", json.dumps({"evidence_bytes": log.stat().st_size + 1500}))
    host.shell("true")
    whole = log.read_bytes()
    host.prepare_shell("echo ran")
    assert "`policyrun prune" in host.refusal() and log.read_bytes() == whole
    host.work.run("policyrun", "prune", "--older-than", "0s")
    assert host.run().stdout == "ran\n"


def test_a_gateway_refuses_proposals_while_the_log_is_at_its_quota(gate):
    with agent_of(gate) as agent:
        settings = gate.work.write("gate/home/host.json", '{"evidence_bytes": 100}')
        assert_unwell(gate, agent, "evidence", "reached its quota")
        assert "evidence_bytes" in agent.send(body := proposal("print(1)"))["error"]["message"]
        settings.unlink()
        assert stdout_of(agent.send(body)) == "1\n"


def test_a_proposal_that_meets_a_cut_log_can_be_repeated(gate):
    log = gate.home / "evidence/log.jsonl"
    with agent_of(gate) as agent:
        whole = log.read_text()
        log.write_text("".join(whole.splitlines(keepends=True)[:-1]))
        refused = agent.send(body := proposal("print(1)"))
        assert code_of(refused) == "failed" and "has lost records" in refused["error"]["message"]
        log.write_text(whole)
        assert stdout_of(agent.send(body)) == "1\n"
        log.parent.rename(gate.work.path / "aside")
        assert stdout_of(agent.run("print(2)")) == "2\n"


def test_a_run_that_a_cut_log_refuses_leaves_nothing_to_reconcile(host):
    log = host.work.home / "evidence/log.jsonl"
    host.prepare_shell("echo ran")
    whole = log.read_text()
    log.write_text(whole[:-10])
    assert "has lost records" in host.refusal() and os.listdir(host.work.home / "running") == []
    log.write_text(whole)
    assert host.run().stdout == "ran\n" and "runtime died" not in log.read_text()


def test_a_job_whose_id_was_used_before_is_kept_by_its_own_age(gate):
    gate.offer("held", python_policy("require 1 reviewer"))
    gate.configure(keep_jobs=3)
    with agent_of(gate) as agent:
        removed = agent.cancel(agent.send(body := proposal("pass", "held"), wait=0))
        shutil.rmtree(gate.jobs / removed["job_id"])
        jobs = [agent.cancel(agent.send(each, wait=0)) for each in (proposal("pass", "held"), body, proposal("pass", "held"))]
        assert [agent.get(job) for job in jobs] == jobs
        agent.cancel(agent.hold("pass"))
        assert code_of(agent.get(jobs[0])) == "not_found" and [agent.get(job) for job in jobs[1:]] == jobs[1:]


@pytest.mark.unsanitized("it replaces a function that sanitizers intercept")
def test_a_clock_jump_deletes_no_result(gate):
    gate.offer("held", python_policy("require 1 reviewer"))
    gate.work.run("cc", "-shared", "-fPIC", "-o", "clock.so", gate.work.write("clock.c", JUMPING_CLOCK))
    gate.work.environment["LD_PRELOAD"] = str(gate.work.path / "clock.so")
    with agent_of(gate) as agent:
        job = agent.run("print(1)")
        os.truncate(gate.work.write("jump", ""), 2 * YEAR)
        # Whenever a job ends, the gateway looks for old ones.
        later = agent.cancel(agent.hold("pass"))
        assert int(later["created"][:4]) > int(job["created"][:4]) and agent.get(job) == job
    with agent_of(gate) as agent:
        agent.cancel(agent.hold("pass"))
        assert agent.get(job) == job


def test_a_clock_jump_across_a_restart_deletes_no_result(gate):
    gate.configure(keep_jobs=3)
    with agent_of(gate) as agent:
        jobs = [agent.run(f"print({number})") for number in range(3)]
    # As if the clock had been set back before each job, and then far ahead.
    for job, year in zip(jobs, ("2003", "2002", "2001")):
        for record in (gate.jobs / job["job_id"]).glob("job.*"):
            fields = {**json.loads(record.read_text()), "ended": LONG_AGO.replace("2001", year)}
            del fields["checksum"]
            record.write_text(json.dumps(fields))
    with agent_of(gate) as agent:
        jobs.append(agent.run("pass"))
        assert code_of(agent.get(jobs[0])) == "not_found" and [agent.get(job) for job in jobs[1:]] == jobs[1:]


def test_results_still_age_after_the_clock_s_file_is_lost(gate):
    clock = gate.work.write("gate/home/gateway/clock", json.dumps({"seconds": YEAR, "uptime_seconds": 0}))
    with agent_of(gate) as agent:
        job = agent.run("pass")
    clock.write_text("{")
    gate.configure(keep_for="1s")
    with agent_of(gate) as agent:
        eventually(lambda: "error" in agent.get(job))


def test_results_age_while_the_gateway_is_down(gate):
    with agent_of(gate) as agent:
        job = agent.run("pass")
    gate.configure(keep_for="1s")
    time.sleep(2.1)
    with agent_of(gate) as agent:
        agent.run("pass")
        assert code_of(agent.get(job)) == "not_found"


def test_prune_does_not_count_a_clock_jump_as_age(host):
    host.shell("touch /out/stray", status=123)
    note = host.work.home / "evidence/clock"
    note.write_text(f"{note.read_text().split()[0]} {LONG_AGO}\n")
    pruned = host.work.run("policyrun", "prune", "--older-than", "0s")
    assert "dropped 0 records, 0 expired approvals and the quarantine of 0 jobs" in pruned.stdout and str(note) in pruned.stderr
    note.unlink()
    assert "dropped 4 records" in host.work.run("policyrun", "prune", "--older-than", "0s").stdout


def test_the_quarantine_goes_by_arrival_and_not_by_the_clock(host):
    first, second = (Path(host.shell("touch /out/stray", status=123).receipt["quarantine"]) for _ in range(2))
    os.utime(second, (0, 0))
    assert "quarantine of 0 jobs" in host.work.run("policyrun", "prune").stdout
    (first / "size").write_text(str(700 << 20))
    (second / "size").write_text(str(700 << 20))
    host.shell("touch /out/stray", status=123)
    assert (first.exists(), second.exists()) == (False, True)

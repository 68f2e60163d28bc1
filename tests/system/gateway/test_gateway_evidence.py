"""An ended job's answer is the evidence log's, whatever is killed, torn or full."""

import ctypes
import fcntl
import json
import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.gateway import AUTOMATIC, Gate, python_policy
from support.gateway_agent import agent_of, children_of, code_of, eventually, runtime_of, start_sleeper, stdout_of
from support.gateway_chaos import run_chaos
from support.gateway_http import proposal
from support.jobs import policy
from support.small_disk import call, libc, small_disk

POLICY = f'approval {{ {AUTOMATIC} }}\noutput result {{ path = "a.txt"; type = text; count = 0..1 }}\nlimits {{ time = 5min; grace = 1s }}'
WRITES = "echo said; echo made > /out/a.txt"


@pytest.fixture
def gate(work):
    made = Gate(work)
    made.offer("shell", policy(POLICY))
    return made


def folder_of(gate, job):
    return gate.jobs / job["job_id"]


def output_of(job):
    (output,) = job["result"]["untrusted"]["outputs"]
    return output


def edit_record(folder, drop=(), **changes):
    record = {**json.loads((folder / "job.json").read_text()), **changes}
    (folder / "job.json").write_text(json.dumps({name: record[name] for name in record if name not in drop}))


def is_waiting_for_a_lock(process):
    return any(line.split()[1] == "->" and line.split()[5] == str(process) for line in Path("/proc/locks").read_text().splitlines())


@contextmanager
def locked_log(gate):
    with open(gate.home / "evidence/head", "r+") as head:
        fcntl.lockf(head, fcntl.LOCK_EX)
        yield


@contextmanager
def held_before_its_receipt(gate, agent, script=WRITES, **members):
    """A job that has ended, and its runtime, which waits for the log."""
    job = agent.send(proposal(f"{script}; sleep 200 & trap 'kill $!; wait; exit 0' USR1; echo ready >&2; wait $!", **members), wait=0)
    errors = folder_of(gate, job) / "stderr"
    eventually(lambda: errors.exists() and errors.read_text())
    runtime = runtime_of(gate)
    with locked_log(gate):
        (shell,) = [pid for init in children_of(runtime) for pid in children_of(init) if Path(f"/proc/{pid}/comm").read_text() == "sh\n"]
        yield job, runtime, lambda: (os.kill(shell, signal.SIGUSR1), eventually(lambda: is_waiting_for_a_lock(runtime)))


@pytest.mark.parametrize("has_running_file", [True, False])
def test_a_kill_between_the_record_and_the_export(gate, has_running_file):
    saved = gate.work.path / "saved"
    with agent_of(gate) as agent:
        with held_before_its_receipt(gate, agent) as (job, _, end):
            end()
            shutil.copytree(folder_of(gate, job), saved / "job")
            shutil.copytree(gate.home / "running", saved / "running")
        first = agent.get(job)
    shutil.rmtree(folder_of(gate, job))
    (saved / "job").rename(folder_of(gate, job))
    if has_running_file:
        (saved / "running").rename(gate.home / "running")
    with agent_of(gate) as agent:
        assert agent.get(job) == first and output_of(first)["text"] == "made\n"
    assert sorted(os.listdir(folder_of(gate, job))) == ["job.json", "job.spare", "out", "receipt.json", "stderr", "stdout"]
    assert os.listdir(gate.home / "running") == []


def test_a_new_gateway_waits_for_the_runtime_of_the_old_one(gate):
    with agent_of(gate, killed=True) as first, held_before_its_receipt(gate, first, "echo > /out/stray") as (job, _, end):
        end()
        first.kill()
        with agent_of(gate) as second:
            assert second.get(job, wait=1)["state"] == "running"
            # Closing any descriptor of the file releases the lock.
            (gate.home / "evidence/head").read_text()
            job = second.get(job)
    logged = json.loads(gate.work.run("policyrun", "show", job["job_id"], "--json", "--home", gate.home).stdout)
    assert job["result"]["termination"] == logged["termination"]


def test_a_new_gateway_waits_for_the_socket_of_the_old_one(gate):
    with socket.socket(socket.AF_UNIX) as old, ThreadPoolExecutor() as pool:
        old.bind(str(gate.work.path / "gateway.sock"))
        old.listen()
        old.settimeout(60)
        # It goes only once the new gateway has found it in use.
        pool.submit(lambda: (old.accept()[0].close(), old.close()))
        with agent_of(gate) as agent:
            assert agent.send(proposal("true"))["result"]["accepted"]


def test_a_torn_or_forged_file_changes_no_answer(gate):
    with agent_of(gate) as agent:
        failed, job = agent.send(proposal("exit 3")), agent.send(body := proposal(WRITES))
        for name in ("receipt.json", "job.json", "job.spare"):
            path = folder_of(gate, job) / name
            whole = path.read_bytes()
            for torn in (b"", whole[:100], bytes(len(whole)), None):
                path.unlink() if torn is None else path.write_bytes(torn)
                assert agent.get(job) == agent.send(body) == job
                assert path.read_bytes() == whole
        shutil.copy(folder_of(gate, job) / "receipt.json", folder_of(gate, failed))
        assert agent.get(failed) == failed and failed["detail"] == "it was not accepted: it exited with 3"


def test_a_changed_record_that_still_parses_is_mended_from_the_other(gate):
    with agent_of(gate) as agent:
        job = agent.send(proposal(WRITES))
        copies = [folder_of(gate, job) / name for name in ("job.json", "job.spare")]
        whole = copies[0].read_bytes()
        for path in copies:
            for before in (b'"tenant":"', b'"attempt":"', b'"correlation_id":"', b'"checksum":"sha256:', b'"check'):
                changed = bytearray(whole)
                changed[whole.index(before) + len(before)] ^= 1
                path.write_bytes(changed)
                assert agent.get(job) == job
                assert [copy.read_bytes() for copy in copies] == [whole, whole]


def test_what_is_lost_is_said_to_be(gate):
    gate.configure(largest_result_bytes=10)
    with agent_of(gate) as agent:
        changed, large, quiet, gone = (agent.send(proposal(script)) for script in (WRITES, "seq 99 > /out/a.txt", WRITES, WRITES))
        assert "detail" not in changed and "does not fit" in output_of(large)["omitted"]
        (folder_of(gate, changed) / "out/a.txt").write_text("MADE\n")
        (folder_of(gate, large) / "out/a.txt").unlink()
        for job in (agent.get(changed), agent.get(large)):
            assert job["detail"] == "the host has lost 1 output" and "lost" in output_of(job)["omitted"] and "text" not in output_of(job)
        (folder_of(gate, quiet) / "stdout").write_text("")
        assert "lost some of its stdout" in agent.get(quiet)["detail"]

        gate.work.run("policyrun", "prune", "--older-than", "0s", "--home", gate.home)
        assert agent.get(gone) == gone
        (folder_of(gate, gone) / "receipt.json").unlink()
        assert "no longer in the evidence log" in agent.get(gone)["detail"]


def test_an_earlier_version_s_uncertain_answer_is_corrected(gate):
    with agent_of(gate) as agent:
        job = agent.send(proposal(WRITES))
    folder = folder_of(gate, job)
    edit_record(folder, ("checksum", "attempt", "number", "kept_bytes", "ended_by_age_clock_ms"), state="uncertain", detail="it was interrupted")
    for name in ("job.spare", "receipt.json"):
        (folder / name).unlink()
    with agent_of(gate) as agent:
        assert agent.get(job) == job


def test_an_invalidated_job_is_not_accepted(gate):
    with agent_of(gate) as agent:
        older, job, newer = (agent.send(proposal(WRITES)) for _ in range(3))
        gate.work.run("policyrun", "invalidate", job["job_id"], "--home", gate.home)
        withdrawn = agent.get(job)
    assert (withdrawn["result"]["accepted"], withdrawn["result"]["invalidated"]) == (False, True)
    assert "invalidated" in withdrawn["detail"] and "text" not in output_of(withdrawn)
    # The log decides, whatever happens to the files.
    (gate.home / "invalidated" / job["job_id"] / "a.txt").rename(folder_of(gate, job) / "out/a.txt")
    shutil.rmtree(gate.home / "invalidated")
    with agent_of(gate) as agent:
        latest = agent.send(proposal(WRITES))
        assert [agent.get(each) for each in (latest, newer, job, older)] == [latest, newer, withdrawn, older]
    assert "invalidated" in gate.work.run("policyrun", "verify", folder_of(gate, job) / "receipt.json", "--home", gate.home, status=1).stderr
    gate.work.run("policyrun", "prune", "--older-than", "0s", "--home", gate.home)
    with agent_of(gate) as agent:
        assert agent.get(job) == withdrawn


def prune_everything(gate):
    for command in (["prune", "--older-than", "0s"], ["audit"]):
        gate.work.run("policyrun", *command, "--home", gate.home)


def test_an_invalidation_that_nobody_asked_about_outlasts_prune(gate):
    with agent_of(gate) as agent:
        job, other = agent.send(proposal(WRITES)), agent.send(proposal(WRITES))
    gate.work.run("policyrun", "invalidate", job["job_id"], "--home", gate.home)
    # The second drops the record that the first one wrote.
    for _ in range(2):
        prune_everything(gate)
        shutil.rmtree(gate.home / "invalidated", ignore_errors=True)
    assert "invalidated" in gate.work.run("policyrun", "verify", folder_of(gate, job) / "receipt.json", "--home", gate.home, status=1).stderr
    with agent_of(gate) as agent:
        result = agent.get(job)["result"]
        assert (result["accepted"], result["invalidated"], agent.get(other)) == (False, True, other)


def test_a_new_job_does_not_inherit_the_invalidation_of_its_id(gate):
    with agent_of(gate) as agent:
        old = agent.send(body := proposal(WRITES))
        gate.work.run("policyrun", "invalidate", old["job_id"], "--home", gate.home)
        prune_everything(gate)
        assert agent.get(old)["result"]["invalidated"]
        shutil.rmtree(folder_of(gate, old))
        # As `prune` does once the approval has expired.
        (gate.home / "used" / old["job_id"]).unlink()
        assert code_of(agent.send(body)) == "conflict"
        shutil.rmtree(gate.home / "invalidated")
        new = agent.send(body)
        assert (new["job_id"], new["result"]["accepted"], output_of(new)["text"]) == (old["job_id"], True, "made\n")
        assert "invalidated" not in gate.work.run("policyrun", "show", new["job_id"], "--home", gate.home).stderr
        prune_everything(gate)
        assert agent.get(new) == new


def test_a_damaged_job_harms_no_other(gate):
    gate.offer("held", python_policy("require 1 reviewer"))
    with agent_of(gate) as agent:
        damaged, sound, waiting = agent.send(body := proposal(WRITES)), agent.send(proposal(WRITES)), agent.hold("")
    for name in ("job.json", "job.spare"):
        (folder_of(gate, damaged) / name).write_text("{")
    listed = gate.run("pending")
    assert waiting["job_id"] in listed.stdout and damaged["job_id"] in listed.stderr
    with agent_of(gate) as agent:
        assert agent.get(sound) == sound
        assert "damaged" in agent.get(damaged)["error"]["message"] and code_of(agent.send(body)) == "failed"
        assert agent.call("GET", "/healthz")["warnings"] == ["a job's record is damaged"]
        assert damaged["job_id"] in agent.printed()
    assert (folder_of(gate, damaged) / "out/a.txt").exists()


def test_every_rejection_has_a_reason(gate):
    gate.offer("held", python_policy("require 1 reviewer"))
    with agent_of(gate) as agent:
        held = agent.hold("")
        gate.run("reject", held["job_id"], "--reason", " ")
        assert agent.get(held)["detail"] == "a person rejected it"
        with locked_log(gate):
            job = agent.send(proposal("true"), wait=0)
            (runtime,) = eventually(lambda: list(filter(is_waiting_for_a_lock, children_of(agent.server.process))))
            os.kill(runtime, signal.SIGKILL)
        job = agent.get(job)
        assert (job["state"], job["detail"]) == ("rejected", "the host did not start it: policyrun was killed by SIGKILL")
        assert "failed inspection" in agent.send(proposal("echo > /out/stray"))["detail"]
        held = agent.hold("")
        gate.key("reviewer", "reviewer")
        (gate.home / "evidence/head").unlink()
        gate.approve(held["job_id"], "reviewer")
        assert "has lost records" in agent.get(held)["detail"]


def test_a_runtime_that_will_not_stop_is_killed(gate):
    with agent_of(gate) as agent:
        with held_before_its_receipt(gate, agent) as (job, runtime, end):
            end()
            agent.server.process.terminate()
            eventually(lambda: runtime not in children_of(agent.server.process))
        agent.server.process.wait(60)
    assert os.listdir(gate.home / "running") == []
    with agent_of(gate) as agent:
        job = agent.get(job)
    assert job["state"] == job["result"]["termination"]["reason"] == "uncertain" and "SIGKILL" in job["detail"]


def test_a_full_disk_changes_no_answer(gate):
    gate.configure(concurrency=1)
    with small_disk(gate.home, 2) as disk:
        with agent_of(gate, killed=True) as agent:
            with held_before_its_receipt(gate, agent, "true") as (job, _, end):
                cancelled = agent.send(proposal("echo ran"), wait=0)
                end()
                disk.fill()
                cancelled = agent.cancel(cancelled)
                disk.fill()
            job = agent.get(job)
            assert (job["state"], job["result"]["accepted"], cancelled["state"]) == ("finished", True, "cancelled")
            agent.kill()
        disk.fill()
        with agent_of(gate) as agent:
            assert [agent.get(job), agent.get(cancelled)] == [job, cancelled]
            assert "is full" in agent.send(body := proposal("echo later"))["error"]["message"]
            disk.free()
            assert stdout_of(agent.send(body)) == "later\n"


def test_a_long_receipt_finds_room_on_a_full_disk(gate):
    gate.offer("many", policy(POLICY.replace("a.txt", "*").replace("0..1", "200")))
    script = "for name in $(seq -f %0200g 200); do : > /out/$name; done"
    with small_disk(gate.home, 4) as disk, agent_of(gate) as agent:
        with held_before_its_receipt(gate, agent, script, policy="many") as (job, _, end):
            end()
            # A writer died half way through a line, which the next one must cut off.
            with (gate.home / "evidence/log.jsonl").open("a") as log:
                log.write('{"data":')
            disk.fill()
        job = agent.get(job)
        status = (gate.home / "evidence/log.jsonl").stat()
        assert status.st_size > 50_000 and status.st_blocks * 512 > status.st_size + 50_000, "the rest of the room is still set aside"
    assert (job["state"], len(job["result"]["untrusted"]["outputs"])) == ("finished", 200)


def test_outputs_that_meet_a_full_disk_give_that_reason(gate):
    with small_disk(gate.home, 2) as disk, agent_of(gate) as agent:
        with held_before_its_receipt(gate, agent) as (job, _, end):
            disk.fill()
            end()
        job = agent.get(job)
    assert not job["result"]["accepted"] and "No space left" in job["result"]["findings"][0]


@contextmanager
def suspended(thread):
    seize, interrupt, detach, any_child = 0x4206, 0x4207, 17, 0x40000000
    nothing = ctypes.c_void_p()
    for request in (seize, interrupt):
        call(libc.ptrace, request, thread, nothing, nothing)
    os.waitpid(thread, any_child)
    try:
        yield
    finally:
        call(libc.ptrace, detach, thread, nothing, nothing)


def test_an_answer_does_not_wait_for_the_staged_copy_s_deletion(gate):
    trash = gate.home / "gateway/trash"
    with agent_of(gate) as agent:
        threads = Path(f"/proc/{agent.server.process.pid}/task")
        (emptier,) = eventually(lambda: [path for path in threads.iterdir() if (path / "comm").read_text() == "trash\n"])
        eventually(lambda: "(trash) S" in (emptier / "stat").read_text())
        with suspended(int(emptier.name)):
            assert stdout_of(agent.run("print(1)")) == "1\n"
            assert [path.name for path in gate.home.rglob("*.py")] == [path.name for path in trash.rglob("*.py")] == ["main.py"]
        eventually(lambda: not os.listdir(trash))


def test_a_staged_copy_that_a_crash_left_is_removed(gate):
    with agent_of(gate, killed=True) as agent:
        job = agent.send(proposal("true"))
        running, _ = start_sleeper(gate, agent)
        agent.kill()
    for name in (f"jobs/{job['job_id']}/files/a", "trash/0/a", f"jobs/{'0' * 32}/files/a"):
        gate.work.write(f"gate/home/gateway/{name}", "staged")
    with agent_of(gate) as agent:
        assert agent.get(running)["state"] == "uncertain"
    assert [*gate.jobs.rglob("files"), *gate.home.glob("gateway/trash/*")] == []


@pytest.mark.soak
def test_jobs_amid_kills_a_full_disk_and_torn_files(work):
    counts = run_chaos(work, jobs=120, seed=1)
    assert all(counts[name] for name in ("accepted", "uncertain", "torn files", "fill the disk", "kill both")), counts

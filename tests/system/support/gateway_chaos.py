"""Jobs through a gateway amid kills, a disk that fills and torn files, each answer held against the evidence log.

The seed fixes the jobs and the order of the faults. Where in a job a fault lands is up to the machine.
`./dev bench --only gateway_faults` runs 3,000 jobs.
"""

import hashlib
import http.client
import json
import os
import random
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from support.gateway import AUTOMATIC, Gate
from support.gateway_agent import children_of, eventually
from support.gateway_http import Server, proposal
from support.harness import stop
from support.jobs import cgroups_of, policy, processes_with
from support.small_disk import small_disk

CLIENTS = 4
JOBS_PER_FAULT = 4
POLICY = f"""approval {{ {AUTOMATIC} }}
input data {{ size = 1KiB }}
output result {{ path = "result.json"; type = json }}
limits {{ time = 5min }}"""
STATES = {"refused": {"rejected", "cancelled"}, "uncertain": {"uncertain"}, "stopped": {"finished", "uncertain", "cancelled"}}


class Chaos:
    def __init__(self, gate, disk, seed):
        self.gate, self.disk, self.seed = gate, disk, seed
        self.chance = random.Random(seed)
        self.log = gate.home / "evidence/log.jsonl"
        self.answers = {}  # the first that showed each job as ended, by its number
        self.counts = Counter()
        self.has_failed = False
        self.errors = open(gate.work.path / "errors", "a")
        self.start()

    def start(self):
        command = self.gate.command("serve", "--socket", "gateway.sock")
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=self.errors, **self.gate.work.process_options())
        self.server = Server(self.gate.work, self.process, "unix:gateway.sock")
        eventually(lambda: self.process.poll() is not None or self.try_call("GET", "/v1/policies"))
        assert self.process.poll() is None, Path(self.errors.name).read_text()[-1000:]

    def try_call(self, *request):
        with suppress(OSError, http.client.HTTPException):
            return self.server.call(*request)

    def call(self, *request):
        """Repeats what a client is told to repeat, and what a full disk refuses."""

        def answered():
            assert not self.has_failed
            answer = self.try_call(*request)
            if answer and answer.status != 200:
                status, message = answer.error
                assert status == 503 or "is full" in message or "No space left" in message, message
                self.counts["refused proposals"] += 1
            return answer and answer.status == 200 and answer.json

        return eventually(answered)

    def proposal_of(self, number):
        script = f': {self.gate.work.path}; read n </in/data/n; echo "job $n"; echo $((n * n)) >/out/result.json; exit $((n % 10 == 9))'
        inputs = {"data": [{"name": "n", "text": f"{number}\n"}]}
        return proposal(script, policy="square", correlation_id=str(number), inputs=inputs)

    def ask_again(self, number):
        first = self.answers[number]
        assert (again := self.call("GET", f"/v1/jobs/{first['job_id']}")) == first, (first, again)
        self.counts["answers compared"] += 1

    def run_client(self, numbers):
        chance = random.Random(f"{self.seed} {numbers}")
        for number in numbers:
            job = self.call("POST", "/v1/jobs", self.proposal_of(number))
            if chance.random() < 0.05:
                job = self.call("POST", f"/v1/jobs/{job['job_id']}/cancel")
            while job["state"] in ("queued", "running"):
                job = self.call("GET", f"/v1/jobs/{job['job_id']}?wait=10")
            self.answers[number] = job
            self.ask_again(chance.choice(list(self.answers)))

    def kill_runtimes(self):
        for child in children_of(self.process):
            with suppress(ProcessLookupError):
                descriptor = os.pidfd_open(child)
                # Its number may have passed to a stranger before it was opened.
                if child in children_of(self.process):
                    with suppress(ProcessLookupError):
                        signal.pidfd_send_signal(descriptor, signal.SIGKILL)
                os.close(descriptor)

    def kill_runtimes_at_a_record(self):
        length, deadline = self.log.stat().st_size, time.monotonic() + 0.5
        while self.log.stat().st_size == length and time.monotonic() < deadline:
            os.sched_yield()
        self.kill_runtimes()

    def kill_the_gateway(self):
        self.process.kill()
        self.process.wait()
        self.start()

    def kill_both(self):
        self.process.send_signal(signal.SIGSTOP)
        self.kill_runtimes_at_a_record()
        self.kill_the_gateway()

    def stop_the_gateway(self):
        stop(self.process)
        assert self.process.returncode == 0
        self.start()

    def fill_the_disk(self):
        self.disk.fill()
        time.sleep(self.chance.random() / 10)
        self.chance.choice([self.disk.fill, self.kill_the_gateway, self.kill_both])()
        self.disk.free()

    def tear_files(self):
        """Of the jobs that were proposed last, which may be running, and of some others."""
        folders = []
        with suppress(FileNotFoundError):
            folders = sorted(self.gate.jobs.iterdir(), key=lambda folder: folder.stat().st_mtime)
        others = random.Random(self.chance.random())
        for folder in folders[-CLIENTS:] + others.sample(folders, min(len(folders), 4)):
            path = folder / others.choice(["job.json", "receipt.json"])
            with suppress(FileNotFoundError):
                others.choice([path.unlink, lambda: os.truncate(path, others.randrange(path.stat().st_size + 1))])()
                self.counts["torn files"] += 1

    def run(self, jobs):
        faults = [self.kill_runtimes, self.kill_runtimes_at_a_record, self.kill_the_gateway, self.kill_both]
        faults += [self.stop_the_gateway, self.fill_the_disk, self.tear_files]
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(self.run_client, range(first, jobs, CLIENTS)) for first in range(CLIENTS)]
            try:
                while not all(client.done() for client in clients):
                    for fault in self.chance.sample(faults, len(faults)):
                        due = len(self.answers) + JOBS_PER_FAULT
                        eventually(lambda: len(self.answers) >= due or all(client.done() for client in clients))
                        time.sleep(self.chance.random() / 50)
                        fault()
                        self.counts[fault.__name__.replace("_", " ")] += 1
            except BaseException:
                self.has_failed = True
                raise
            for client in clients:
                client.result()
        self.kill_the_gateway()
        # Any job first finishes what a full disk kept from being recorded.
        self.run_client([jobs])
        for number in self.answers:
            self.ask_again(number)
            assert self.call("POST", "/v1/jobs", self.proposal_of(number)) == self.answers[number]
        assert self.try_call("GET", "/healthz").json == {"status": "ok"}

    def check_answers(self, records):
        starts = Counter(record["data"]["admitted"]["job_id"] for record in records if record["event"] == "started")
        assert max(starts.values()) == 1
        receipts = {receipt["attempt"]: receipt for receipt in receipts_in(records)}
        for number, job in self.answers.items():
            marker = self.gate.home / "used" / job["job_id"]
            result = job.get("result", {"accepted": False})
            assert result["accepted"] or job["detail"].rpartition(":")[2].strip(), job
            self.counts["accepted" if result["accepted"] else job["state"]] += 1
            if not marker.is_symlink():
                assert job["state"] in STATES["refused"] and not result["accepted"] and job["job_id"] not in starts, job
                continue
            receipt = receipts[os.readlink(marker).split()[1]]
            assert job["state"] in STATES.get(receipt["termination"]["reason"], {"finished"}), (job, receipt)
            assert result["accepted"] == receipt["accepted"], (job, receipt)
            if "result" not in job:
                assert job["state"] == "uncertain" and "has no receipt" in job["detail"], job
                continue
            assert (result["verdicts"], result["termination"]) == (receipt["verdicts"], receipt["termination"]), (job, receipt)
            texts = [output["text"] for output in result["untrusted"]["outputs"]]
            digests = ["sha256:" + hashlib.sha256(text.encode()).hexdigest() for text in texts]
            assert digests == [output["digest"] for output in receipt["outputs"] if "digest" in output]
            assert texts == ([f"{number * number}\n"] if result["accepted"] else [])
            assert not result["accepted"] or result["untrusted"]["stdout"] == f"job {number}\n"

    def check_that_nothing_is_left(self, records):
        home = self.gate.home
        attempts = {f"policyrun-{receipt['attempt']}" for receipt in receipts_in(records)}
        assert [name for name in cgroups_of("policyrun-") if Path(name).name[:26] in attempts] == []
        eventually(lambda: not processes_with(str(self.gate.work.path)))
        assert Path("/proc/thread-self/mountinfo").read_text().count(str(self.gate.work.path)) == 1
        assert [*home.glob("running/*"), *home.glob("gateway/trash/*"), *home.rglob(".policy*")] == []
        assert {path.name for path in self.gate.jobs.iterdir()} == {job["job_id"] for job in self.answers.values()}
        kept = {"job.json", "job.spare", "receipt.json", "stdout", "stderr", "out"}
        assert {path.name for path in self.gate.jobs.glob("*/*")} <= kept
        self.gate.work.run("policyrun", "audit", "--home", home)


def receipts_in(records):
    return [record["data"]["statement"]["predicate"] for record in records if record["event"] == "receipt"]


def run_chaos(work, jobs, seed):
    """Gives how often each fault and each outcome came."""
    gate = Gate(work)
    gate.offer("square", policy(POLICY))
    gate.caller("agent", proposals_per_minute=1_000_000)
    gate.configure(concurrency=CLIENTS - 1, keep_jobs=jobs + 1)
    with small_disk(gate.home, 4 + jobs // 25) as disk:
        chaos = Chaos(gate, disk, seed)
        try:
            chaos.run(jobs)
        finally:
            stop(chaos.process)
            chaos.errors.close()
        records = [json.loads(line) for line in chaos.log.read_text().splitlines()]
        chaos.check_answers(records)
        chaos.check_that_nothing_is_left(records)
    return chaos.counts

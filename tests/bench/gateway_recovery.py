"""The gateway's restart after a crash, and its answers amid faults."""

import hashlib
import json
import os
import signal
import time

from support.gateway_agent import Agent, children_of, eventually
from support.gateway_chaos import run_chaos
from support.gateway_http import TOKENS, configure, proposal, serving
from support.gateway_load import run_load
from support.harness import Workspace
from pairs import alternate, print_pair

LOGGED_JOBS, KEPT_JOBS, RUNNING_JOBS = 100_000, 1000, 4
FAULTY_JOBS = 3000
MOST_RESTARTS = 15


def lengthen_log(home, jobs):
    """Repeats the last job under new ids. The copies are numbered and chained, but keep the first one's signatures."""
    log = home / "evidence/log.jsonl"
    lines = log.read_text().splitlines()[-2:]
    records = [json.loads(line) for line in lines]
    admitted = records[0]["data"]["admitted"]
    marker = os.readlink(home / "used" / admitted["job_id"])
    last, sequence = lines[-1], records[-1]["sequence"]
    with log.open("a") as file:
        for _ in range(jobs):
            job_id, attempt = os.urandom(16).hex(), os.urandom(8).hex()
            os.symlink(marker.replace(admitted["attempt"], attempt), home / "used" / job_id)
            for line, record in zip(lines, records):
                sequence += 1
                link = f'"previous":"sha256:{hashlib.sha256(last.encode()).hexdigest()}","sequence":{sequence},'
                last = line.replace(f'"previous":"{record["previous"]}","sequence":{record["sequence"]},', link)
                last = last.replace(admitted["job_id"], job_id).replace(admitted["attempt"], attempt)
                file.write(last + "\n")


class CrashingGateway:
    def __init__(self, work, logged_jobs):
        self.work, self.config = work, configure(work)
        self.home = self.config.parent / "home"
        with serving(work, self.config) as server:
            Agent(server).send(proposal("true"))
        lengthen_log(self.home, logged_jobs - KEPT_JOBS)
        with serving(work, self.config) as server:
            run_load(server, [TOKENS["alice"]], KEPT_JOBS, RUNNING_JOBS)

    def crash(self):
        """Kills the gateway and its runtimes while jobs run, and gives those jobs."""
        with serving(self.work, self.config, status=-signal.SIGKILL) as server:
            agent = Agent(server)
            jobs = [agent.send(proposal("echo started; sleep 20"), wait=0) for _ in range(RUNNING_JOBS)]
            logs = [self.home / "gateway/jobs" / job["job_id"] / "stdout" for job in jobs]
            eventually(lambda: all(log.exists() and log.read_text() for log in logs))
            server.process.send_signal(signal.SIGSTOP)
            os.waitpid(server.process.pid, os.WUNTRACED)
            for runtime in children_of(server.process):
                os.kill(runtime, signal.SIGKILL)
            agent.kill()
        return jobs

    def restart(self):
        """Milliseconds until it listens, and until the interrupted jobs and a new one have their results."""
        jobs = self.crash()
        start = time.perf_counter()
        with serving(self.work, self.config) as server:
            listening = time.perf_counter()
            agent = Agent(server)
            assert all(agent.get(job)["result"]["termination"]["reason"] == "uncertain" for job in jobs)
            assert agent.send(proposal("true"))["result"]["accepted"]
            return (listening - start) * 1000, (time.perf_counter() - start) * 1000


def gateway_restart(_host, runs):
    with Workspace() as old, Workspace() as young:
        ours, theirs = CrashingGateway(old, LOGGED_JOBS), CrashingGateway(young, KEPT_JOBS)
        samples = alternate(ours.restart, theirs.restart, min(runs, MOST_RESTARTS))
        megabytes = (ours.home / "evidence/log.jsonl").stat().st_size / 1e6
    print(f"a restart with {LOGGED_JOBS:,} jobs in the log ({megabytes:.0f} MB), beside one with {KEPT_JOBS:,}")
    for index, title in enumerate(["until it listens", "until every job has its result"]):
        print_pair(title, *([times[index] for times in side] for side in samples))


def gateway_faults(_host, _runs):
    with Workspace() as work:
        counts = run_chaos(work, FAULTY_JOBS, seed=1)
    print(f"{FAULTY_JOBS} jobs amid faults: every answer is the log's, none changed, and nothing is left")
    for name, count in sorted(counts.items()):
        print(f"{count:6} {name}")

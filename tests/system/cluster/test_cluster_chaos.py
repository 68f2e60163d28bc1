"""3,000 jobs go to random members, each one twice, while members and the database are killed, paused, added and lost.

The seed fixes the jobs and the order of the faults. Where in a job a fault lands is up to the machine.
"""

import base64
import hashlib
import http.client
import json
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from support.gateway_agent import eventually
from support.gateway_chaos import POLICY, STATES, receipts_in
from support.gateway_http import proposal
from support.jobs import policy

JOBS = 3000
CLIENTS = 6
JOBS_PER_FAULT = 150


class Chaos:
    def __init__(self, cluster):
        self.cluster = cluster
        self.chance = random.Random(24)
        self.present = [cluster.add() for _ in range(3)]
        self.told = {}  # each answer that showed a job as ended, by the job's number
        self.faults = Counter()
        self.has_failed = False

    def call(self, chance, *request, avoiding=None):
        """Goes from member to member, as a client does that is told to try again. Gives the one that answered too."""

        def answered():
            assert not self.has_failed
            member = chance.choice([it for it in self.present if it is not avoiding])
            with suppress(OSError, http.client.HTTPException):
                answer = member.server.call(*request, token=member.token)
                assert answer.status in (200, 503), answer.text
                return answer.status == 200 and (answer.json, member)

        return eventually(answered)

    def run_client(self, numbers):
        chance = random.Random(numbers.start)
        for number in numbers:
            script = f'echo "job {number}"; echo {number * number} >/out/result.json; exit {int(number % 10 == 9)}'
            body = proposal(script, policy="square", correlation_id=str(number), inputs={"data": [{"name": "n", "text": "1"}]})
            first, member = self.call(chance, "POST", f"/v1/jobs?wait={chance.choice([0, 0, 10])}", body)
            job, _ = self.call(chance, "POST", "/v1/jobs?wait=10", body, avoiding=member)
            assert job["job_id"] == first["job_id"]
            while job["state"] in ("queued", "running"):
                job, _ = self.call(chance, "GET", f"/v1/jobs/{job['job_id']}?wait=10")
            self.told[number] = [it for it in (first, job) if it["state"] not in ("queued", "running")]

    def kill_a_member(self):
        member = self.chance.choice(self.present)
        member.kill()
        member.start(is_ready=False)

    def pause_a_member(self):
        with self.chance.choice(self.present).paused():
            time.sleep(self.chance.uniform(0.2, 3))

    def replace_a_member(self):
        self.present.append(self.cluster.add(is_ready=False))
        self.present.pop(self.chance.randrange(len(self.present) - 1)).vanish()

    def kill_the_database(self):
        self.cluster.database.kill()
        self.cluster.database.start()

    def pause_the_database(self):
        # The first pause outlasts the members' patience, so they give up on statements that then take effect.
        with self.cluster.database.paused():
            time.sleep(1 if self.faults["pause_the_database"] else 5.5)

    def kill_a_member_while_the_database_is_paused(self):
        member = self.chance.choice(self.present)
        with self.cluster.database.paused():
            time.sleep(0.2)
            member.kill()
        member.start(is_ready=False)

    def run(self):
        faults = [self.kill_a_member, self.pause_a_member, self.replace_a_member, self.kill_the_database, self.pause_the_database]
        faults += [self.kill_a_member_while_the_database_is_paused]
        planned = [fault for _ in range(JOBS // JOBS_PER_FAULT // len(faults)) for fault in self.chance.sample(faults, len(faults))]
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(self.run_client, range(first, JOBS, CLIENTS)) for first in range(CLIENTS)]
            try:
                for count, fault in enumerate(planned, 1):
                    eventually(lambda: len(self.told) >= count * JOBS_PER_FAULT or any(client.done() for client in clients))
                    for client in filter(lambda client: client.done(), clients):
                        client.result()
                    fault()
                    self.faults[fault.__name__] += 1
                for client in clients:
                    client.result()
            except BaseException:
                self.has_failed = True
                raise


def signed_receipt(text, hosts):
    envelope = json.loads(text)
    payload, kind = base64.b64decode(envelope["payload"]), envelope["payloadType"].encode()
    (signature,) = envelope["signatures"]
    hosts[signature["keyid"]].verify(base64.b64decode(signature["sig"]), b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload))
    return json.loads(payload)["predicate"]


def check_against_receipt(number, job, receipt):
    result = job["result"]
    assert job["state"] in STATES.get(receipt["termination"]["reason"], {"finished"}), (job, receipt)
    assert [result[name] for name in ("accepted", "verdicts", "termination")] == [receipt[name] for name in ("accepted", "verdicts", "termination")]
    texts = [output["text"] for output in result["untrusted"]["outputs"]]
    assert ["sha256:" + hashlib.sha256(text.encode()).hexdigest() for text in texts] == [it["digest"] for it in receipt["outputs"] if "digest" in it]
    assert texts == ([f"{number * number}\n"] if result["accepted"] else [])
    assert not result["accepted"] or result["untrusted"]["stdout"] == f"job {number}\n"


@pytest.mark.unsanitized("it takes minutes")
def test_no_job_runs_twice_and_no_result_is_lost(cluster, work):
    cluster.gate.offer("square", policy(POLICY))
    cluster.gate.caller("agent", concurrency=CLIENTS - 1)
    cluster.settings["lost_after"] = "4s"
    cluster.gate.configure(concurrency=2, keep_jobs=JOBS)
    chaos = Chaos(cluster)
    chaos.run()
    assert len(chaos.faults) == 6 and len(chaos.told) == JOBS

    # A newcomer, with nothing but the database, must give every answer.
    eventually(lambda: all(member.metric('jobs{state="running"}') == 0 for member in chaos.present))
    for member in chaos.present:
        member.await_lease()
        member.stop()
    cluster.settings["lost_after"] = "5min"
    reader = cluster.add()
    assert max(Counter(cluster.starts()).values()) == 1
    logged = {receipt["attempt"]: receipt for member in cluster.members for receipt in receipts_in(member.records())}
    pems = re.findall(r"-----BEGIN.*?-----END PUBLIC KEY-----\n", reader.operate("keys").stdout, re.S)
    ids = [hashlib.sha256(base64.b64decode(pem.splitlines()[1])).hexdigest() for pem in pems]
    hosts = {id: load_pem_public_key(pem.encode()) for id, pem in zip(ids, pems)}
    ends = Counter()
    with closing(reader.server.client(reader.token)) as client:
        for number, told in chaos.told.items():
            path = f"/v1/jobs/{told[0]['job_id']}"
            job = client.call("GET", path).json
            # Only an end that was given without its owner's word may have changed.
            assert all(it == job or "the gateway that had it was lost" in it["detail"] for it in told), (told, job)
            if "result" in job:
                receipt = signed_receipt(client.call("GET", path + "/receipt").text, hosts)
                assert receipt == logged[receipt["attempt"]] and receipt["job_id"] == job["job_id"]
                check_against_receipt(number, job, receipt)
            else:
                assert job["state"] == "uncertain" or (job["state"] == "rejected" and job["job_id"] not in cluster.starts()), job
            ends["accepted" if job.get("result", {}).get("accepted") else job["state"]] += 1
    print(dict(ends), dict(chaos.faults))
    assert ends["accepted"] > 0.85 * JOBS
    assert cluster.database.sql("select count(*), count(ended), (select kept_jobs from tenants) from jobs") == [f"{JOBS}|{JOBS}|{JOBS}"]
    for member in chaos.present:
        work.run("policyrun", "audit", "--home", member.home)

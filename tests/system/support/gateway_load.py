"""Many clients' jobs through one gateway, each with a result that no other job has."""

import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from support.gateway_http import proposal

SCRIPT = 'read n </in/data/n.txt; echo "job $n"; echo "{\\"square\\": $((n * n))}" >/out/result.json; exit $((n % 10 == 9))'


@dataclass
class Sample:
    resident_kib: int
    descriptors: int
    latency: float


def check(job, number):
    """Every tenth job fails, and then its output must be withheld."""
    assert (job["state"], job["correlation_id"]) == ("finished", f"load-{number}"), job
    untrusted = job["result"]["untrusted"]
    outputs = [json.loads(output["text"]) for output in untrusted["outputs"]]
    expected = (False, []) if number % 10 == 9 else (True, [{"square": number * number}])
    assert (untrusted["stdout"], job["result"]["accepted"], outputs) == (f"job {number}\n", *expected), job


def run_load(server, tokens, jobs, clients):
    """Gives a sample of the gateway after each job, in the order in which they ended."""
    process = Path(f"/proc/{server.process.pid}")
    samples = []

    def run_client(first):
        with closing(server.client(tokens[first % len(tokens)])) as client:
            for number in range(first, jobs, clients):
                inputs = {"data": [{"name": "n.txt", "text": f"{number}\n"}]}
                body = proposal(SCRIPT, policy="square", correlation_id=f"load-{number}", inputs=inputs)
                start = time.monotonic()
                answer = client.call("POST", "/v1/jobs?wait=60", body)
                latency = time.monotonic() - start
                assert answer.status == 200, answer.text
                check(answer.json, number)
                (resident,) = re.findall(r"VmRSS:\s*(\d+)", (process / "status").read_text())
                samples.append(Sample(int(resident), len(os.listdir(process / "fd")), latency))

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(run_client, range(clients)))
    assert len(samples) == jobs
    return samples

"""5,000 jobs from 32 clients through `policygate serve`."""

import statistics
import time

from support.gateway_http import TOKENS, configure, serving
from support.gateway_load import run_load
from support.harness import Workspace

JOBS, CLIENTS, PARTS = 5000, 32, 10


def gateway(_host, _runs):
    with Workspace() as work, serving(work, configure(work)) as server:
        start = time.monotonic()
        samples = run_load(server, [TOKENS["alice"], TOKENS["bob"]], JOBS, CLIENTS)
        elapsed = time.monotonic() - start
    cuts = statistics.quantiles([sample.latency * 1000 for sample in samples], n=100)
    print(f"{JOBS} right results for {CLIENTS} clients in {elapsed:.0f} s: {JOBS / elapsed:.0f} a second")
    print(f"proposal to result: median {cuts[49]:.0f} ms, 99th percentile {cuts[98]:.0f} ms")
    step = JOBS // PARTS
    for end in range(step, JOBS + 1, step):
        part = samples[end - step : end]
        resident = max(sample.resident_kib for sample in part) / 1024
        print(f"up to job {end:5}: at most {resident:5.1f} MiB resident, {max(sample.descriptors for sample in part)} descriptors")

"""From a proposal to its result through `policygate serve`, on a kept-alive connection."""

import time
from contextlib import closing
from functools import partial

from support.gateway import Gate
from support.gateway_http import proposal, serving
from support.harness import Workspace
from support.jobs import policy
from pairs import alternate, milliseconds, print_pair


def proposal_to_result(bwrap, runs):
    with Workspace() as work:
        print_pair("proposal to result, 100 ms apart, beside bwrap", *measure(work, bwrap, runs))


def measure(work, bwrap, runs):
    gate = Gate(work)
    gate.offer("true", policy('process { run "/usr/bin/true" }\napproval { require 1 gateway }', "base.system"))
    token = gate.caller("agent", proposals_per_minute=1_000_000)
    with serving(work, gate.config_path) as server, closing(server.client(token)) as client:

        def propose():
            body = proposal("", policy="true", command=["/usr/bin/true"])
            start = time.perf_counter()
            answer = client.call("POST", "/v1/jobs?wait=60", body)
            elapsed = time.perf_counter() - start
            assert answer.json["result"]["accepted"], answer.text
            return elapsed * 1000

        return alternate(propose, partial(milliseconds, bwrap, work.environment), runs, pause=0.1)

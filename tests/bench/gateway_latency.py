"""From a proposal to its result through `policygate serve`, on kept-alive connections."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from support.gateway import DEFAULT_STOCK, Gate, csv_proposal
from support.gateway_http import proposal, serving
from support.harness import Workspace
from support.jobs import policy

from gvisor import bare_runsc
from job_costs import AT_ONCE, ROUNDS, csv_under_bwrap, jobs_per_second
from pairs import alternate, milliseconds, print_pair

TRUE = 'process { run "/usr/bin/true" }\napproval { require 1 gateway }\n'


@contextmanager
def clients_of(work, offer, count=1):
    gate = Gate(work)
    offer(gate)
    token = gate.caller("agent", proposals_per_minute=1_000_000, concurrency=AT_ONCE)
    gate.configure(concurrency=AT_ONCE, **DEFAULT_STOCK)
    with serving(work, gate.config_path) as server, ExitStack() as stack:
        yield [stack.enter_context(closing(server.client(token))) for _ in range(count)]


def timed_job(client, make_proposal):
    body = make_proposal()
    start = time.perf_counter()
    answer = client.call("POST", "/v1/jobs?wait=60", body)
    elapsed = time.perf_counter() - start
    assert answer.json["result"]["accepted"], answer.text
    return elapsed * 1000


def true_proposal():
    return proposal("", policy="true", command=["/usr/bin/true"])


def offer_true(gate, settings=""):
    gate.offer("true", policy(TRUE + settings, "base.system"))


def compare_jobs(title, offer, make_proposal, make_peers, runs):
    with Workspace() as work, clients_of(work, offer) as (client,):
        peers = iter(make_peers(work))
        samples = alternate(partial(timed_job, client, make_proposal), lambda: milliseconds(next(peers), work.environment), runs, pause=0.1)
        print_pair(title, *samples)


def true_job(bwrap, runs):
    compare_jobs("`true`, proposal to result, beside bwrap", offer_true, true_proposal, lambda _: [[*bwrap, "/usr/bin/true"]] * runs, runs)


def csv_job(bwrap, runs):
    compare_jobs("the CSV example, beside bwrap", Gate.offer_csv, csv_proposal, lambda _: [csv_under_bwrap(bwrap)] * runs, runs)


def gvisor_job(runs):
    offer = partial(offer_true, settings="boundary = gvisor")
    compare_jobs("`true` under gVisor, beside runsc run", offer, true_proposal, partial(bare_runsc, runs=runs), runs)


def jobs_at_once(bwrap, runs):
    with Workspace() as work, clients_of(work, offer_true, AT_ONCE) as clients, ThreadPoolExecutor(AT_ONCE) as threads:

        def ours():
            start = time.perf_counter()
            list(threads.map(lambda client: [timed_job(client, true_proposal) for _ in range(runs)], clients))
            return AT_ONCE * runs / (time.perf_counter() - start)

        theirs = partial(jobs_per_second, [[*bwrap, "/usr/bin/true"]] * (AT_ONCE * runs), work.environment)
        print_pair(f"`true`, {AT_ONCE} at a time, beside bwrap", *alternate(ours, theirs, ROUNDS, pause=0.1), unit="/s")

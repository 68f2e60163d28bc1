"""What a cluster's database adds to a job and to a step, and what a job costs the database."""

import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from support.cluster import running_cluster
from support.gateway import DEFAULT_STOCK, Gate
from support.gateway_agent import children_of
from support.gateway_http import serving
from support.harness import Workspace
from support.network import private_network

from gateway_latency import offer_true, timed_job, true_proposal
from pairs import alternate, print_pair

STORED_JOBS = 1_000_000
COUNTED_JOBS = 2000
IDLE_SECONDS = 20


def set_up(gate):
    offer_true(gate, 'session { purpose = "A test"; steps = 10000 }\nlimits { time = 1h }')
    gate.caller("agent", policies=["true"])
    gate.configure(keep_jobs=STORED_JOBS, keep_bytes=1 << 40, **DEFAULT_STOCK)


def new_cluster(stack):
    cluster = stack.enter_context(running_cluster(stack.enter_context(Workspace())))
    set_up(cluster.gate)
    return cluster


def client_of(stack, server, token):
    return stack.enter_context(closing(server.client(token)))


def stepper(client, session):
    def timed_step():
        start = time.perf_counter()
        answer = client.call("POST", f"/v1/sessions/{session}/steps", {"command": ["/usr/bin/true"]})
        elapsed = time.perf_counter() - start
        assert answer.json["exit_code"] == 0, answer.text
        return elapsed * 1000

    return timed_step


def open_session(client, name):
    return client.call("POST", "/v1/sessions", {"policy": "true", "correlation_id": name}).json["session_id"]


def compare_jobs(title, ours, theirs, runs):
    print_pair(title, *alternate(partial(timed_job, ours, true_proposal), partial(timed_job, theirs, true_proposal), runs, pause=0.1))


def beside_one_machine(runs):
    with ExitStack() as stack:
        cluster, alone = new_cluster(stack), Gate(stack.enter_context(Workspace()))
        token = alone.caller("agent", proposals_per_minute=1_000_000)
        set_up(alone)
        single = client_of(stack, stack.enter_context(serving(alone.work, alone.config_path, "--listen", "127.0.0.1:0")), token)
        owner = client_of(stack, cluster.add().server, token)
        compare_jobs("`true` on a member, beside one machine", owner, single, runs)
        steps = stepper(owner, open_session(owner, "a")), stepper(single, open_session(single, "a"))
        print_pair("a step on its owner, beside one machine", *alternate(*steps, runs, pause=0.1))
        other, session = client_of(stack, cluster.add().server, token), open_session(owner, "b")
        print_pair("a step through another member, beside its owner", *alternate(stepper(other, session), stepper(owner, session), runs, pause=0.1))


def processor_seconds(database):
    return sum(int(Path(f"/proc/{id}/schedstat").read_text().split()[0]) for id in [database.process.pid, *children_of(database.process)]) / 1e9


def cost_in_the_database():
    """One client keeps one connection of the member's busy, so no process of the server ends meanwhile."""
    with ExitStack() as stack:
        cluster = new_cluster(stack)
        database, member = cluster.database, cluster.add()
        sizes = "select pg_current_wal_lsn() - '0/0', pg_total_relation_size('jobs') + pg_total_relation_size('outputs')"
        before = processor_seconds(database)
        time.sleep(IDLE_SECONDS)
        idle = (processor_seconds(database) - before) / IDLE_SECONDS
        client = client_of(stack, member.server, cluster.token)
        (first,), before, start = database.sql(sizes), processor_seconds(database), time.monotonic()
        for _ in range(COUNTED_JOBS):
            timed_job(client, true_proposal)
        busy = processor_seconds(database) - before - idle * (time.monotonic() - start)
        logged, stored = ((int(late) - int(early)) / COUNTED_JOBS for early, late in zip(first.split("|"), database.sql(sizes)[0].split("|")))
        print(f"a job costs the database {busy / COUNTED_JOBS * 1000:.2f} ms of a core, {logged:.0f} bytes of WAL and {stored:.0f} stored")
        print(f"an idle member costs it {idle * 1000:.2f} ms a second", flush=True)


def store_copies(database):
    """Of the one real job, with its record and files, each under an id and a time of its own."""
    database.sql(f"""
        set synchronous_commit = off;
        insert into jobs (id, tenant, caller, policy, is_session, created, owner, claim, state, ended, accepted, denials, kept_bytes, record, parcel)
          select md5(number::text), tenant, caller, policy, is_session, created - {STORED_JOBS} + number, owner, claim, state, ended, accepted,
                 denials, kept_bytes, record, parcel
          from (select * from jobs) as job, generate_series(2, {STORED_JOBS}) as number;
        update tenants set kept_jobs = {STORED_JOBS}, kept_bytes = kept_bytes * {STORED_JOBS};
        analyze jobs;
        checkpoint""")


def after_a_million(runs):
    with ExitStack() as stack:
        old, new = new_cluster(stack), new_cluster(stack)
        member = old.add()
        member.send(true_proposal())
        member.stop()
        store_copies(old.database)
        clients = [client_of(stack, it.server, it.token) for it in (member.start(), new.add())]
        compare_jobs("`true` with 1,000,000 stored jobs, beside none", *clients, runs)


def shared_store(_host, runs):
    with private_network():
        beside_one_machine(runs)
        cost_in_the_database()


def stored_jobs(_host, runs):
    with private_network():
        after_a_million(runs)

"""`Sandbox.create()` with a first command, through E2B's own SDK, beside a mock that does nothing."""

import shutil
import statistics
import subprocess
from contextlib import ExitStack

from pairs import alternate, milliseconds, print_pair
from support.gateway import DEFAULT_STOCK, Gate
from support.gateway_agent import agent_of
from support.harness import BUILD, PROJECT, Workspace
from support.network import private_network

WARM_UP = 10


def measure_e2b(bwrap, runs):
    with private_network(), Workspace() as work, ExitStack() as running:
        gate = Gate(work)
        gate.configure(**DEFAULT_STOCK)
        environment = {**work.environment, "NODE_PATH": str(BUILD / "node/node_modules"), "E2B_API_KEY": gate.caller("agent")}

        def start(*words):
            command = [shutil.which("node"), PROJECT / "tests/node/e2b_bench.js", *words]
            process = running.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment))
            running.callback(process.terminate)
            return process

        def timed(address):
            print(address, file=client.stdin, flush=True)
            return float(client.stdout.readline())

        ours = running.enter_context(agent_of(gate, "--listen", "127.0.0.1:0")).server.address
        mock, client = start("mock").stdout.readline().strip(), start()
        # The pause lets the next sandbox import pandas, as it would between two agents.
        samples = alternate(lambda: timed(ours), lambda: (timed(mock), milliseconds(bwrap, environment)), WARM_UP + runs, pause=0.5)
        gateway, others = (taken[WARM_UP:] for taken in samples)
        print_pair("E2B: create and run, 2 × mock + bwrap", gateway, [2 * mocked + bare for mocked, bare in others])
        print("  the mock alone {:.2f} ms, bwrap alone {:.2f} ms".format(*map(statistics.median, zip(*others))))

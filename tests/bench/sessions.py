"""Steps and openings of sessions through `policygate serve`, on a kept-alive connection."""

import shutil
import tempfile
import time
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path

from pairs import alternate, milliseconds, print_pair
from support.gateway import DEFAULT_STOCK, Gate
from support.gateway_agent import children_of
from support.gateway_http import serving
from support.harness import Workspace
from support.jobs import policy
from support.session_holder import session

AUTOMATIC = "approval { require 1 gateway }\nlimits { time = 1h }\n"
PANDAS = "import pandas; print(pandas.Series([1, 2]).sum())"
IDLE_SESSIONS = 200


class Sessions:
    def __init__(self, client):
        self.client = client

    def post(self, path, body=None):
        answer = self.client.call("POST", "/v1/sessions" + path, body)
        assert answer.status == 200, answer.text
        return answer.json

    def open(self, name, **more):
        opened = self.post("", {"policy": name, "correlation_id": uuid.uuid4().hex, **more})
        assert opened["state"] == "open", opened
        return "/" + opened["session_id"]

    def timed_step(self, path, **step):
        start = time.perf_counter()
        answer = self.post(path + "/steps", step)
        elapsed = time.perf_counter() - start
        assert answer["state"] == "done" or answer["exit_code"] == 0, answer
        return elapsed * 1000

    def timed_opening(self, name, first_step=None, **more):
        start = time.perf_counter()
        path = self.open(name, **more)
        if first_step:
            self.timed_step(path, **first_step)
        elapsed = time.perf_counter() - start
        self.post(path + "/close")
        return elapsed * 1000


def proportional_size(pid):
    """The memory of a process and its descendants, in MiB, with shared pages divided among their users."""
    (line,) = [line for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines() if line.startswith("Pss:")]
    return int(line.split()[1]) / 1024 + sum(map(proportional_size, children_of(pid)))


def make_repository(folder):
    for number in range(10_000):
        path = folder / f"part{number // 100}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 100)


def timed_copy(folder, environment):
    target = tempfile.mkdtemp(dir="/dev/shm")
    try:
        return milliseconds(["/usr/bin/cp", "-a", folder, target], environment)
    finally:
        shutil.rmtree(target)


def measure_sessions(bwrap_true, runs):
    with Workspace() as work:
        gate = Gate(work)
        gate.offer("steps", policy(AUTOMATIC + 'process { run "/usr/bin/true" }\n' + session("steps = 20000; interpreter = python"), "python.script"))
        token = gate.caller("agent", proposals_per_minute=1_000_000, sessions=256)
        gate.configure(sessions=256, **DEFAULT_STOCK)
        make_repository(gate.inputs / "large")
        bare = partial(milliseconds, bwrap_true, work.environment)
        with serving(work, gate.config_path) as server, closing(server.client(token)) as client:
            sessions = Sessions(client)
            path = sessions.open("steps")
            true, cell = (partial(sessions.timed_step, path, **step) for step in ({"command": ["true"]}, {"code": "1 + 1"}))
            cell()
            print_pair("a `true` step, beside bwrap", *alternate(true, bare, runs, pause=0.1))
            print_pair("a cell `1 + 1`, beside bwrap", *alternate(cell, bare, runs, pause=0.1))

            for _ in range(10_000):
                true()
            young = partial(sessions.timed_step, sessions.open("steps"), command=["true"])
            print_pair("steps from 10,000, beside steps from 1", *alternate(true, young, runs, pause=0.02))

            pandas = [*bwrap_true[:-1], "/usr/bin/python3", "-c", PANDAS]
            first_cell = partial(sessions.timed_opening, "python", {"code": PANDAS})
            print_pair("opening and a pandas cell, beside bwrap", *alternate(first_cell, partial(milliseconds, pandas, work.environment), 7, pause=0.1))

            large = partial(sessions.timed_opening, "coding", inputs={"repository": [{"folder": "inputs", "path": "large"}]})
            print_pair("opening on 10,000 files, beside cp -a", *alternate(large, partial(timed_copy, gate.inputs / "large", work.environment), 5, pause=0.1))

            before = proportional_size(server.process.pid)
            for _ in range(IDLE_SESSIONS):
                sessions.open("steps")
            each = (proportional_size(server.process.pid) - before) / IDLE_SESSIONS
            print(f"each of {IDLE_SESSIONS} idle sessions: {each:.2f}MiB")

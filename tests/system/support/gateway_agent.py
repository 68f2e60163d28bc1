"""A caller of a running gateway, for the tests of what both transports share."""

import json
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from support.gateway import proposal
from support.gateway_http import serving


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def children_of(process):
    """The ids of the children of a Popen, or of a process id."""
    children = []
    for path in Path(f"/proc/{getattr(process, 'pid', process)}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):
            children += map(int, path.read_text().split())
    return children


def runtime_of(gate):
    """The process that runs the gateway's only running job."""
    (journal,) = gate.home.glob("running/*")
    return json.loads(journal.read_text().splitlines()[0])["process"]


class Agent:
    def __init__(self, server, token=None):
        self.server, self.token = server, token

    def call(self, *request):
        return self.server.call(*request, token=self.token).json

    def send(self, body, wait=60):
        return self.call("POST", f"/v1/jobs?wait={wait}", body)

    def run(self, script, policy="python", wait=60, **more):
        return self.send(proposal(script, policy, **more), wait)

    def hold(self, script="pass", policy="held", **more):
        """Proposes a job that people must approve, and does not wait for them."""
        return self.run(script, policy, wait=0, **more)

    def get(self, job, wait=60):
        return self.call("GET", f"/v1/jobs/{job['job_id']}?wait={wait}")

    def cancel(self, job):
        return self.call("POST", f"/v1/jobs/{job['job_id']}/cancel")

    def printed(self):
        """Stops the gateway, and gives what it printed after it began to listen."""
        self.server.process.terminate()
        return self.server.process.stderr.read()

    def reload(self):
        """Sends SIGHUP, and says whether the gateway took the new configuration."""
        names = ("reloaded", "reload_failed")
        before = len(self.server.events(*names))
        self.server.process.send_signal(signal.SIGHUP)
        return eventually(lambda: self.server.events(*names)[before:])[0]["event"] == "reloaded"

    def kill(self):
        self.server.process.kill()
        self.server.process.wait()


@contextmanager
def agent_of(gate, *options, killed=False):
    with serving(gate.work, gate.config_path, *options, status=-signal.SIGKILL if killed else 0) as server:
        yield Agent(server)


def code_of(reply):
    return reply["error"]["code"]


def stdout_of(job):
    return job["result"]["untrusted"]["stdout"]


def start_sleeper(gate, agent, **more):
    """A job whose own program is running, and its proposal."""
    body = proposal("import time; print('started', flush=True); time.sleep(25)", **more)
    job = agent.send(body, wait=0)
    log = gate.jobs / job["job_id"] / "stdout"
    eventually(lambda: log.exists() and log.read_text())
    return job, body

"""Several gateways on one database, each with a home of its own. They listen on loopback, so the test needs its own network."""

import json
import shutil
import signal
import subprocess
from contextlib import contextmanager

from support.gateway import AUTOMATIC, Gate
from support.gateway_agent import Agent, eventually
from support.gateway_http import Server
from support.harness import stop
from support.jobs import policy
from support.postgres import running_postgres

SHELL = f"""approval {{ {AUTOMATIC} }}
session {{ purpose = "A test" }}
input data {{ count = 0..10; size = 8MiB }}
output results {{ path = "*.txt"; type = text; size = 8MiB; count = 0..5 }}
limits {{ time = 5min }}"""


class Member(Agent):
    """Its calls are those of the caller `agent`."""

    def __init__(self, cluster, name, **settings):
        super().__init__(None, cluster.token)
        self.cluster, self.name, self.settings = cluster, name, settings
        self.work = cluster.work
        self.home = cluster.gate.folder / name
        self.config_path = cluster.gate.folder / f"{name}.json"
        self.errors = self.work.path / f"{name}.errors"
        self.process = None

    def provision(self):
        gate = self.cluster.gate
        keys = json.loads((gate.home / "trust.json").read_text())["keys"].values()
        trust = {"keys": {key["name"]: {"public_key": key["pem"], "roles": key["roles"]} for key in keys if key["roles"] != ["gateway"]}}
        self.work.run("policygate", "provision", "--home", self.home, "--trust", self.work.write(f"{self.name}.trust", json.dumps(trust)))
        own = {"home": self.name, "key": f"{self.name}/gateway.key", "state": f"{self.name}/gateway"}
        self.config_path.write_text(json.dumps({**gate.config, **own, **self.settings}))

    def start(self, is_ready=True):
        command = ["policygate", "serve", "--config", self.config_path, "--listen", "127.0.0.1:0", "--member-address", "127.0.0.1"]
        with open(self.errors, "w") as errors:
            options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": errors, **self.work.process_options()}
            self.process = subprocess.Popen([*command, "--socket", f"{self.name}.sock"], **options)
        eventually(lambda: "\n" in self.errors.read_text())
        line = self.errors.read_text().splitlines()[0]
        assert line.startswith("policygate: listening on "), line
        self.server = Server(self.work, self.process, line.split()[-1])
        if is_ready:
            self.await_lease()
        return self

    def metric(self, name):
        lines = self.server.call("GET", "/metrics", token=self.token).text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"policygate_{name} "))

    def await_lease(self, has_it=True):
        eventually(lambda: ("warnings" not in self.server.call("GET", "/healthz").json) == has_it)

    def await_complaint(self, text):
        eventually(lambda: text in self.errors.read_text())

    def stop(self):
        stop(self.process)
        assert self.process.returncode == 0, self.errors.read_text()

    def vanish(self):
        """As when its machine and its disk are lost. Its evidence is set aside for the test to read."""
        self.kill()
        eventually(lambda: self.work.run("policyrun", "reconcile", "--home", self.home, status=None) and not any(self.home.glob("running/*")))
        shutil.rmtree(self.home / "gateway")

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def owns(self, job):
        return (self.home / "gateway/jobs" / job["job_id"]).exists()

    def records(self):
        return [json.loads(line) for line in (self.home / "evidence/log.jsonl").read_text().split("\n")[:-1]]

    def operate(self, *words, **options):
        return self.work.run("policygate", "cluster", *words, "--config", self.config_path, **options)


class Cluster:
    """Set `gate` up first, and then add members. It offers the policy `shell` to the caller `agent`."""

    def __init__(self, work, database):
        self.work, self.database = work, database
        self.gate = Gate(work)
        self.gate.offer("shell", policy(SHELL))
        self.token = self.gate.caller("agent", proposals_per_minute=1_000_000)
        self.settings = {"database_file": "database", "secret_file": "secret", "port": 0}
        self.gate.configure(cluster=self.settings, prepared_jobs=0)
        (self.gate.folder / "database").write_text(database.address + "\n")
        (self.gate.folder / "secret").write_text("the members' own secret, for this test alone\n")
        self.members = []

    def add(self, is_ready=True, **settings):
        member = Member(self, f"member-{len(self.members)}", **settings)
        self.members.append(member)
        member.provision()
        return member.start(is_ready)

    def add_several(self, count, **settings):
        """Returns once each has had a beat in which it saw the others."""
        added = [self.add(**settings) for _ in range(count)]
        self.await_beats()
        return added

    def await_beats(self):
        for _ in range(2):
            (now,) = self.database.sql("select now()")
            eventually(lambda: self.database.sql(f"select count(*) from members m where is_up(m) and seen <= '{now}'") == ["0"])

    def starts(self):
        """The id of each job that any member has started, as often as it was started."""
        records = [record for member in self.members for record in member.records()]
        return [record["data"]["admitted"]["job_id"] for record in records if record["event"] == "started"]


@contextmanager
def running_cluster(work):
    with running_postgres() as database:
        cluster = Cluster(work, database)
        try:
            yield cluster
        finally:
            running = [member for member in cluster.members if member.process and member.process.poll() is None]
            for member in running:
                member.process.send_signal(signal.SIGCONT)
                member.process.terminate()
            for member in running:
                member.stop()

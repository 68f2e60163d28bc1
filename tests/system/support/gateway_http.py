"""Starts `policygate serve`, and speaks HTTP to it."""

import hashlib
import http.client
import json
import os
import socket
import subprocess
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from support.gateway import Gate
from support.harness import stop
from support.jobs import policy

TOKENS = {name: f"token-of-{name}-{'0' * 32}" for name in ("alice", "bob", "rita")}
POLICIES = {
    "shell": 'approval { require 1 gateway }\nsession { purpose = "A test" }',
    "reviewed": "approval { require 1 reviewer }",
    "square": 'approval { require 1 gateway }\ninput data { size = 1KiB }\noutput result { path = "result.json"; type = json }',
}


def configure(work, user=None, **settings):
    """A gateway with two tenants. Alice is also known as `user`, or else as whoever runs pytest. Rita reviews."""
    gate = Gate(work)
    for name, body in POLICIES.items():
        gate.offer(name, policy(body), callers=())
    common = {"policies": list(POLICIES), "proposals_per_minute": 1_000_000}
    known = {name: {"token_sha256": hashlib.sha256(TOKENS[name].encode()).hexdigest()} for name in TOKENS}
    callers = {name: {**common, **known[name]} for name in ("alice", "bob")}
    callers["alice"]["user"] = os.geteuid() if user is None else user
    gate.configure(callers=callers, reviewers={"rita": known["rita"]}, **settings)
    return gate.config_path


@dataclass
class Answer:
    status: int
    fields: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def error(self):
        return self.status, self.json["error"]["message"]


def answer_of(response):
    return Answer(response.status, response.headers, response.read().decode(errors="surrogateescape"))


def read_answer(connection):
    with closing(http.client.HTTPResponse(connection)) as response:
        response.begin()
        return answer_of(response)


def proposal(script, **members):
    return {"policy": "shell", "correlation_id": uuid.uuid4().hex, "command": ["sh", "-c", script], **members}


class Client:
    """One connection. It is never opened again, so a second request shows that it was kept alive."""

    def __init__(self, connection, token):
        self.http = http.client.HTTPConnection("localhost")
        self.http.sock, self.http.auto_open = connection, False
        self.fields = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, method, path, body=None, fields=()):
        kind = {} if body is None else {"Content-Type": "application/json"}
        content = body if isinstance(body, bytes) else body and json.dumps(body)
        self.http.request(method, path, content, {**self.fields, **kind, **dict(fields)})

    def answer(self):
        return answer_of(self.http.getresponse())

    def call(self, *request, **options):
        self.send(*request, **options)
        return self.answer()

    def close(self):
        self.http.close()


class Server:
    def __init__(self, work, process, address):
        self.work, self.process, self.address = work, process, address

    def connect(self):
        if self.address.startswith("unix:"):
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(str(self.work.path / self.address.removeprefix("unix:")))
        else:
            url = urlsplit(self.address)
            connection = socket.create_connection((url.hostname, url.port))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # as http.client does for its own
        connection.settimeout(90)
        return connection

    def client(self, token=None):
        return Client(self.connect(), token)

    def call(self, *request, token=None, **options):
        with closing(self.client(token)) as client:
            return client.call(*request, **options)

    def events(self, *names):
        """What has been logged so far."""
        lines = (self.work.path / "events.jsonl").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if not names or event["event"] in names]

    def peak_mib(self):
        (line,) = [line for line in open(f"/proc/{self.process.pid}/status") if line.startswith("VmHWM")]
        return int(line.split()[1]) / 1024

    def raw(self, data):
        with self.connect() as connection:
            connection.sendall(data)
            return read_answer(connection)


@contextmanager
def serving(work, config, *options, status=0):
    """On leaving, the gateway gets SIGTERM and must exit with `status`."""
    command = ["policygate", "serve", "--config", config, *(options or ["--socket", "gateway.sock"])]
    with (
        open(work.path / "events.jsonl", "a") as events,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=events, stderr=subprocess.PIPE, text=True, **work.process_options()) as process,
    ):
        try:
            line = process.stderr.readline()
            assert line.startswith("policygate: listening on "), line
            yield Server(work, process, line.split()[-1])
            process.terminate()
            assert process.wait(60) == status, process.stderr.read()
        finally:
            stop(process)

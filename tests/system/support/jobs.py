"""The long way through the real binaries: keygen, trust, build, request, approve, run."""

import base64
import fcntl
import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.serialization import load_pem_private_key

from support.boundaries import PROCESS

REQUEST_TYPE = "application/vnd.policyc.request.v1+json"
# Most tests begin alike, so a worker makes each key and builds each policy only once. A build depends only on
# the text and the key, unless the policy names another file.
KEY_PAIRS, BUNDLES = {}, {}
NAMES_A_FILE = re.compile(r'import\s*"|verify|schema|scan|code =|from =')


def policy(body="", use="shell.script"):
    return (
        "import std.base\nimport std.python\nimport std.shell\n"
        f'policy job {{\n  purpose = "A test"\n  use {use}\n{body}\n}}\n'
    )


def payload_of(path):
    return json.loads(base64.b64decode(json.loads(Path(path).read_text())["payload"]))


def wait_until(is_done):
    deadline = time.monotonic() + 120
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def cgroups_of(attempt):
    """The cgroups that an attempt left, in every hierarchy."""
    found = []
    for folder, names, _ in os.walk("/sys/fs/cgroup"):
        found += [f"{folder}/{name}" for name in names if attempt in name]
    return found


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    receipt: dict
    out: Path

    @property
    def reason(self):
        return self.receipt["termination"]["reason"]

    @property
    def verdicts(self):
        names = ("execution", "compliance", "outputs", "postconditions")
        return " ".join(self.receipt["verdicts"][name] for name in names)

    @property
    def degraded(self):
        """Apart from the emulation of a guest."""
        return [control for control in self.receipt["degraded"] if not control.startswith("virtualisation: ")]

    @property
    def exported(self):
        return sorted(str(path.relative_to(self.out)) for path in self.out.rglob("*") if path.is_file())

    def limit(self, name):
        (event,) = [event for event in self.receipt["limit_events"] if event["limit"] == name]
        return event

    def denial(self, what):
        (denial,) = [denial for denial in self.receipt["denials"] if denial["what"] == what]
        return denial


class Host:
    """A home that trusts one publisher and one approver."""

    def __init__(self, work):
        self.work = work
        self.runs = 0
        self.run_options = []
        self.add_key("publisher", "publisher")
        self.add_key("approver", "approver")
        if work.boundary.needs_guest:
            self.run_options = ["--allow-degraded"]  # a test may write its own host.json

    def add_key(self, name, *roles):
        if name in KEY_PAIRS:
            self.work.write(f"{name}.key", KEY_PAIRS[name][0]).chmod(0o600)
            self.work.write(f"{name}.pub", KEY_PAIRS[name][1])
        else:
            self.work.run("policyc", "keygen", name)
            KEY_PAIRS[name] = [(self.work.path / f"{name}.{kind}").read_bytes() for kind in ("key", "pub")]
        for role in roles:
            self.work.run("policyrun", "trust", "add", f"{name}.pub", "--role", role)

    def key_id(self, name):
        listed = self.work.run("policyrun", "trust", "list").stdout.splitlines()
        (line,) = [line for line in listed if line.endswith(f" {name}.pub")]
        return line.split()[0]

    def build(self, text, name="job", key="publisher"):
        if self.work.boundary is not PROCESS:
            # On the same line, so that each rule keeps its number.
            text = re.sub(r"(?m)^policy \w+ \{", rf"\g<0> boundary = {self.work.boundary.name};", text)
        self.work.write(f"{name}.policy", text)
        recipe = name, text, (self.work.path / f"{key}.key").read_bytes()
        if recipe in BUNDLES and not NAMES_A_FILE.search(text):
            self.work.write(f"{name}.bundle", BUNDLES[recipe])
        else:
            self.work.run("policyc", "build", f"{name}.policy", "--key", f"{key}.key", "-o", f"{name}.bundle")
            BUNDLES[recipe] = (self.work.path / f"{name}.bundle").read_bytes()

    def request(self, *command, options=(), approvers=("approver",), name="job", bundle="job"):
        request = f"{name}.request"
        self.work.run("policyc", "request", f"{bundle}.bundle", *options, "-o", request, "--", *command)
        for approver in approvers:
            self.approve(approver, name, bundle)

    def approve(self, key, name="job", bundle="job"):
        self.work.run(
            "policyc", "approve", f"{name}.request", "--bundle", f"{bundle}.bundle", "--key", f"{key}.key", "--yes"
        )  # fmt: skip

    def sign_without_policyc(self, request, name="job"):
        """Writes a request with this payload and the approver's signature. It is quick, and checks nothing."""
        kind, payload = REQUEST_TYPE.encode(), json.dumps(request, separators=(",", ":")).encode()
        key = load_pem_private_key((self.work.path / "approver.key").read_bytes(), None)
        signature = key.sign(b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload))
        payload, signature = (base64.b64encode(data).decode() for data in (payload, signature))
        envelope = {"payloadType": REQUEST_TYPE, "payload": payload, "signatures": [{"sig": signature}]}
        self.work.write(f"{name}.request", json.dumps(envelope))

    def run_command(self, *options, name="job", bundle="job"):
        self.runs += 1
        return [
            "policyrun", "run", f"{bundle}.bundle", f"{name}.request", *self.run_options, *options,
            "--out", f"out-{self.runs}", "--receipt", f"receipt-{self.runs}.json",
        ]  # fmt: skip

    def outcome(self, command, status, stdout="", stderr=""):
        """Reads the receipt, and checks what must hold after every run."""
        receipt_file = self.work.path / command[-1]
        assert receipt_file.exists(), f"exit {status} and no receipt\n{stderr}"
        self.work.run("policyrun", "verify", receipt_file, "--no-require-accepted")
        receipt = payload_of(receipt_file)["predicate"]
        assert receipt["accepted"] == (status == 0), stderr
        assert receipt["cleanup_confirmed"]
        if self.work.boundary is not PROCESS and receipt["policy"]:
            assert receipt["boundary"] == self.work.boundary.name
        assert cgroups_of(receipt["attempt"]) == []
        # Unlike `rglob`, this passes over a folder that another run removes meanwhile.
        assert not any(f".policyrun-{receipt['attempt']}" in folders + files for _, folders, files in os.walk(self.work.path))
        return Outcome(status, stdout, stderr, receipt, self.work.path / command[-3])

    def run(self, *options, status=0, name="job", bundle="job", **process_options):
        command = self.run_command(*options, name=name, bundle=bundle)
        result = self.work.run(*command, status=status, **process_options)
        return self.outcome(command, result.returncode, result.stdout, result.stderr)

    def start(self, *options, name="job", bundle="job", **process_options):
        """Starts a run in the background; `finish` waits for it."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            self.run_command(*options, name=name, bundle=bundle),
            **{**streams, **self.work.process_options(), **process_options},
            text=True,
        )

    def finish(self, process, status):
        stdout, stderr = process.communicate(timeout=300)
        assert status in (None, process.returncode), f"exit {process.returncode}\n{stderr}"
        return self.outcome(process.args, process.returncode, stdout, stderr)

    @contextmanager
    def held_before_the_start(self):
        """A run that has staged its files and now waits for the evidence log."""
        with open(self.work.home / "evidence/head", "r+") as head:
            fcntl.lockf(head, fcntl.LOCK_EX)
            process = self.start()
            wait_until(lambda: re.search(rf"-> POSIX +ADVISORY +WRITE +{process.pid} ", Path("/proc/locks").read_text()))
            yield process

    def refusal(self, *options, **keywords):
        """Runs a job that must not start, and returns the cause."""
        outcome = self.run(*options, status=125, **keywords)
        assert (outcome.reason, outcome.stdout, outcome.exported) == ("refused", "", [])
        assert outcome.verdicts == "skipped skipped skipped skipped"
        assert outcome.receipt["termination"]["detail"] in outcome.stderr
        return outcome.receipt["termination"]["detail"]

    def prepare_shell(self, script, body="", options=()):
        self.build(policy(body))
        self.request("sh", "-c", script, options=options)

    def shell(self, script, body="", options=(), **keywords):
        self.prepare_shell(script, body, options)
        return self.run(**keywords)

    def python(self, script, body="", options=(), **keywords):
        self.build(policy(body, "python.script"))
        self.work.write("main.py", script)
        self.request("python3", "/code/main.py", options=["--code", "main.py", *options])
        return self.run(**keywords)


def processes_with(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] if text.encode() in path.read_bytes() else []
        except OSError:
            pass
    return found


def cgroup_members(attempt):
    return [pid for folder in cgroups_of(attempt) for pid in Path(folder, "cgroup.procs").read_text().split()]

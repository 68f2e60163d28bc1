"""Sandboxes that the gateway makes before their job is known."""

import base64
import hashlib
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import struct
import subprocess
import time
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from support.gateway import AUTOMATIC, Gate
from support.gateway_agent import agent_of, children_of, code_of, eventually, stdout_of
from support.harness import BUILD
from support.jobs import cgroup_members, cgroups_of, payload_of, policy
from support.network_jobs import API, grant
from support.session_holder import session

PRELOAD = session('interpreter = python; preload = ["random"]')
LOOK = """
import json, os, random, subprocess, sys
print(json.dumps({
    "files": os.listdir("/tmp") + os.listdir("/dev/shm"),
    "processes": sum(b"sleep(60)" in open(f"/proc/{it}/cmdline", "rb").read() for it in os.listdir("/proc")
                     if it.isdigit() and int(it) not in (1, os.getpid())),
    "own": [random.random(), os.urandom(8).hex(), hash("a")],
}), flush=True)
for folder in "/tmp", "/dev/shm":
    open(folder + "/mine", "w").close()
sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
"""


def gate_for(work, body="", use="python.script", sessions=False, count=1):
    """It offers one policy, and keeps sandboxes for either its jobs or its sessions."""
    gate = Gate(work)
    gate.config["callers"]["agent"]["policies"].clear()
    boundary = f"boundary = {work.boundary.name}\n"
    gate.offer("job", policy(f"approval {{ {AUTOMATIC} }}\n{boundary}{body}", use))
    gate.configure(prepared_jobs=0 if sessions else count, prepared_sessions=count if sessions else 0)
    return gate


def notes_of(gate):
    return {path.name for path in gate.home.glob("prepared/*")}


def metric(agent, name):
    (line,) = [it for it in agent.server.call("GET", "/metrics").text.splitlines() if it.startswith(f"policygate_{name} ")]
    return int(line.split()[1])


def waiting(gate, agent, count=1):
    """The attempts whose sandboxes are ready."""
    eventually(lambda: metric(agent, "prepared_sandboxes") == count and len(notes_of(gate)) == count)
    return notes_of(gate)


def receipt_of(gate, job):
    return payload_of(gate.jobs / job["job_id"] / "receipt.json")["predicate"]


def run(agent, *command, **more):
    return agent.send({"policy": "job", "correlation_id": uuid.uuid4().hex, "command": list(command), **more})


def open_session(agent, **more):
    opened = agent.call("POST", "/v1/sessions", {"policy": "job", "correlation_id": uuid.uuid4().hex, **more})
    assert opened["state"] == "open", opened
    return lambda what, body=None: agent.call("POST", f"/v1/sessions/{opened['session_id']}/{what}", body)


def assert_apart(first, second):
    assert [(it["files"], it["processes"]) for it in (first, second)] == [([], 0), ([], 0)]
    assert not set(first["own"]) & set(second["own"])


@pytest.mark.boundaries
def test_two_jobs_share_nothing(work):
    gate = gate_for(work, "limits { grace = 100ms }", count=2)
    with agent_of(gate) as agent:
        attempts = waiting(gate, agent, 2)
        jobs = [agent.run(LOOK, "job") for _ in attempts]
        assert metric(agent, "prepared_used_total") == 2
    assert {receipt_of(gate, job)["attempt"] for job in jobs} == attempts
    assert_apart(*(json.loads(stdout_of(job)) for job in jobs))
    assert notes_of(gate) == set() and not any(map(cgroups_of, attempts))


@pytest.mark.boundaries
def test_two_open_sessions_share_nothing(work):
    gate = gate_for(work, PRELOAD, sessions=True, count=2)
    with agent_of(gate) as agent:
        attempts = waiting(gate, agent, 2)
        sessions = [open_session(agent) for _ in attempts]
        seen = [json.loads(post("steps", {"code": LOOK})["untrusted"]["stdout"]) for post in sessions]
        receipts = [receipt_of(gate, post("close")) for post in sessions]
    assert {receipt["attempt"] for receipt in receipts} == attempts
    assert len({receipt["session"]["id"] for receipt in receipts}) == 2
    assert_apart(*seen)


def test_two_jobs_share_no_key_of_their_brokers(work, network):
    gate = gate_for(work, grant('allow GET "/**"'), count=2)
    api = network.serve(API)
    (gate.home / "ca.pem").write_text(network.authority.pem)
    (gate.home / "host.json").write_text(json.dumps({"network": {"ca_file": "ca.pem"}}))
    script = f"""import socket, ssl, urllib.request
urllib.request.urlopen("https://{API}/")
from cryptography import x509
with ssl.create_default_context().wrap_socket(socket.create_connection(("{API}", 443)), server_hostname="{API}") as it:
    print(x509.load_der_x509_certificate(it.getpeercert(True)).public_key().public_numbers())"""
    with agent_of(gate) as agent:
        attempts = waiting(gate, agent, 2)
        jobs = [agent.run(script, "job") for _ in attempts]
    assert {receipt_of(gate, job)["attempt"] for job in jobs} == attempts
    assert len({stdout_of(job) for job in jobs} - {""}) == len(api.requests) == 2


@pytest.mark.boundaries
def test_a_job_gets_its_files_and_its_outputs_are_inspected(work):
    body = """process { stdin = 1KiB; workdir = "/in/tree/inner" }
        input tree { count = 0..1000; size = 2MiB; writable = true }
        output change { path = "a.patch"; type = patch; changes = "tree" }"""
    gate = gate_for(work, body, "shell.script")
    for number in range(300):
        work.write(f"gate/inputs/tree/inner/{number}", f"{number % 7}\n")
    work.write("gate/inputs/tree/large", "x" * 100_000)
    (gate.inputs / "tree/link").symlink_to("inner/1")
    os.utime(gate.inputs / "tree/inner/1", (0, 1_000_000))
    script = "cat - ../link; ls | wc -l; stat -c %s ../large; stat -c %Y 1; echo new > 2"
    with agent_of(gate) as agent:
        attempts = waiting(gate, agent)
        job = run(agent, "sh", "-c", script, stdin="typed\n", inputs={"tree": [{"folder": "inputs", "path": "tree"}]})
    assert stdout_of(job).split() == ["typed", "1", "300", "100000", "1000000"]
    (patch,) = job["result"]["untrusted"]["outputs"]
    assert patch["text"].count("diff --git") == 1 and patch["text"].endswith("-2\n+new\n")
    assert {receipt_of(gate, job)["attempt"]} == attempts


@pytest.mark.boundaries
def test_a_sessions_time_starts_when_it_is_taken(work):
    gate = gate_for(work, "limits { time = 3s; grace = 100ms; cpu_time = 1min }\n" + PRELOAD, sessions=True)
    with agent_of(gate) as agent:
        attempts = waiting(gate, agent)
        time.sleep(4.5)
        post = open_session(agent)
        assert post("steps", {"code": "1 + 1"})["state"] == "done"
        post("steps", {"code": "import time; time.sleep(60)"})
        receipt = receipt_of(gate, post("close"))
    assert ({receipt["attempt"]}, receipt["termination"]["reason"]) == (attempts, "time")


@pytest.fixture
def library(work):
    """A policy's text by which the interpreter preloads a module from this folder of the host."""
    module = work.write("library/packages/early.py", "import os\nversion, found = 1, os.listdir('/in/data')\n")
    work.path.chmod(0o755)
    return module, f"""filesystem {{ read "{module.parents[1]}" }}\ninput data {{}}
        {session('interpreter = python; preload = ["early"]')}"""


def preloaded(gate, agent):
    (attempt,) = waiting(gate, agent)

    def is_waiting_for_a_cell(process):
        return "cells.py" in Path(f"/proc/{process}/cmdline").read_text() and re.search("poll|select", Path(f"/proc/{process}/wchan").read_text())

    eventually(lambda: any(map(is_waiting_for_a_cell, cgroup_members(attempt))))


@pytest.mark.parametrize("more_paths, found", [("", []), (":/in/data", ["a"])])
def test_modules_are_preloaded_early_unless_they_could_come_from_the_request(work, library, more_paths, found):
    module, body = library
    gate = gate_for(work, f'{body}\nprocess {{ env PYTHONPATH = "{module.parent}{more_paths}" }}', sessions=True)
    with agent_of(gate) as agent:
        waiting(gate, agent) if more_paths else preloaded(gate, agent)
        post = open_session(agent, inputs={"data": [{"name": "a", "text": ""}]})
        answer = post("steps", {"code": "import early, os; print(early.found, os.listdir('/in/data'))"})
    assert answer["untrusted"]["stdout"] == f"{found} ['a']\n"


def test_a_module_that_was_upgraded_meanwhile_is_loaded_again(work, library):
    module, body = library
    gate = gate_for(work, f'{body}\nprocess {{ env PYTHONPATH = "{module.parent}" }}', sessions=True)
    with agent_of(gate) as agent:
        preloaded(gate, agent)
        module.write_text("version = 22\n")
        post = open_session(agent, inputs={"data": [{"name": "a", "text": ""}]})
        assert post("steps", {"code": "import early; print(early.version)"})["untrusted"]["stdout"] == "22\n"


def test_a_module_that_needs_the_request_is_tried_again_once(work, library):
    module, body = library
    module.write_text("import os\nos.mkdir(f'/tmp/{os.urandom(4).hex()}')\ntext = open('/in/data/a').read()\n")
    gate = gate_for(work, f'{body}\nprocess {{ env PYTHONPATH = "/tmp:{module.parent}" }}', sessions=True)
    with agent_of(gate) as agent:
        preloaded(gate, agent)
        post = open_session(agent, inputs={"data": [{"name": "a", "text": "here"}]})
        answer = post("steps", {"code": "import os, sys; print(sys.modules['early'].text, sum(len(it) == 8 for it in os.listdir('/tmp')))"})
    assert (answer["untrusted"]["stdout"], answer["untrusted"]["stderr"]) == ("here 2\n", "")


def test_a_failure_is_explained_from_a_packed_file(work):
    gate = gate_for(work, "input data {}")
    with closing(sqlite3.connect(gate.inputs / "a.db")) as database:
        database.executescript("pragma journal_mode = wal; create table a(b)")
    with agent_of(gate) as agent:
        script = "import sqlite3; sqlite3.connect('/in/data/a.db').execute('select * from a')"
        job = agent.run(script, "job", inputs={"data": [{"folder": "inputs", "path": "a.db"}]})
    assert job["result"]["causes"][0]["kind"] == "read_only"


def test_a_denial_during_the_preload_is_in_the_receipt(work, library):
    module, body = library
    module.write_text("import os\ntry: os.chroot('/')\nexcept OSError: pass\n")
    gate = gate_for(work, f'{body}\nprocess {{ env PYTHONPATH = "{module.parent}" }}', sessions=True)
    with agent_of(gate) as agent:
        preloaded(gate, agent)
        result = open_session(agent, inputs={"data": [{"name": "a", "text": ""}]})("close")["result"]
    assert "chroot" in [denial["what"] for denial in result["denials"]]


@pytest.fixture
def tool(work):
    """A program of the host, and a gateway whose policy runs it."""
    path = work.write("tools/bin/tool", "#!/bin/sh\necho old\n")
    path.chmod(0o755)
    work.path.chmod(0o755)
    return path, gate_for(work, f'filesystem {{ execute "{path.parents[1]}" }}\nprocess {{ run "{path}" }}', "shell.script")


def replace_program(path):
    path.write_text("#!/bin/sh\necho new\n")


def replace_folder(path):
    top = path.parents[1]
    shutil.copytree(top.rename(top.with_name("old")), top)
    replace_program(path)


@pytest.mark.parametrize("change, is_hashed", [(replace_program, True), (replace_folder, False)])
def test_a_job_never_gets_a_sandbox_from_before_a_change(tool, change, is_hashed):
    path, gate = tool
    with agent_of(gate) as agent:
        if is_hashed:
            waiting(gate, agent)
            assert stdout_of(run(agent, str(path))) == "old\n"
        attempts = waiting(gate, agent)
        change(path)
        job = run(agent, str(path))
    assert stdout_of(job) == "new\n" and receipt_of(gate, job)["attempt"] not in attempts
    assert not any(map(cgroups_of, attempts))


def test_a_key_that_was_copied_into_a_mount_meanwhile_is_hidden(tool):
    path, gate = tool
    with agent_of(gate) as agent:
        waiting(gate, agent)
        copy = shutil.copyfile(gate.home / "host.key", path.with_name("copy.key"))
        assert stdout_of(run(agent, "sh", "-c", f"wc -c < {copy}")) == "0\n"


def test_a_mount_that_the_host_made_meanwhile_is_seen(tool, network):
    """`network` gives the test its own mount namespace."""
    path, gate = tool
    other = gate.work.write("other", "#!/bin/sh\necho new\n")
    (gate.home / "host.json").write_text('{"allow_degraded": true}')
    with agent_of(gate) as agent:
        waiting(gate, agent)
        subprocess.run(["mount", "--bind", other, path], check=True)
        try:
            assert "new" in stdout_of(run(agent, "sh", "-c", f"cat {path}"))
        finally:
            subprocess.run(["umount", path], check=True)


@pytest.mark.parametrize("revoked", ["key", "bundle"])
def test_a_revocation_discards_those_that_wait(work, revoked):
    gate = gate_for(work, PRELOAD, sessions=True)
    gate.configure(prepared_jobs=1)
    with agent_of(gate) as agent:
        attempts = waiting(gate, agent, 2)
        what = ["--bundle", "sha256:" + payload_digest(gate.folder / "job.bundle")]
        if revoked == "key":
            what = [work.run("policyc", "show", "publisher.pub").stdout.split()[-1]]
        work.run("policyrun", "trust", "revoke", *what, "--home", gate.home)
        waiting(gate, agent, 0)
        assert not any(map(cgroups_of, attempts))
        assert code_of(run(agent, "python3", "-c", "")) == "forbidden"


def test_a_changed_bundle_discards_those_that_wait(work):
    gate = gate_for(work)
    with agent_of(gate) as agent:
        waiting(gate, agent)
        (copy,) = gate.home.glob("gateway/bundles/" + payload_digest(gate.folder / "job.bundle") + ".bundle")
        shutil.copyfile(gate.folder / "python.bundle", copy)
        job = run(agent, "python3", "-c", "print(1)")
    assert job["state"] == "rejected" and "bundle differs" in job["detail"]


def payload_digest(path):
    return hashlib.sha256(base64.b64decode(json.loads(path.read_text())["payload"])).hexdigest()


@pytest.mark.parametrize("program", ["bin/policyrun", "libexec/policyc/policyc-init"])
def test_an_upgrade_discards_those_that_wait(work, program):
    gate = gate_for(work)
    for name in ("bin", "libexec"):
        shutil.copytree(BUILD / name, work.path / "installed" / name, ignore=shutil.ignore_patterns("policyc") if name == "bin" else None)
    work.environment["PATH"] = f"{work.path}/installed/bin:{work.environment['PATH']}"
    with agent_of(gate) as agent:
        attempts = waiting(gate, agent)
        Path(shutil.copy(BUILD / program, work.path / "new")).replace(work.path / "installed" / program)
        job = run(agent, "python3", "-c", "print(1)")
    assert stdout_of(job) == "1\n" and receipt_of(gate, job)["attempt"] not in attempts


@pytest.mark.parametrize("victim", ["runner", "sandbox", "gateway"])
def test_nothing_is_left_of_one_that_was_killed(work, victim):
    gate = gate_for(work)
    with agent_of(gate, killed=victim == "gateway") as agent:
        (attempt,) = waiting(gate, agent)
        (runner,) = children_of(agent.server.process)
        if victim == "gateway":
            agent.kill()
        else:
            os.kill(runner if victim == "runner" else children_of(runner)[0], signal.SIGKILL)
            eventually(lambda: notes_of(gate) - {attempt})
            assert stdout_of(run(agent, "python3", "-c", "print(1)")) == "1\n"
        eventually(lambda: attempt not in notes_of(gate))
    assert cgroups_of(attempt) == []
    assert len(work.run("policyrun", "jobs", "--home", gate.home).stdout.splitlines()) == (victim != "gateway")


def test_a_new_gateway_has_pandas_ready(work):
    gate = Gate(work)
    del gate.config["prepared_jobs"], gate.config["prepared_sessions"]
    gate.configure()
    with agent_of(gate) as agent:
        attempts = waiting(gate, agent, 6)
        post = open_session(agent, policy="python")
        assert post("steps", {"code": "import sys; print('pandas' in sys.modules)"})["untrusted"]["stdout"] == "True\n"
        assert receipt_of(gate, post("close"))["attempt"] in attempts


def test_none_is_prepared_if_the_operator_wants_none(work):
    gate = gate_for(work, PRELOAD, count=0)
    with agent_of(gate) as agent:
        assert stdout_of(run(agent, "python3", "-c", "print(1)")) == "1\n"
        assert (metric(agent, "prepared_used_total"), children_of(agent.server.process)) == (0, [])


@pytest.mark.parametrize("changed, refusal", [(None, ""), ("roles", "trusted only as approver"), ("signatures", "needs 1 signature")])
def test_the_bundles_signatures_count_as_they_are_when_the_order_comes(host, changed, refusal):
    """A gateway would refuse these itself, so this speaks to the runner."""
    work = host.work
    host.prepare_shell("true")
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    command = ["policyrun", "prepare", "job.bundle"]
    with ours, theirs, subprocess.Popen(command, stdin=theirs, stderr=subprocess.PIPE, text=True, **work.process_options()) as runner:
        ours.settimeout(300)
        assert ours.recv(1) == b"r"
        if changed == "roles":
            trust = work.home / "trust.json"
            trust.write_text(trust.read_text().replace('"publisher"\n', '"approver"\n'))
        elif changed == "signatures":
            bundle = work.path / "job.bundle"
            bundle.write_text(json.dumps(json.loads(bundle.read_text()) | {"signatures": []}))
        ours.send(b"".join(struct.pack("Q", len(path)) + path for path in (b"job.request", b"", b"", b"", b"")))
        errors = runner.communicate(timeout=300)[1]
    assert runner.returncode == (125 if changed else 0) and refusal in errors, errors

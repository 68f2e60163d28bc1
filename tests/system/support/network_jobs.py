"""Jobs that use the network, and what their receipts say of it."""

import io
import json
import zipfile
from pathlib import Path

from support.jobs import policy

API = "api.example.test"
OTHER = "other.example.test"
INNER = "127.0.0.9"  # where a mock stands for a service that is not public
TOKEN = "tok-4f9c2e71d8b35a60"
SECRET = 'secret token { purpose = "A test"; header = "Authorization: Bearer {}"; lifetime = 5min }\n'
PLAIN = 'protocol = http because "a test"'
RANGE = f'addresses = ["{INNER}/32"] because "a test"'
OUTPUT = 'output result { path = "a.json"; type = json; when = always }\n'


def grant(*lines, host=API, name="api"):
    return "\n".join([f"network {name} {{", 'purpose = "A test"', f'host = "{host}"', *lines, "}\n"])


def secrets(host, *names):
    """The `secrets` of a host.json that gives TOKEN to these hosts."""
    host.work.environment["TOKEN"] = TOKEN
    return {"token": {"env": "TOKEN", "hosts": list(names)}}


def prepare(host, script, body):
    """Approves a job that runs `script` with all of network_client.py at hand."""
    host.build(policy(body, "python.script"))
    host.work.write("code/client.py", Path(__file__).with_name("network_client.py").read_text())
    host.work.write("code/main.py", f"from client import *\n{script}\n")
    host.request("python3", "/code/main.py", options=["--code", "code"])


def run(host, script, body, status=0):
    """The outcome, and each value that the job reported."""
    prepare(host, script, body)
    outcome = host.run(status=status)
    return outcome, [json.loads(line) for line in outcome.stdout.splitlines()]


def ask(host, body, *calls, status=0):
    """Runs a job that reports each of the expressions in `calls`."""
    return run(host, "\n".join(f"report({call})" for call in calls), body, status)


def statuses(answers):
    return [answer["status"] for answer in answers]


def decisions(outcome, **fields):
    """The decisions that have these fields, leaving out names that were resolved."""
    listed = [it for it in outcome.receipt.get("decisions", []) if it["kind"] != "name" or not it["allowed"]]
    return [it for it in listed if all(it.get(name) == value for name, value in fields.items())]


def count(outcome, **fields):
    return sum(decision["count"] for decision in decisions(outcome, **fields))


def denied(outcome):
    return sorted({(it["kind"], it["what"]) for it in outcome.receipt["denials"] if it["kind"] != "syscall"})


def rule_of(host, text, name="job"):
    """The place of the one line of the policy that holds `text`."""
    lines = (host.work.path / f"{name}.policy").read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return f"{name}.policy:{number}"


def serve_files(network, files, name=API):
    def answer(request):
        kind, body = files[request.target]
        request.reply(body=body, headers={"Content-Type": kind})

    return network.serve(name, answer)


def bolt_wheel():
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("bolt.py", "print('installed')")
        archive.writestr("bolt-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: bolt\nVersion: 1.0\n")
        archive.writestr("bolt-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("bolt-1.0.dist-info/RECORD", "")
    return wheel.getvalue()

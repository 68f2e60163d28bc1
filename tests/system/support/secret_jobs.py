"""Jobs that use a secret, and the search for it in all that they leave behind."""

import base64
import json
from urllib.parse import quote

from support.network_jobs import API, SECRET, grant

# Its encodings all differ from it, and the two alphabets of base64 from each other.
VALUE = "tok/4f9c+2e71~~~d8b35a60"
BODY = SECRET + grant('allow [GET, POST] "/**"', "credential = token")
COMMANDS = {"issue": ["./issue"], "revoke": ["./revoke"]}
# A file in `live` stands for a credential that the service would accept.
READ_MESSAGE = 'message=$(cat); echo "$message" >> calls; id=${message#*\\"credential_id\\":\\"}; id=${id%%\\"*}'


def spellings():
    data = VALUE.encode()
    shifted = [base64.b64encode(b"xx"[:shift] + data).decode() for shift in range(3)]
    return [VALUE, *shifted, base64.urlsafe_b64encode(data).decode(), data.hex(), data.hex().upper(), quote(VALUE, safe="")]


def assert_absent(data, place=""):
    text = data.decode("latin-1") if isinstance(data, bytes) else data
    # Without their ends, which in base64 depend on the neighbours.
    assert [form for form in spellings() if form[4:-4] in text] == [], place


def assert_no_trace(host, outcome=None):
    """Searches every name and file of the workspace but the secret's source, and the run's own words."""
    for path in host.work.path.rglob("*"):
        assert_absent(str(path))
        if path.is_file() and path.suffix != ".token":
            assert_absent(path.read_bytes(), path)
    if outcome:
        assert_absent(outcome.stdout + outcome.stderr + json.dumps(outcome.receipt))


def command(host, name, script):
    host.work.write(f"home/{name}", f"#!/bin/sh\nset -e\n{READ_MESSAGE}\n{script}\n").chmod(0o755)


def supply(host, network, source="env", **settings):
    """Gives VALUE to jobs as `token`. Every alert is appended to home/alerts."""
    if source == "env":
        host.work.environment["TOKEN"] = VALUE
    else:
        host.work.write("home/value.token", VALUE + "\n")
    if source == "command":
        command(host, "issue", 'mkdir -p live; touch "live/$id"; cat value.token')
        command(host, "revoke", 'rm -f "live/$id"')
    origin = {"env": {"env": "TOKEN"}, "file": {"file": "value.token"}, "command": COMMANDS}[source]
    secret = {**origin, "hosts": [API], **settings}
    network.configure(host, secrets={"token": secret}, alert=["sh", "-c", "cat >> alerts"])


def json_lines(host, name):
    path = host.work.home / name
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def alerts(host):
    return [(alert["kind"], alert["detail"]) for message in json_lines(host, "alerts") for alert in message["alerts"]]


def live(host):
    return [path.name for path in host.work.home.glob("live/*")]

"""`protocol = tcp`: real psql and PostgreSQL, and plain sockets for all that a database would not show."""

import glob
import os
import shutil
import socket
import socketserver
import subprocess
import tempfile
from contextlib import suppress

import pytest

from support.harness import PROJECT
from support.jobs import policy, processes_with, wait_until
from support.manual import blocks
from support.network_jobs import API, INNER, SECRET, TOKEN, ask, decisions, grant, prepare, rule_of, run, secrets

DB = "db.example.test"
DB_ADDRESS = "10.4.0.7"
CACHE = "cache.example.test"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}
TALK = """
def talk(host, port, data=b""):
    '''Waits for the greeting, sends `data`, closes its half, and reads to the end.'''
    heard = b""
    try:
        with socket.create_connection((host, port)) as stream:
            heard = stream.recv(99)
            stream.sendall(data)
            stream.shutdown(socket.SHUT_WR)
            while piece := stream.recv(65536):
                heard += piece
    except OSError as error:
        return "refused" if isinstance(error, ConnectionRefusedError) else "reset"
    return heard.decode() if len(heard) < 99 else len(heard)
"""


def stream(*lines, host=DB, port=5432, name="db"):
    return grant('protocol = tcp because "a test"', f"port = {port}", *lines, host=host, name=name)


class Echo(socketserver.ThreadingTCPServer):
    """Greets first, and repeats all that it was sent only once the client has closed its half."""

    def __init__(self, address, port, greeting):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, port), None)
        self.greeting = greeting.encode()
        self.heard = []
        self.ended = 0  # connections that the client closed in order

    def finish_request(self, request, client_address):
        self.heard.append(heard := bytearray())
        with suppress(OSError):
            request.sendall(self.greeting)
            while piece := request.recv(65536):
                heard += piece
            self.ended += 1
            request.sendall(heard)


def echo(network, name=DB, port=5432, address=None, greeting="hello "):
    address = address or network.resolver.addresses.get(name, [None])[0] or next(network.unused_addresses)
    network.resolver.addresses.setdefault(name, [address])
    return network.start(Echo(address, port, greeting))


@pytest.fixture
def psql(network):
    """Starts PostgreSQL with TLS on the database's port 5432, and gives the path of its client."""
    found = sorted(glob.glob("/usr/lib/postgresql/*/bin/postgres"))
    if not found:
        pytest.skip("PostgreSQL is not installed")
    programs = found[-1].removesuffix("/postgres")
    subprocess.run(["ip", "addr", "add", DB_ADDRESS, "dev", "lo"], check=True)
    network.resolver.addresses[DB] = [DB_ADDRESS]
    with tempfile.TemporaryDirectory(prefix="policyc-test-") as data:
        shutil.chown(data, NOBODY["user"])
        subprocess.run([f"{programs}/initdb", "-N", "-Atrust", "-Ujob", "--no-locale", data], check=True, capture_output=True, **NOBODY)
        with open(f"{data}/pg_hba.conf", "a") as rules:
            rules.write("host all all all trust\n")
        with open(f"{data}/server.key", "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as identity:
            identity.write(network.authority.identity(DB))
        shutil.chown(identity.name, NOBODY["user"])
        options = ["-D", data, "-F", "-h", DB_ADDRESS, "-k", "", "--ssl=on", "--ssl_cert_file=server.key"]
        server = subprocess.Popen([found[-1], *options], stderr=subprocess.DEVNULL, **NOBODY)
        try:
            wait_until(lambda: server.poll() or subprocess.run([f"{programs}/pg_isready", "-q", "-h", DB_ADDRESS]).returncode == 0)
            yield f"{programs}/psql"
        finally:
            server.terminate()
            server.wait()


def test_psql_reaches_the_granted_database_and_no_other_port(host, network, psql):
    other = echo(network, port=5433)
    network.configure(host)
    client = f"{psql} -XAtq -h {DB} -U job -d postgres"
    script = f"""seq 1000 | PGSSLMODE=disable {client} -c 'create table t (n int)' -c 'copy t from stdin' -c 'select sum(n) from t'
PGSSLMODE=verify-full PGSSLROOTCERT=/code/ca.pem {client} -c 'select ssl from pg_stat_ssl where pid = pg_backend_pid()'
{client} -p 5433 -c 'select 1' || echo refused"""
    (example,) = [text for text in blocks(PROJECT / "docs/network.md", "policy") if "protocol = tcp" in text]
    host.build(example)
    host.work.write("code/ca.pem", network.authority.pem)
    host.request("sh", "-c", script, options=["--code", "code"])
    outcome = host.run()
    assert (outcome.stdout, other.heard) == ("500500\nt\nrefused\n", []) and "Connection refused" in outcome.stderr
    (used,) = decisions(outcome, allowed=True)
    assert (used["method"], used["url"], used["address"]) == ("CONNECT", f"tcp://{DB}:5432", DB_ADDRESS)
    assert used["rule"] == rule_of(host, "network database") and used["sent_bytes"] > 3893 and used["received_bytes"] > 100
    denial = outcome.denial(DB)
    assert denial["action"] == "ECONNREFUSED" and 'protocol = tcp because "…"; port = 5433' in denial["allowed_by"]
    assert "detail" not in used and "uncertain_effects" not in outcome.receipt


@pytest.mark.boundaries
@pytest.mark.identities("root", "user")
def test_each_host_and_port_leads_to_its_own_server(host, network):
    subprocess.run(["ip", "addr", "add", "fd00::7/128", "dev", "lo", "nodad"], check=True)
    network.serve(DB)
    network.serve(API)
    network.serve("search.test", port=9200, tls=False)
    places = [(DB, 5432), (DB, 6379), (CACHE, 5432), ("11.0.0.200", 5432), ("11.0.0.200", 1), ("fd00::7", 5432), ("localhost", 5432)]
    body = grant('allow GET "/"', host="*.example.test") + stream(host="search.test", port=9200)
    for index, (name, port) in enumerate(places):
        address = {"localhost": "127.0.0.1", DB: None, CACHE: None}.get(name, name)
        echo(network, name, port, address, f"{index} ")
        ranges = {"localhost": '"127.0.0.1", "::1"', "fd00::7": '"fd00::7"'}.get(name)
        lines = [f'addresses = [{ranges}] because "a test"'] if ranges else []
        body += stream(*lines, host=f"[{name}]" if ":" in name else name, port=port, name=f"s{index}")
    network.configure(host)
    script = f"""{TALK}
report([talk(*place, b"a") for place in {places!r}])
report([talk(*place) for place in [(API, 5432), ("{CACHE}", 6379), ("11.0.0.200", 2), ("localhost", 6379)]])
report([call("https://{DB}/", proxy=proxy)["status"] for proxy in (False, True)] + [urlopen(url)["status"] for url in ("https://{DB}/", "http://search.test:9200/")])
report(talk("{DB}", 5432, bytes(900_000)))
tunnel = socket.create_connection(urlsplit(os.environ["HTTPS_PROXY"]).netloc.split(":"))
tunnel.sendall(head("CONNECT {CACHE}:5432").encode() + b"early")
tunnel.shutdown(socket.SHUT_WR)
report([tunnel.makefile().read(), os.environ["NO_PROXY"]])
"""
    outcome, (granted, closed, web, long, tunnel) = run(host, script, body)
    assert granted == [f"{index} a" for index in range(len(places))]
    assert (closed, web, long) == (["refused"] * 4, [200] * 4, 900_002)
    assert tunnel == ["HTTP/1.1 200 OK\n\n2 early", f"localhost,127.0.0.1,::1,11.0.0.200,fd00::7,{CACHE},{DB},search.test"]
    assert {it.get("url") for it in decisions(outcome, allowed=False)} == ({None, f"tcp://{CACHE}:6379", "tcp://11.0.0.200:2"} if host.work.boundary.records_closed_ports else set())
    (used,) = decisions(outcome, url=f"tcp://{DB}:5432")
    assert (used["count"], used["sent_bytes"], used["received_bytes"]) == (2, 900_001, 900_005)
    assert "uncertain_effects" not in outcome.receipt


def test_a_stream_keeps_to_its_addresses_and_quotas(host, network):
    settings = {"requests": "requests = 1", "upload": "upload = 10B", "download": "download = 22B", "inner": "", "absent": ""}
    servers = {name: echo(network, f"{name}.test", address=INNER if name == "inner" else None) for name in list(settings)[:4]}
    network.configure(host)
    body = "".join(stream(line, host=f"{name}.test", name=f"by_{name}") for name, line in settings.items())
    script = f"{TALK}\nfor name in {list(settings)}: report([talk(name + '.test', 5432, data) for data in (b'0123456789', b'!')])"
    outcome, answers = run(host, script, body, status=123)
    assert answers == [["hello 0123456789", "reset"]] * 3 + [["reset", "reset"]] * 2
    assert [(it["limit"], it["network"]) for it in outcome.receipt["limit_events"]] == [(name, f"by_{name}") for name in list(settings)[:3]]
    assert [b"".join(servers[name].heard) for name in ("requests", "upload")] == [b"0123456789"] * 2
    assert servers["inner"].heard == [] and INNER in outcome.denial("inner.test")["allowed_by"]
    assert "cannot resolve" in decisions(outcome, host="absent.test", allowed=True)[0]["detail"]
    assert [it["url"] for it in outcome.receipt["uncertain_effects"]] == ["tcp://download.test:5432"]


def test_a_stream_is_reset_when_its_block_expires(host, network):
    echo(network)
    network.configure(host)
    script = f"""{TALK}
try:
    socket.create_connection(("{DB}", 5432)).makefile().read()
except ConnectionResetError:
    report(talk("{DB}", 5432))
"""
    outcome, answers = run(host, script, stream("expires = 2s"), status=123)
    assert (answers, outcome.limit("expires")["network"]) == (["reset"], "db")


def test_what_a_job_writes_just_before_it_exits_arrives(host, network):
    server = echo(network, greeting="")
    asked = network.resolver.finish_request
    # The broker is still looking the name up when the job is gone.
    network.resolver.finish_request = lambda *question: (wait_until(lambda: not processes_with(mark)), asked(*question))
    network.configure(host)
    host.build(policy(stream(), "python.script"))
    mark = f"last words of {host.work.path.name}"
    host.request("python3", "-c", f"import socket; socket.create_connection(('{DB}', 5432)).sendall(b'{mark}')")
    outcome = host.run()
    wait_until(lambda: server.ended)
    assert server.heard == [mark.encode()] and "uncertain_effects" not in outcome.receipt


def test_a_stream_that_a_stop_cuts_is_an_uncertain_effect(host, network):
    server = echo(network)
    network.configure(host)
    prepare(host, f"stream = socket.create_connection(('{DB}', 5432))\nstream.sendall(b'COMMIT')\nstream.makefile().read()", stream())
    process = host.start()
    wait_until(lambda: server.heard == [b"COMMIT"] or process.poll() is not None)
    host.work.run("policyrun", "stop", "--all")
    outcome = host.finish(process, 124)
    (effect,) = outcome.receipt["uncertain_effects"]
    assert (effect["method"], effect["url"]) == ("CONNECT", f"tcp://{DB}:5432") and "stop" in effect["cause"]
    assert decisions(outcome, allowed=True)[0]["sent_bytes"] == 6


def test_a_secret_of_another_host_is_masked_in_a_stream(host, network):
    echo(network, greeting=f"stored: {TOKEN}")
    network.configure(host, secrets=secrets(host, API))
    body = SECRET + grant('allow GET "/"', "credential = token") + stream()
    _, answers = ask(host, body, f"socket.create_connection(('{DB}', 5432)).recv(99).decode()")
    assert answers == ["stored: " + "*" * len(TOKEN)]


def test_reviewers_see_streams_and_websockets(host):
    run = host.work.run
    host.work.write("ceiling.policy", 'import std.ceiling\npolicy top { purpose = "A test"; use ceiling.brokered }')
    for body, shown in [
        (grant('allow WEBSOCKET "/live" because "it is pushed"'), ["allow WEBSOCKET /live", "it is pushed"]),
        (stream("requests = 3"), [f"db: tcp://{DB}:5432", "ANY BYTES", "connections 3, upload 1MiB", 'because "a test"']),
    ]:
        host.build(policy(body))
        assert "beyond" in run("policyc", "check", "job.policy", "--within", "ceiling.policy", status=1).stderr
        host.request("sh", approvers=())
        for command in ["show job.bundle", "approve job.request --bundle job.bundle --key approver.key --yes"]:
            text = run("policyc", *command.split()).stdout
            assert [part for part in shown if part not in text] == []
    for question, status, words in [
        (f"tcp {DB}:5432", 0, "protocol = tcp"),
        (f"tcp {DB}:22", 1, "port = 22"),
        (f"tcp {DB}:5432 --address 10.0.0.1", 1, "private"),
        (f"request DELETE https://{DB}:5432/", 0, "inside a TCP stream"),
        (f"request WEBSOCKET wss://{API}/live", 1, 'allow WEBSOCKET "/live" because'),
    ]:
        assert words in run("policyc", "query", "job.policy", *question.split(), status=status).stdout

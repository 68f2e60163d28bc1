"""`policygate serve`: who is answered, what bad requests get, and how it starts and stops."""

import json
import os
import re
import select
import shutil
import signal
import socket
import ssl
import time
from contextlib import ExitStack, closing, suppress
from email.utils import parsedate_to_datetime

import jsonschema
import pytest

from support.gateway import Gate
from support.gateway_http import TOKENS, configure, proposal, read_answer, serving
from support.gateway_load import run_load
from support.harness import PROJECT, Workspace
from support.jobs import wait_until
from support.manual import blocks
from support.network import PUBLIC

ALICE, BOB = TOKENS["alice"], TOKENS["bob"]
GET = b"GET /v1/policies HTTP/1.1\r\nHost: localhost\r\n"
POST = b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
LARGEST = 64 << 10


def post(body):
    return POST + b"Content-Length: %d\r\n\r\n" % len(body) + body


@pytest.fixture(scope="module")
def server():
    """Whoever runs pytest is the caller alice."""
    with Workspace() as work:
        config = configure(work, largest_proposal_bytes=LARGEST)
        with serving(work, config, "--socket", "gateway.sock", "--monitor", "alice") as started:
            yield started


def start_sleeper(server, token=None):
    path = "/v1/jobs/" + server.call("POST", "/v1/jobs", proposal("sleep 100"), token=token).json["job_id"]
    wait_until(lambda: server.call("GET", path, token=token).json["state"] == "running")
    return path


def refusal_to_start(work, config, *options):
    return work.run("policygate", "serve", "--config", config, *options, status=2, timeout=30).stderr


def test_real_replies_fit_the_description(server):
    description = server.call("GET", "/openapi.json").json
    for schema in description["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)
    unseen = {(method, path) for path, methods in description["paths"].items() for method in methods}

    def validate(value, content):
        ((kind, media),) = [item for item in content.items() if item[0] != "text/event-stream"]
        jsonschema.Draft202012Validator({**media.get("schema", {}), "components": description["components"]}).validate(value)
        return kind

    def call(status, method, route, body=None, query="", job_id="", path="", **options):
        operation = description["paths"][route][method]
        if body and status == 200:
            validate(body, operation["requestBody"]["content"])
        answer = server.call(method.upper(), route.format(job_id=job_id, session_id=job_id, path=path, digest=path, export=1) + query, body, **options)
        assert answer.status == status, answer.text
        value = answer.json if answer.fields.get_content_type() == "application/json" else answer.text
        assert validate(value, operation["responses"][str(status)]["content"]) == answer.fields.get_content_type()
        unseen.discard((method, route))
        return value

    for route in ("/v1/policies", "/healthz", "/readyz", "/console", "/metrics", "/openapi.json"):
        call(200, "get", route)
    first = proposal("echo hello")
    job = call(200, "post", "/v1/jobs", first, "?wait=60")
    assert job["result"]["untrusted"]["stdout"] == "hello\n"
    assert call(200, "post", "/v1/jobs", first) == job == call(200, "get", "/v1/jobs/{job_id}", job_id=job["job_id"])
    waiting = call(200, "post", "/v1/jobs", proposal("true", policy="reviewed"))
    assert waiting["state"] == "waiting"
    as_reviewer = {"job_id": waiting["job_id"], "token": TOKENS["rita"]}
    call(200, "get", "/v1/approvals", **as_reviewer)
    call(200, "get", "/v1/approvals/{job_id}", **as_reviewer)
    call(404, "get", "/v1/approvals/{job_id}/files/{path}", path="code/absent", **as_reviewer)
    call(400, "post", "/v1/approvals/{job_id}", {"key": "none"}, **as_reviewer)
    call(200, "get", "/v1/jobs", query="?limit=1")
    for name in ("stdout", "stderr", "receipt"):
        call(200, "get", "/v1/jobs/{job_id}/" + name, job_id=job["job_id"])
    call(404, "get", "/v1/jobs/{job_id}/outputs/{path}", job_id=job["job_id"], path="a/b")
    call(200, "delete", "/v1/files/{digest}", path=call(200, "post", "/v1/files", {"any": "bytes"})["digest"])
    call(200, "post", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"})
    assert call(200, "post", "/v1/jobs/{job_id}/cancel", job_id=waiting["job_id"])["state"] == "cancelled"
    call(409, "post", "/v1/jobs", {**first, "command": ["sh", "-c", "true"]})
    call(400, "post", "/v1/jobs", {"policy": 1})
    call(401, "get", "/v1/policies", token="wrong")
    call(404, "get", "/v1/jobs/{job_id}", job_id=job["job_id"], token=BOB)
    call(404, "post", "/v1/jobs/{job_id}/cancel", job_id=job["job_id"], token=BOB)

    session = {"job_id": call(200, "post", "/v1/sessions", {"policy": "shell", "correlation_id": "steps"})["session_id"]}
    assert call(200, "get", "/v1/sessions")["sessions"] == [call(200, "get", "/v1/sessions/{session_id}", **session)]
    for step, state in [
        ({"command": ["sh", "-c", "read line"], "background": True}, "running"),
        ({"signal": 1}, "done"),
        ({"wait": 1}, "signalled"),
        ({"write": [{"path": "/tmp/a", "base64": "/w=="}]}, "done"),
        ({"read": "/tmp/a"}, "done"),
        ({"list": "/tmp"}, "done"),
        ({"read": "/tmp/absent"}, "failed"),
    ]:
        assert call(200, "post", "/v1/sessions/{session_id}/steps", step, **session)["state"] == state
    call(403, "post", "/v1/sessions/{session_id}/steps", {"code": "1"}, **session)
    call(200, "post", "/v1/sessions/{session_id}/export", **session)
    call(404, "get", "/v1/sessions/{session_id}/exports/{export}/{path}", path="absent", **session)
    assert call(200, "get", "/v1/sessions/{session_id}/steps", **session)["steps"][0]["words"] == ["sh", "-c", "read line"]
    assert call(200, "post", "/v1/sessions/{session_id}/close", **session)["result"]["accepted"]
    call(409, "post", "/v1/sessions/{session_id}/steps", {"list": "/tmp"}, **session)
    assert unseen == set()


BAD_REQUESTS = {
    "not HTTP": (b"hello\r\n", 400, "not HTTP"),
    "bare line feeds": (b"GET /healthz HTTP/1.1\n\n", 400, "carriage return"),
    "no host": (b"GET /healthz HTTP/1.1\r\n\r\n", 400, "one Host"),
    "a host with a user": (GET.replace(b"localhost", b"a@localhost") + b"\r\n", 400, "not a host"),
    "a URL with a user": (GET.replace(b"/v1", b"http://a@localhost/v1") + b"\r\n", 400, "no user name"),
    "a URL without a host": (GET.replace(b"/v1", b"http:///v1") + b"\r\n", 400, "must have a host"),
    "another URL scheme": (GET.replace(b"/v1", b"ftp://localhost/v1") + b"\r\n", 400, "neither a path"),
    "a URL from a page": (GET.replace(b"/v1", b"http://localhost/v1") + b"Origin: null\r\n\r\n", 403, "web pages"),
    "an escaped slash": (GET.replace(b"v1/", b"v1%2F") + b"\r\n", 404, "/openapi.json"),
    "a long target": (GET.replace(b"policies", b"a" * 40_000), 414, "longer than 32768"),
    "an expectation": (GET + b"Expect: magic\r\n\r\n", 417, "100-continue"),
    "an unknown method": (GET.replace(b"GET", b"get") + b"\r\n", 501, "GET, HEAD, POST"),
    "long head": (GET + b"A: " + b"a" * 40_000, 431, "longer than 32768"),
    "many fields": (GET + b"A: a\r\n" * 300 + b"\r\n", 431, "limit"),
    "two framings": (POST + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n", 400, "Transfer-Encoding"),
    "negative length": (POST + b"Content-Length: -1\r\n\r\n", 400, "Content-Length"),
    "bad chunk": (CHUNKED + b"zz\r\n", 400, "chunk"),
    "announced too large": (POST + b"Content-Length: 99999999999\r\n\r\n", 413, "larger than 64KiB"),
    "too large to continue": (POST + b"Expect: 100-continue\r\nContent-Length: 65537\r\n\r\n", 413, "64KiB"),
    "sent too large": (post(b" " * 2_000_000), 413, "64KiB"),
    "chunks too large": (CHUNKED + (b"400\r\n" + b" " * 1024 + b"\r\n") * 65, 413, "64KiB"),
    "largest body": (post(b" " * LARGEST), 400, "not JSON"),
    "cut JSON": (post(b'{"policy": '), 400, "not JSON"),
    "deep JSON": (post(b"[" * 60_000), 400, "not JSON"),
    "not UTF-8": (post(b'"\xff"'), 400, "not JSON"),
    "a form": (post(b"{}").replace(b"application/json", b"text/plain"), 415, "application/json"),
    "compressed": (POST + b"Content-Encoding: gzip\r\n\r\n", 415, "uncompressed"),
    "a stranger's body": (POST + b"Authorization: Bearer x\r\nContent-Length: 9\r\n\r\n", 401, "no caller has"),
    "another scheme": (GET + b"Authorization: Basic eA==\r\n\r\n", 401, "Bearer TOKEN"),
    "an empty token": (GET + b"Authorization: Bearer\r\n\r\n", 401, "Bearer TOKEN"),
    "two tokens": (GET + f"Authorization: Bearer {BOB}\r\n".encode() * 2 + b"\r\n", 401, "one token"),
    "a public route's body": (GET.replace(b"v1/policies", b"healthz") + b"Content-Length: 9\r\n\r\n", 400, "no body"),
    "no route": (GET.replace(b"policies", b"jobs/../policies") + b"\r\n", 404, "/openapi.json"),
    "a method": (GET.replace(b"GET", b"DELETE") + b"\r\n", 405, "takes GET"),
    "a long wait": (GET.replace(b"policies", b"jobs/a?wait=61") + b"\r\n", 400, "up to 60"),
    "a query": (GET.replace(b"policies", b"policies?wait=1") + b"\r\n", 400, "no query"),
    "an origin": (GET + b"Origin: https://example.test\r\n\r\n", 403, "web pages"),
    "an image tag": (GET + b"Sec-Fetch-Site: cross-site\r\n\r\n", 403, "web pages"),
    "a preflight": (GET.replace(b"GET", b"OPTIONS") + b"Origin: null\r\n\r\n", 403, "web pages"),
}


@pytest.mark.parametrize("name", BAD_REQUESTS)
def test_a_bad_request_is_told_why(server, name):
    data, status, cause = BAD_REQUESTS[name]
    answer = server.raw(data)
    assert answer.status == status and cause in answer.json["error"]["message"], answer.text
    assert not [name for name in answer.fields if name.lower().startswith("access-control")]
    assert re.fullmatch(r"\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT", answer.fields["Date"])


def test_head_is_get_without_the_body(server):
    job = "/v1/jobs/" + server.call("POST", "/v1/jobs?wait=60", proposal("true")).json["job_id"]
    with closing(server.client()) as client:
        for path in ("/healthz", "/openapi.json", "/metrics", "/v1/policies", job + "?wait=1", "/v1/jobs/none"):
            before = int(time.time()) - 1
            head, get = client.call("HEAD", path), client.call("GET", path)
            assert before <= parsedate_to_datetime(head.fields["Date"]).timestamp() <= time.time()
            del head.fields["Date"], get.fields["Date"]
            assert (head.status, head.fields.items()) == (get.status, get.fields.items()), path
    assert server.call("HEAD", "/v1/policies", token="wrong").status == 401


def test_allow_lists_the_methods(server):
    for method, path, status, allowed in [
        ("DELETE", "/healthz", 405, "GET, HEAD, OPTIONS"),
        ("HEAD", "/v1/jobs/a/cancel", 405, "POST, OPTIONS"),
        ("OPTIONS", "/v1/jobs?wait=1", 200, "GET, HEAD, POST, OPTIONS"),
        ("OPTIONS", "*", 200, "GET, HEAD, POST, DELETE, OPTIONS"),
        ("OPTIONS", "/none", 404, None),
    ]:
        answer = server.call(method, path)
        assert (answer.status, answer.fields["Allow"]) == (status, allowed), path


def test_each_spelling_of_a_request(server):
    for data in [
        GET.replace(b"/v1", b"HTTP://localhost:80/v1"),
        GET.replace(b"v1/policies", b"%761/p%6flicies"),
        b"\r\n" + GET,
        b"GET /v1/policies HTTP/1.0\r\n",
    ]:
        assert "policies" in server.raw(data + b"\r\n").json, data


def test_stalled_requests_time_out_and_delay_nobody(server):
    with ExitStack() as stack:
        stalled = [stack.enter_context(server.connect()) for _ in range(5)]
        for connection, data in zip(stalled, [b"", GET, GET + b"A: ", post(b"{}")[:-1], CHUNKED + b"5\r\na"]):
            connection.sendall(data)
        assert server.call("GET", "/v1/policies").status == 200
        assert select.select(stalled, [], [], 0)[0] == []
        # A byte now and then buys a head no more time.
        for _ in range(300):
            if select.select([stalled[2]], [], [], 0.1)[0]:
                break
            stalled[2].sendall(b"a")
        else:
            pytest.fail("a slow head was never refused")
        head = 408, "the request's head must arrive within 5s"
        body = 408, "the request's body must arrive within 1min, with no pause of 5s"
        assert [read_answer(connection).error for connection in stalled] == [head] * 3 + [body] * 2


def test_a_cut_body_is_refused(server):
    with server.connect() as connection:
        connection.sendall(post(json.dumps(proposal("true")).encode() + b" ")[:-1])
        connection.shutdown(socket.SHUT_WR)
        assert read_answer(connection).error == (400, "the connection closed inside the request's body")


def test_one_connection_takes_continued_chunked_and_pipelined_requests(server):
    body = json.dumps(proposal("true")).encode()
    with server.connect() as connection, connection.makefile("rb") as reader:
        connection.sendall(POST + b"Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n")
        assert reader.read(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body) + GET + b"\r\n" + GET + b"Connection: close\r\n\r\n")
        assert reader.read().count(b"HTTP/1.1 200 OK") == 3


def test_what_follows_a_refused_head_is_never_a_request(server):
    inner = GET + b"\r\n"
    with server.connect() as connection, connection.makefile("rb") as reader:
        connection.sendall(post(inner).replace(b"/v1/jobs", b"/none") + GET + b"Connection: close\r\n\r\n")
        assert re.findall(rb"HTTP/1.1 (\d+)", reader.read()) == [b"404"]


def test_idle_connections_make_room(server):
    with ExitStack() as stack:
        idle = [stack.enter_context(server.connect()) for _ in range(300)]
        assert server.call("GET", "/v1/policies").status == 200
        assert idle[0].recv(1) == b""


def fill_waiting_places(server, stack, path, token):
    """Gives the 64 clients that wait."""
    clients = [stack.enter_context(closing(server.client(token))) for _ in range(65)]
    for client in clients:
        client.send("GET", path + "?wait=60")
    (refused,) = select.select([client.http.sock for client in clients], [], [], 30)[0]
    assert read_answer(refused).error == (429, "this caller has 64 requests that wait for jobs")
    return [client for client in clients if client.http.sock is not refused]


def test_those_who_wait_keep_no_other_request_out(work):
    with serving(work, configure(work)) as server, ExitStack() as stack:
        path = start_sleeper(server)
        waiters = fill_waiting_places(server, stack, path, ALICE)
        assert server.call("POST", "/v1/jobs?wait=60", proposal("true"), token=BOB).status == 200
        assert server.call("GET", path).json["state"] == "running"
        assert server.call("POST", path + "/cancel").json["state"] == "cancelled"
        assert {waiter.answer().json["state"] for waiter in waiters} == {"cancelled"}


@pytest.mark.parametrize("listener", [("--socket", "gateway.sock"), ("--listen", "127.0.0.1:0")], ids=["unix", "tcp"])
def test_a_closed_client_gives_up_its_place(work, network, listener):
    with serving(work, configure(work), *listener) as server, ExitStack() as stack:
        path = start_sleeper(server, ALICE)
        for waiter in fill_waiting_places(server, stack, path, ALICE):
            waiter.close()
        assert server.call("GET", path + "?wait=1", token=ALICE).json["state"] == "running"
        wait_until(lambda: len(os.listdir(f"/proc/{server.process.pid}/task")) < 32)

        # One that has only finished sending is still waiting.
        with closing(server.client(ALICE)) as client:
            client.send("POST", "/v1/jobs?wait=60", proposal("sleep 1"))
            client.http.sock.shutdown(socket.SHUT_WR)
            assert client.answer().json["state"] == "finished"


def test_a_full_queue_is_busy_at_once(work):
    with serving(work, configure(work, concurrency=1, queue=1)) as server:
        path = start_sleeper(server)
        assert server.call("POST", "/v1/jobs", proposal("true")).json["state"] == "queued"
        answer = server.call("POST", "/v1/jobs?wait=60", proposal("true"))
        assert (answer.status, answer.json["error"]["code"], answer.fields["Retry-After"]) == (503, "busy", "1")
        assert server.call("GET", path).json["state"] == "running"


def test_a_tenant_learns_nothing_from_another_s_jobs(work):
    config = configure(work)
    assert "no caller `carol`" in refusal_to_start(work, config, "--socket", "gateway.sock", "--monitor", "carol")
    with serving(work, config, "--socket", "gateway.sock", "--monitor", "alice") as server:

        def seen_by_bob():
            return [server.call("GET", path, token=BOB).text for path in ("/metrics", "/healthz", "/openapi.json")]

        before = seen_by_bob()
        start_sleeper(server, ALICE)
        assert seen_by_bob() == before
        assert server.call("GET", "/metrics", token=BOB).status == 403
        assert 'policygate_jobs{state="running"} 1\n' in server.call("GET", "/metrics", token=ALICE).text


def test_the_only_tenant_reads_the_metrics(work):
    gate = Gate(work)
    token = gate.caller("agent")
    with serving(work, gate.config_path) as server:
        assert 'policygate_jobs{state="running"} 0\n' in server.call("GET", "/metrics", token=token).text


@pytest.mark.identities("user")
def test_a_user_who_is_no_caller_needs_a_token(work):
    with serving(work, configure(work, user=os.geteuid() + 1)) as server:
        status, message = server.call("GET", "/v1/policies").error
        assert status == 401 and f"user {os.geteuid()} is no caller" in message
        assert server.call("GET", "/healthz").status == 200
        assert server.call("POST", "/v1/jobs?wait=60", proposal("true"), token=BOB).json["result"]["accepted"]


@pytest.mark.parametrize("address", ["127.0.0.1", "[::1]"])
def test_tcp_takes_only_tokens_and_loopback_names(work, network, address):
    with serving(work, configure(work), "--listen", f"{address}:0") as server:
        for path in ("/v1/policies", "/metrics"):
            answer = server.call("GET", path)
            assert (answer.status, answer.fields["WWW-Authenticate"]) == (401, "Bearer")
        assert server.call("GET", "/healthz", fields={"Host": "rebound.example.test"}).status == 403
        # A URL's host counts in place of the field.
        assert server.call("GET", "http://rebound.example.test/healthz", fields={"Host": "localhost"}).status == 403
        assert server.call("GET", "http://localhost/healthz", fields={"Host": "proxy.example.test"}).status == 200
        assert server.call("GET", "https://localhost/healthz").status == 421
        assert "ok" in work.run("curl", "-sSf", "--noproxy", "", "-x", server.address, "http://localhost/healthz").stdout
        curl = ["curl", "-sSf", "--oauth2-bearer", BOB, "--json", json.dumps(proposal("echo hi"))]
        job = json.loads(work.run(*curl, f"{server.address}/v1/jobs?wait=60").stdout)
        assert job["result"]["untrusted"]["stdout"] == "hi\n"


def test_addresses_that_are_refused(work, network):
    config = configure(work)
    for address in ("0.0.0.0:8080", "[::]:8080", f"{PUBLIC[1]}:8080"):
        assert "set `tls`" in refusal_to_start(work, config, "--listen", address)
    for address in ("8080", "127.0.0.1", "127.0.0.1:65536", "::1:80", "example.test:80", ":80"):
        assert "not an address and a port" in refusal_to_start(work, config, "--listen", address)
    assert "--socket PATH" in refusal_to_start(work, config)


def test_tls(work, network):
    name = "gate.example.test"
    identity = work.write("identity.pem", network.authority.identity(name))
    authority = work.write("ca.pem", network.authority.pem)
    config = configure(work, tls={"certificate": str(identity), "key": str(identity)})
    with serving(work, config, "--listen", f"{PUBLIC[1]}:443") as server:
        curl = ["curl", "-sS", "--cacert", authority, "--resolve", f"{name}:443:{PUBLIC[1]}"]
        url = f"https://{name}/v1/jobs?wait=60"
        body = ["--json", json.dumps(proposal("echo hi"))]
        assert json.loads(work.run(*curl, *body, url).stdout)["error"]["code"] == "unauthenticated"
        assert json.loads(work.run(*curl, *body, "--oauth2-bearer", BOB, url).stdout)["result"]["accepted"]
        with server.connect() as plain, suppress(ConnectionResetError):
            plain.sendall(GET + b"\r\n")
            assert not plain.recv(100).startswith(b"HTTP")
        context = ssl.create_default_context(cafile=authority)
        with context.wrap_socket(server.connect(), server_hostname=name) as connection:
            connection.sendall(POST + f"Authorization: Bearer {BOB}\r\nContent-Length: 9000000\r\n\r\n".encode())
            assert read_answer(connection).status == 413

    other = work.write("other.pem", network.authority.identity(name))
    for key, cause in [(other, "mismatch"), (work.path / "none.pem", "No such file")]:
        config.write_text(json.dumps({**json.loads(config.read_text()), "tls": {"certificate": str(identity), "key": str(key)}}))
        assert cause in refusal_to_start(work, config, "--listen", "127.0.0.1:0")


def test_only_a_stale_socket_file_is_replaced(work):
    config = configure(work)
    with serving(work, config, status=-signal.SIGKILL) as server:
        assert "another program is listening" in refusal_to_start(work, config, "--socket", "gateway.sock")
        assert server.call("GET", "/healthz").status == 200
        server.process.kill()
    assert (work.path / "gateway.sock").is_socket()
    with serving(work, config) as server:
        assert server.call("GET", "/healthz").status == 200
    assert not (work.path / "gateway.sock").exists()
    notes = work.write("notes", "kept")
    assert "not a socket" in refusal_to_start(work, config, "--socket", notes)
    assert notes.read_text() == "kept"
    assert "1 to 107 bytes" in refusal_to_start(work, config, "--socket", "s" * 108)


def test_sigterm_stops_jobs_and_answers_those_who_wait(work):
    config = configure(work)
    with serving(work, config) as server, closing(server.client()) as waiter, server.connect() as stalled:
        path = start_sleeper(server)
        wait_until(lambda: any(config.parent.glob("home/used/*")))
        waiter.send("GET", path + "?wait=60")
        stalled.sendall(post(b"{}")[:-1])
        assert server.call("GET", "/healthz").status == 200
        server.process.terminate()
        assert waiter.answer().fields["Connection"] == "close"
        assert server.process.wait(30) == 0
    with serving(work, config) as server:
        job = server.call("GET", path).json
        assert job["state"] == "uncertain" and "the gateway stopped" in job["detail"]


@pytest.mark.soak
def test_many_clients_each_get_their_own_results(work):
    with serving(work, configure(work)) as server:
        samples = run_load(server, [ALICE, BOB], jobs=160, clients=32)
        assert samples[-1].descriptors < 50


def test_systemd_accepts_the_unit(work):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is missing")
    text = (PROJECT / "runtime/gateway/policygate.service").read_text()
    unit = work.write("policygate.service", text.replace("ExecStart=", f"ExecStart={work.identity.programs}/bin/"))
    assert work.run("systemd-analyze", "verify", "--recursive-errors=no", unit).stderr == ""


def test_the_manual_s_example(work):
    page = PROJECT / "docs/http.md"
    with serving(work, configure(work)):
        printed = work.run("sh", "-e", "-c", blocks(page, "sh")[0]).stdout
    assert json.loads(printed.splitlines()[-1])["result"]["untrusted"]["stdout"] == "hello\n"

"""What RFC 9110 and 9112 ask of a proxy, seen by curl and Python inside a job."""

import gzip
import hashlib
import random
import socket
import struct
import threading
from itertools import takewhile

import brotli
import pytest

from support.network import Handler, Request
from support.network_jobs import API, OTHER, PLAIN, SECRET, TOKEN, ask, count, decisions, grant, run, secrets, statuses

ANY = 'allow [GET, HEAD, POST] "/**"'
PACKED = gzip.compress(b"hello\n" * 100, mtime=0)
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
VOUCHED = b'Content-Encoding: gzip\r\nCache-Control: no-transform\r\nETag: "x"\r\nContent-MD5: abc\r\n'
LARGE = random.Random(1).randbytes(700_000)


def sized(fields=b"", body=b"ok", status=b"200 OK"):
    return b"HTTP/1.1 %s\r\nContent-Length: %d\r\n%s\r\n%s" % (status, len(body), fields, body)


def coded(coding, body):
    return sized(b"Content-Encoding: %s\r\n" % coding, body), 200, body


def digest(body):
    return hashlib.sha256(body).hexdigest()


# What the server sends, and the status and body that the job must get.
WHOLE = {
    "/plain": (sized(), 200, b"ok"),
    "/no-phrase": (sized(status=b"200"), 200, b"ok"),
    "/same-length-twice": (sized(b"Content-Length: 2\r\n"), 200, b"ok"),
    "/space-before-colon": (sized(b"X-A : b\r\n"), 200, b"ok"),
    "/folded": (sized(b"X-A: b\r\n c\r\n"), 200, b"ok"),
    "/line-feeds": (b"HTTP/1.1 200 OK\nContent-Length: 2\n\nok", 200, b"ok"),
    "/204-length": (sized(body=b"", status=b"204 No Content"), 204, b""),
    "/204-chunked": (b"HTTP/1.1 204 No Content\r\nTransfer-Encoding: chunked\r\n\r\n", 204, b""),
    "/304": (b"HTTP/1.1 304 Not Modified\r\nContent-Length: 50\r\nContent-Encoding: gzip\r\n\r\n", 304, b""),
    "/100": (b"HTTP/1.1 100 Continue\r\n\r\n" + sized(), 200, b"ok"),
    "/trailer": (CHUNKED + b"Trailer: X-Status\r\n\r\n2;a=b\r\nok\r\n0\r\nX-Status: failed\r\n\r\n", 200, b"ok"),
    "/space-after-size": (CHUNKED + b"\r\n2 \r\nok\r\n0\r\n\r\n", 200, b"ok"),
    "/file.tar.gz": (sized(VOUCHED, PACKED), 200, PACKED),
    "/part": (sized(b"Content-Encoding: gzip\r\nContent-Range: bytes 10-19/%d\r\n" % len(PACKED), PACKED[10:20], b"206 Part"), 206, PACKED[10:20]),
    "/large.gz": coded(b"gzip", gzip.compress(LARGE, 1)),
    "/br": coded(b"br", brotli.compress(b"hello")),
    "/charset": coded(b"UTF-8", b"ok"),
    "/aws": coded(b"aws-chunked", b"ok"),
    "/empty-gzip": (CHUNKED + b"Content-Encoding: gzip\r\n\r\n0\r\n\r\n", 200, b""),
    "/big-header": (sized(b"X-Big: " + b"a" * 20000 + b"\r\n"), 200, b"ok"),
}  # fmt: skip
REFUSED = {
    "/endless-1xx": b"HTTP/1.1 100 Continue\r\n\r\n" * 1001 + sized(),
    "/two-lengths": sized(b"Content-Length: 3\r\n"),
    "/chunked-twice": CHUNKED + b"Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
    "/length-and-chunks": CHUNKED + b"Content-Length: 2\r\n\r\n2\r\nok\r\n0\r\n\r\n",
}
# The server closes TCP after each of these, without closing TLS.
CUT = {
    "/cut-sized": sized(body=b"half of the body")[:-2],
    "/cut-chunks": CHUNKED + b"\r\n5\r\nhalf \r\n",
    "/cut-trailers": CHUNKED + b"\r\n5\r\nhalf \r\n0\r\nX-A: b\r\n",
    "/cut-vouched": sized(VOUCHED, PACKED)[:-2],
    "/cut": b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhalf of the bo",
}
ROUTES = {
    "/102": b"HTTP/1.1 102 Processing\r\n\r\n" * 16 + sized(),
    "/103": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + sized(),
    "/dots": sized(b"Location: /a/../plain\r\n", b"", b"302 Found"),
    "/closed": b"HTTP/1.0 200 OK\r\n\r\nok",
    **{path: sent for path, (sent, _, _) in WHOLE.items()},
    **REFUSED,
    **CUT,
}


class HeadFirst(Handler):
    """Leaves the body, and any 100, to the answer."""

    def handle_expect_100(self):
        return True

    def answer(self):
        request = Request(self.command, self.path, self.headers, b"", self)
        self.server.requests.append(request)
        self.server.answer(request)


def reset(request):
    connection = request.handler.connection
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    socket.close(connection.detach())


def answer_oddly(request):
    is_tls = hasattr(request.handler.connection, "unwrap")
    request.send(ROUTES[request.target])
    if request.target in CUT or request.target == "/closed":
        request.hang_up()
    if request.target == "/closed" and is_tls:
        request.handler.connection.unwrap()
    # Over plain TCP, only a reset tells a cut from an end.
    if request.target == "/cut" and not is_tls:
        reset(request)


class Site:
    def __init__(self, host, network, scheme="https", secret=None):
        """`secret` says which host is given one: "own" for this site, or "other"."""
        self.url = f"{scheme}://{API}"
        self.mock = network.serve(API, answer_oddly, tls=scheme == "https")
        network.configure(host, secrets=secrets(host, self.url if secret == "own" else OTHER))
        self.body = grant(ANY, PLAIN * (scheme == "http"), "credential = token" * (secret == "own"), "upload = 100MiB", "redirects = same_host")
        self.body += SECRET * bool(secret) + grant(ANY, "credential = token", host=OTHER, name="other") * (secret == "other")


@pytest.mark.parametrize("secret", [None, "own", "other"])
@pytest.mark.parametrize("scheme", ["https", "http"])
def test_odd_responses(host, network, scheme, secret):
    site = Site(host, network, scheme, secret)
    script = f"""
for path in {list(ROUTES)!r}:
    report([curl("-L", "{site.url}" + path), urlopen("{site.url}" + path)])
"""
    outcome, answers = run(host, script, site.body)
    both = dict(zip(ROUTES, answers, strict=True))
    by_curl = {path: answer for path, (answer, _) in both.items()}

    expected = {path: (status, digest(body), False) for path, (_, status, body) in WHOLE.items()}
    expected |= {path: (200, digest(b"ok"), False) for path in ("/dots", "/closed")}
    for client in (0, 1):
        got = {path: both[path][client] for path in expected}
        assert {path: (it["status"], it["digest"], it["cut"]) for path, it in got.items()} == expected
        assert {path: both[path][client]["cut"] for path in CUT} == dict.fromkeys(CUT, True)
        assert {path: both[path][client]["status"] for path in REFUSED} == dict.fromkeys(REFUSED, 502)
        assert VOUCHED.decode() in got["/file.tar.gz"]["head"]
        assert "Content-Range: bytes 10-19/" in got["/part"]["head"]
        assert "X-A: b\r\n" in got["/space-before-colon"]["head"] and "X-A: b c\r\n" in got["/folded"]["head"]
    assert by_curl["/trailer"]["head"].endswith("\r\n\r\nX-Status: failed\r\n")
    assert (by_curl["/102"]["head"].count(" 102 "), by_curl["/102"]["digest"]) == (16, digest(b"ok"))
    assert "103 Early Hints\r\nLink: </a>" in by_curl["/103"]["head"] and by_curl["/103"]["status"] == 200
    # Python takes any 1xx but 100 for the answer, with or without a proxy.
    assert (both["/102"][1]["status"], both["/103"][1]["status"]) == (102, 103)
    assert {it["url"].removeprefix(site.url) for it in decisions(outcome) if it.get("detail")} >= {*CUT, *REFUSED}
    assert count(outcome, allowed=False) == 0


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_a_client_of_http_1_0_gets_no_1xx_and_sees_a_cut(host, network, scheme):
    site = Site(host, network, scheme)
    _, answers = ask(host, site.body, *(f"curl('-0', '{site.url}{path}')" for path in ("/102", "/trailer", "/cut", "/cut-chunks")))
    assert [it["cut"] for it in answers] == [False, False, True, True]
    assert [(it["digest"], " 102 " in it["head"]) for it in answers[:2]] == [(digest(b"ok"), False)] * 2


@pytest.mark.parametrize("secret", [None, "own"])
@pytest.mark.parametrize("scheme", ["https", "http"])
def test_the_server_decides_whether_a_body_is_sent(host, network, scheme, secret):
    is_over = threading.Event()

    def answer(request):
        if request.target == "/early":
            request.reply(401, headers={"Connection": "close"})
            request.hang_up()
            is_over.wait()
            return
        request.send(request.head(100, {"X-From": "server"}))
        request.reply(body=str(len(request.handler.read_body())))

    site = Site(host, network, scheme, secret)
    site.mock.RequestHandlerClass, site.mock.answer = HeadFirst, answer
    script = f"""
open("/tmp/body", "wb").write(bytes(2_000_000))
for path in ("/early", "/wanted"):
    report(curl("--expect100-timeout", "600", "--data-binary", "@/tmp/body", "{site.url}" + path))
report(call("{site.url}/early", "POST", bytes(20_000_000)))
"""
    try:
        outcome, (early, wanted, eager) = run(host, script, site.body)
    finally:
        is_over.set()
    assert statuses([early, wanted, eager]) == [401, 200, 401]
    assert " 100 " not in early["head"] and "X-From: server" in wanted["head"] and wanted["digest"] == digest(b"2000000")
    assert [request.headers["Expect"] for request in site.mock.requests] == ["100-continue", "100-continue", None]
    assert not outcome.receipt.get("uncertain_effects")


def test_a_body_that_is_never_sent_uses_no_quota(host, network):
    site = Site(host, network)
    site.mock.RequestHandlerClass, site.mock.answer = HeadFirst, lambda request: (request.reply(401), request.hang_up())
    call = "receive(send(head('POST /', 'Content-Length: 600', 'Expect: 100-continue')))"
    _, answers = ask(host, grant(ANY, "upload = 1000B"), call, call)
    assert statuses(answers) == [401, 401]


def test_a_response_streams_while_its_request_does(host, network):
    def echo(request):
        request.stream(line for line in request.handler.rfile if line.startswith(b"word"))

    site = Site(host, network)
    site.mock.RequestHandlerClass, site.mock.answer = HeadFirst, echo
    script = """
stream = send(head("POST /", "Transfer-Encoding: chunked"))
response = http.client.HTTPResponse(stream)
response.begin()
for word in (b"word1", b"word2"):
    stream.sendall(b"5\\r\\n" + word + b"\\r\\n")
    report(response.readline().decode())
"""
    assert run(host, script, site.body)[1] == ["word1\r\n", "word2\r\n"]


def test_a_requests_trailers_pass_but_cannot_replace_what_was_judged(host, network):
    def answer(request):
        request.reply(body=b"".join(takewhile(bytes.strip, request.handler.rfile)))

    site = Site(host, network, secret="own")
    site.mock.RequestHandlerClass, site.mock.answer = HeadFirst, answer
    body = "2\r\nok\r\n0\r\nX-Sum: 1\r\nAuthorization: mine\r\nHost: b.test\r\nX-HTTP-Method-Override: DELETE\r\n\r\n"
    _, (answer,) = ask(host, site.body, f"receive(send(head('POST /', 'Transfer-Encoding: chunked', 'TE: trailers') + {body!r}))")
    assert (answer["body"], site.mock.requests[0].headers["TE"]) == ("2\r\nok\r\n0\r\nX-Sum: 1\r\n", "trailers")


@pytest.mark.parametrize("method, status, seen", [("GET", 200, 3), ("POST", 502, 2)])
def test_only_a_safe_request_is_repeated_when_a_kept_connection_closes(host, network, method, status, seen):
    site = Site(host, network)
    site.mock.answer = lambda request: request.hang_up() if len(site.mock.requests) == 2 else request.reply()
    script = f"connection = connect()\nfor _ in range(2): report(call('/', '{method}', connection=connection))"
    _, answers = run(host, script, site.body)
    assert (statuses(answers), len(site.mock.requests)) == ([200, status], seen)


def test_a_repeated_request_counts_against_the_quota(host, network):
    site = Site(host, network)
    site.mock.answer = lambda request: request.hang_up() if len(site.mock.requests) == 2 else request.reply()
    script = "connection = connect()\nfor _ in range(2): report(call('/', connection=connection))"
    _, answers = run(host, script, grant(ANY, "requests = 2"), status=None)
    assert (statuses(answers), len(site.mock.requests)) == ([200, 403], 2)


def test_a_request_that_the_job_gives_up_frees_its_connection(host, network):
    has_come, is_freed = threading.Event(), threading.Event()

    def answer(request):
        if request.target == "/never":
            has_come.set()
            try:
                request.never_answer()
            finally:
                is_freed.set()
        else:
            request.reply(body=str({"/come": has_come, "/freed": is_freed}[request.target].wait(20)))

    site = Site(host, network)
    site.mock.answer = answer
    script = "stream = send(head('GET /never'))\ncall('/come')\nstream.close()\nreport(call('/freed')['body'])"
    assert run(host, script, site.body)[1] == ["True"]


def serve_in_parts(file, fields=None, status=206, asked_by="Range"):
    def answer(request):
        wanted = request.headers.get(asked_by, "").removeprefix("bytes=")
        if not wanted:
            return request.reply(body=file, headers=fields)
        first, last = wanted.split("-")
        start = int(first) if first else max(len(file) - int(last), 0)
        end = min(int(last) + 1, len(file)) if first and last else len(file)
        if start >= len(file):
            return request.reply(416, headers={"Content-Range": f"bytes */{len(file)}"})
        request.reply(status, file[start:end], {"Content-Range": f"bytes {start}-{end - 1}/{len(file)}", **(fields or {})})

    return answer


@pytest.mark.parametrize("secret", [None, "own", "other"])
def test_ranges(host, network, secret):
    site = Site(host, network, secret=secret)
    site.mock.answer = serve_in_parts(LARGE, {"ETag": '"x"'})
    spans = {"0-0": (0, 1), "5000-5099": (5000, 5100), "300000-": (300_000, 700_000), "-10": (699_990, 700_000), "699999-800000": (699_999, 700_000)}  # fmt: skip
    _, (*parts, beyond) = ask(host, site.body, *(f"curl('-r', '{it}', '{site.url}/')" for it in [*spans, "700000-"]))
    for part, (start, end) in zip(parts, spans.values(), strict=True):
        assert (part["status"], part["digest"], part["cut"]) == (206, digest(LARGE[start:end]), False)
        assert f"Content-Range: bytes {start}-{end - 1}/700000\r\n" in part["head"] and 'ETag: "x"' in part["head"]
    assert beyond["status"] == 416


def test_a_secret_cannot_be_read_in_parts_by_any_block_of_its_host(host, network):
    site = Site(host, network, secret="own")
    text = b" " * 2000 + TOKEN.encode() + b" " * 2000
    plain, packed = serve_in_parts(text), serve_in_parts(gzip.compress(text, 0), {"Content-Encoding": "gzip"})
    site.mock.answer = lambda request: (packed if request.target == "/packed" else plain)(request)
    asked = [("/plain", "1990-2009"), ("/plain", "2010-2029"), ("/plain", "-2005"), ("/plain", "0-1,2001-2010"), ("/packed", "0-2025")]
    body = SECRET + grant('allow GET "/own"', "credential = token") + grant('allow GET ["/plain", "/packed"]', name="files")
    _, answers = ask(host, body, *(f"call('{path}', headers={{'Range': 'bytes={span}'}})" for path, span in asked))
    expected = [(206, 10), (206, 10), (206, 5), (200, 20), (200, 20)]
    assert [(it["status"], it["body"].strip()) for it in answers] == [(status, "*" * length) for status, length in expected]


def test_a_part_that_comes_with_a_200_loses_its_margins(host, network):
    site = Site(host, network, secret="own")
    text = b"".join(b"%07d\n" % number for number in range(5000))
    routes = {
        "/part": serve_in_parts(text, status=200),
        "/ignored": lambda it: it.reply(body=text, headers={"Content-Range": "bytes 0-39999/40000"}),
        "/no-total": lambda it: it.reply(body="part", headers={"Content-Range": "bytes 0-3/*"}) if it.headers["Range"] else it.reply(body="whole"),
    }  # fmt: skip
    site.mock.answer = lambda request: routes[request.target](request)
    _, answers = ask(host, site.body, *(f"call('{path}', headers={{'Range': 'bytes=8000-8007'}})" for path in routes))
    got = [(it["status"], it["body"], it["headers"].get("Content-Range")) for it in answers]
    assert got == [(status, "0001000\n", "bytes 8000-8007/40000") for status in (200, 206)] + [(200, "whole", None)]


def test_a_range_in_another_unit_passes_and_is_searched(host, network):
    site = Site(host, network, secret="own")
    routes = {"/bare": {}, "/counted": {"Content-Range": "items 25-49/99"}}
    site.mock.answer = lambda it: it.reply(206, f"{it.headers['Range']} {TOKEN}", routes[it.target])
    _, answers = ask(host, site.body, *(f"call('{path}', headers={{'Range': 'items=25-49'}})" for path in routes))
    assert [(it["status"], it["body"]) for it in answers] == [(206, "items=25-49 " + "*" * len(TOKEN))] * 2
    assert len(site.mock.requests) == 2


def test_a_secret_cannot_be_read_in_parts_by_another_field(host, network):
    site = Site(host, network, secret="own")
    text = b" " * 2000 + TOKEN.encode() + b" " * 2000
    routes = {
        "/azure": serve_in_parts(text, asked_by="x-ms-range"),
        "/own": serve_in_parts(text, asked_by="X-Part"),
        "/own-200": serve_in_parts(text, asked_by="X-Part", status=200),
        "/upload": lambda it: it.reply(body="ok", headers={"Content-Range": "bytes 0-1/9"}),
    }
    site.mock.answer = lambda request: routes[request.target](request)
    asked = [
        ("/azure", {"x-ms-range": "bytes=1990-2009", "x-ms-range-get-content-md5": "true"}, (206, " " * 10 + "*" * 10)),
        ("/azure", {"x-ms-range": "bytes=2010-2029", "Range": "bytes=0-1"}, (206, "*" * 10 + " " * 10)),
        ("/own", {"X-Part": "bytes=0-"}, (206, text.decode().replace(TOKEN, "*" * 20))),
        ("/own", {"X-Part": "bytes=0-2009"}, 502),
        ("/own", {"X-Part": "bytes=0-2009", "Range": "bytes=2005-2006"}, 502),
        ("/own-200", {"X-Part": "bytes=2010-"}, 502),
    ]
    calls = [f"call('{path}', headers={fields})" for path, fields, _ in asked]
    _, (*answers, upload) = ask(host, site.body, *calls, "call('/upload', 'POST', b'ab')")
    assert [502 if it["status"] == 502 else (it["status"], it["body"]) for it in answers] == [it[2] for it in asked]
    assert (upload["body"], site.mock.requests[0].headers["x-ms-range-get-content-md5"]) == ("ok", None)


def test_a_secret_for_one_host_changes_nothing_from_another(host, network):
    site = Site(host, network, secret="other")
    bodies = {"compress": b"\x1f\x9d\x90", "gzip, gzip": gzip.compress(PACKED), "gzip": PACKED[:-9], "zstd": b"not zstd"}
    site.mock.answer = lambda it: it.reply(body=bodies[it.headers["Accept-Encoding"]], headers={"Content-Encoding": it.headers["Accept-Encoding"]})  # fmt: skip
    calls = [f"curl('-H', 'Accept-Encoding: {coding}', '-r', '0-1,5-6', '{site.url}/')" for coding in bodies]
    _, answers = ask(host, site.body, *calls)
    assert [(it["digest"], it["cut"]) for it in answers] == [(digest(body), False) for body in bodies.values()]
    assert {(request.headers["Range"], request.headers["Authorization"]) for request in site.mock.requests} == {("bytes=0-1,5-6", None)}


def test_another_hosts_unfinished_word_arrives_without_the_next(host, network):
    was_read = threading.Event()

    def words():
        yield "prompt"
        yield f" {was_read.wait(20)}"

    site = Site(host, network, secret="other")
    site.mock.answer = lambda it: it.stream(words()) if it.target == "/" else (was_read.set(), it.reply())
    script = "connection = connect()\nconnection.request('GET', '/')\nresponse = connection.getresponse()\n"
    script += "first = response.read(6)\ncall('/read')\nreport((first + response.read()).decode())"
    assert run(host, script, site.body)[1] == ["prompt True"]


def test_another_hosts_dots_arrive_while_it_works(host, network):
    was_read = threading.Event()

    def dots():
        # Too few to push the first out of what the search holds back.
        for _ in range(40):
            yield "."
            if was_read.wait(0.25):
                break
        yield f"{TOKEN} {was_read.is_set()}"

    site = Site(host, network, secret="other")
    site.mock.answer = lambda it: it.stream(dots()) if it.target == "/" else (was_read.set(), it.reply())
    script = "connection = connect()\nconnection.request('GET', '/')\nresponse = connection.getresponse()\n"
    script += "response.read(1)\ncall('/read')\nreport(response.read().decode().lstrip('.'))"
    assert run(host, script, site.body)[1] == ["*" * len(TOKEN) + " True"]


@pytest.mark.parametrize("secret", ["own", "other"])
def test_a_fetched_file_keeps_its_coding_and_its_digest(host, network, secret):
    site = Site(host, network, secret=secret)
    fetch = f'fetch file {{ url = "{site.url}/file.tar.gz"; digest = "sha256:{digest(PACKED)}"; size = 1MiB }}'
    assert ask(host, site.body + fetch, "open('/in/file/file.tar.gz', 'rb').read().hex()")[1] == [PACKED.hex()]


GREETINGS = {
    "ssh": b"SSH-2.0-client\r\n",
    "postgres": bytes.fromhex("0000000804d2162f"),
    "redis": b"*1\r\n$4\r\nPING\r\n",
    "http/2": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    "half a word": b"PING",
    "waits for the server": b"",
}


@pytest.mark.boundaries
def test_a_client_of_another_protocol_is_refused_and_recorded(host, network):
    api = network.serve(API, port=5432)
    network.configure(host)
    script = f"""
def tunnel():
    stream = socket.create_connection(urlsplit(os.environ["HTTPS_PROXY"]).netloc.split(":"))
    stream.sendall(head("CONNECT {API}:5432", host="{API}:5432").encode())
    stream.recv(999)
    return stream
def direct(): return socket.create_connection((API, 5432))
def in_tls(): return TLS.wrap_socket(direct(), server_hostname=API)
streams = []
for way in (direct, tunnel, in_tls):
    for greeting in {list(GREETINGS.values())!r}:
        streams.append(way())
        streams[-1].sendall(greeting)
for stream in streams: report(receive(stream))
"""
    # An idle connection of HTTP is kept for far longer than this job may run.
    outcome, answers = run(host, script, grant(ANY, "port = 5432") + "limits { time = 60s }")
    assert statuses(answers) == [403 if greeting else None for greeting in GREETINGS.values()] * 3
    assert all("only HTTP/1.1" in it["body"] if it["status"] else "without response" in it["error"] for it in answers)
    actions = {("sent nothing" in it["reason"], it["action"]) for it in outcome.receipt["denials"] if it["kind"] == "network"}
    assert actions == {(True, "closed"), (False, "403")}
    assert (count(outcome, allowed=False), api.connections) == (len(answers), [])
    assert all("port 5432" in denial["reason"] for denial in outcome.receipt["denials"] if denial["kind"] == "network")


@pytest.mark.boundaries
@pytest.mark.identities("root", "user")
@pytest.mark.needs("records_closed_ports")
def test_a_port_that_no_block_grants_is_refused_and_recorded(host, network):
    site = Site(host, network)
    script = """
report(socket.socket().connect_ex((API, 22)))
report(socket.socket().connect_ex(("127.0.0.1", 23)))
report(call("/plain")["status"])
"""
    outcome, answers = run(host, script, site.body)
    (refusal,) = decisions(outcome, allowed=False)
    assert (answers, refusal["count"]) == ([111, 111, 200], 1) and "grants port 22" in refusal["detail"]
    assert [it["action"] for it in outcome.receipt["denials"] if it["kind"] == "network"] == ["ECONNREFUSED"]


def test_a_client_of_http_may_open_a_connection_long_before_it_asks(host, network):
    body = ""
    for name, port in [(API, 443), (OTHER, 8080), ("third.example.test", 2525)]:
        network.serve(name, port=port, tls=port == 443)
        body += grant(ANY, f"port = {port}", PLAIN * (port != 443), host=name, name=f"port{port}")
    network.configure(host)
    script = f"""
ways = [("https://{API}/", False), ("http://{OTHER}:8080/", False), ("http://{OTHER}:8080/", True), ("http://third.example.test:2525/", False)]
early = [connect(*way) for way in ways]
for connection in early: connection.connect()
# The last is on no usual port of HTTP, so its end shows that the time for a greeting has passed.
report(early[-1].sock.recv(1).decode())
early[-1].close()
for (url, proxy), connection in zip(ways, early): report(call(url, proxy=proxy, connection=connection))
"""
    outcome, (greeting, *answers) = run(host, script, body + "limits { time = 60s }")
    (refusal,) = decisions(outcome, allowed=False)
    assert (greeting, statuses(answers)) == ("", [200] * 4) and "port 2525 sent nothing" in refusal["detail"]

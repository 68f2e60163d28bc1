"""A secret that a server echoes, or that a job gets hold of and prints."""

import gzip
import random
import subprocess
import zlib
from pathlib import Path

import brotli
import pytest

from support.jobs import wait_until
from support.network_jobs import API, OTHER, OUTPUT, ask, grant, prepare, run
from support.secret_jobs import BODY, VALUE, alerts, assert_absent, assert_no_trace, spellings, supply

MASK = "*" * len(VALUE)
ECHO = "".join(f"<{form}>\n" for form in spellings())
# No redactor knows every transformation, so a server that wants to can tell the job.
LEARNS = "import base64, sys\nvalue = call('/')['body'][::-1]\nopen('/out/a.json', 'w').write('1')\n"
CODINGS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": lambda data: subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout,
}


@pytest.fixture
def api(host, network):
    supply(host, network)
    return network.serve(API, lambda request: request.reply(body=VALUE[::-1]))


def echoed(host, *paths, body=BODY):
    """What the job was given. Had it printed the secret, it would not be accepted."""
    outcome, answers = ask(host, body, *(f"call({path!r})" for path in paths))
    assert "leaks" not in outcome.receipt
    assert_no_trace(host, outcome)
    return answers


def assert_masked(answer):
    assert (answer["status"], answer["cut"], len(answer["body"])) == (200, False, len(ECHO))
    assert answer["body"].startswith(f"<{MASK}>\n") and all("*" * 20 in line for line in answer["body"].splitlines())


def pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def leaks(outcome):
    return [(leak["secret"], leak["place"]) for leak in outcome.receipt["leaks"]]


@pytest.mark.boundaries
def test_an_echo_is_masked_in_every_spelling_and_across_chunks(host, api):
    api.answer = lambda it: it.stream(pieces(ECHO, int(it.target[1:]))) if it.target != "/" else it.reply(body=ECHO)
    for answer in echoed(host, "/", "/1", "/7", "/1000"):
        assert_masked(answer)


def test_an_echo_is_masked_in_the_status_line_headers_and_trailers(host, api):
    headers = "".join(f"X-{number}: {form}\r\n" for number, form in enumerate(spellings()))
    chunks = f"2;{VALUE.encode().hex()}\r\nok\r\n0\r\nX-Late: {VALUE}\r\n\r\n"
    api.answer = lambda it: it.send(f"HTTP/1.1 200 {VALUE}\r\n{headers}X-{VALUE.encode().hex()}: a\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}")
    script = "stream = send(head('GET /', 'Connection: close'))\nreport(b''.join(iter(lambda: stream.recv(9999), b'')).decode())"
    outcome, (received,) = run(host, script, BODY)
    assert f"X-0: {MASK}\r\n" in received and "ok" in received
    assert_no_trace(host, outcome)


@pytest.mark.parametrize("coding", CODINGS)
def test_an_echo_is_masked_in_a_compressed_response(host, api, coding):
    packed, headers = CODINGS[coding](ECHO.encode()), {"Content-Encoding": coding}
    api.answer = lambda it: it.reply(body=packed, headers=headers) if it.target == "/" else it.stream(pieces(packed, 3), headers)
    for answer in echoed(host, "/", "/chunked"):
        assert "content-encoding" not in map(str.lower, answer["headers"])
        assert_masked(answer)


@pytest.mark.parametrize("coding, times", [("compress", 1), ("gzip, gzip", 2)])
def test_a_response_that_cannot_be_searched_is_withheld(host, api, coding, times):
    packed = gzip.compress(gzip.compress(ECHO.encode()) if times == 2 else ECHO.encode())
    api.answer = lambda request: request.reply(body=packed, headers={"Content-Encoding": coding})
    (answer,) = echoed(host, "/")
    assert answer["status"] == 502


def test_an_echo_is_masked_in_a_redirect_a_broken_response_and_another_hosts_answer(host, network, api):
    network.serve(OTHER, lambda request: request.reply(body=ECHO))
    api.answer = lambda it: it.redirect(f"https://elsewhere.test/{VALUE}") if it.target == "/" else it.send(f"{VALUE}\r\n\r\n")
    body = BODY + grant('allow GET "/"', host=OTHER, name="other")
    redirected, broken, other = echoed(host, "/", "/broken", f"https://{OTHER}/", body=body)
    assert (redirected["status"], broken["status"]) == (403, 502)
    assert_masked(other)


@pytest.mark.parametrize("name", [API, OTHER])
def test_no_digest_vouches_for_a_masked_body(host, network, api, name):
    late = random.Random(1).randbytes(1_000_000).hex() + f" {VALUE}"
    vouched, packed = {"ETag": '"x"', "Content-Digest": "sha-256=:AA==:"}, {"Content-Encoding": "gzip"}
    routes = {
        "/early": (200, ECHO, vouched),
        "/packed": (200, gzip.compress(ECHO.encode()), vouched | packed),
        "/no-transform": (200, ECHO, {"Cache-Control": "no-transform"}),
        "/packed-part": (206, gzip.compress(ECHO.encode()), packed | {"Content-Range": "bytes 0-99/999"}),
        "/late": (200, late, vouched),
        "/packed-late": (200, gzip.compress(late.encode(), 1), packed),
    }
    mock = api if name == API else network.serve(OTHER)
    mock.answer = lambda request: request.reply(*routes[request.target])
    script = f"""
import zlib
for path in {list(routes)!r}:
    connection = connect("https://{name}")
    connection.request("GET", path)
    response = connection.getresponse()
    try: body, cut = response.read(), False
    except http.client.IncompleteRead as error: body, cut = error.partial, True
    if response.getheader("Content-Encoding"): body = zlib.decompressobj(31).decompress(body)
    report(dict(status=response.status, headers=dict(response.getheaders()), cut=cut, body=body[-999:].decode()))
"""
    outcome, answers = run(host, script, BODY + grant('allow GET "/*"', host=OTHER, name="other"))
    for answer in answers[:2]:
        assert_masked(answer)
        assert not {*vouched, *packed} & set(answer["headers"])
    assert [(it["status"], it["cut"]) for it in answers[2:]] == [(502, False), (502, False), (200, True), (200, True)]
    assert VALUE[:4] not in outcome.stdout
    assert_no_trace(host, outcome)


def test_an_echo_is_masked_in_a_1xx(host, api):
    api.answer = lambda it: (it.send(it.head(103, {"Link": VALUE})), it.reply())
    outcome, (answer,) = ask(host, BODY, f"curl('https://{API}/')")
    assert f"Link: {MASK}\r\n" in answer["head"]
    assert_no_trace(host, outcome)


def test_a_fetched_file_never_holds_the_secret(host, api):
    api.answer = lambda request: request.reply(body=ECHO)
    body = BODY + f'fetch list {{ url = "https://{API}/a" because "a test"; size = 1MiB; credential = token }}'
    outcome, (text,) = run(host, "report(open('/in/list/a').read())", body)
    assert text.startswith(f"<{MASK}>") and api.requests[0].headers["Authorization"] == f"Bearer {VALUE}"
    assert_no_trace(host, outcome)


def test_a_compressed_fetch_that_holds_the_secret_refuses_the_job(host, api):
    api.answer = lambda request: request.reply(body=gzip.compress(ECHO.encode()), headers={"Content-Encoding": "gzip"})
    prepare(host, "", BODY + f'fetch list {{ url = "https://{API}/a" because "a test"; size = 1MiB }}')
    assert "holds a secret" in host.refusal()
    assert_no_trace(host)


def test_a_host_that_is_given_a_secret_is_asked_only_for_cheap_codings(host, api):
    ask(host, BODY, *(f"call('/', headers={{'Accept-Encoding': '{codings}'}})" for codings in ("br, gzip;q=0.5, *", "zstd")))
    assert [request.headers["Accept-Encoding"] for request in api.requests] == ["gzip;q=0.5", "identity"]


@pytest.mark.identities("root", "user")
def test_a_job_that_keeps_the_secret_to_itself_is_accepted(host, api):
    outcome, _ = run(host, LEARNS + "report(value[:-1])", BODY + OUTPUT)
    assert outcome.exported == ["a.json"]


@pytest.mark.parametrize(
    "script, place",
    [
        ("for letter in value: print(letter, end='', flush=True)", "stdout"),
        ("print(base64.b64encode(b'x' + value.encode()))", "stdout"),
        ("print(value.encode().hex(), file=sys.stderr)", "stderr"),
        ("import urllib.parse; print(urllib.parse.quote(value, safe=''), file=sys.stderr)", "stderr"),
        ("json.dump(value, open('/out/a.json', 'w'))", "/out/a.json"),
        ("open('/out/b', 'wb').write(bytes(65530) + base64.b64encode(value.encode()))", "/out/b"),
        ("os.symlink(value, '/out/b')", "/out/b"),
        ("open('/out/' + value.encode().hex(), 'w')", "/out/" + MASK * 2),
    ],
)
@pytest.mark.boundaries
def test_a_leak_is_masked_fails_compliance_and_blocks_every_export(host, api, script, place):
    prepare(host, LEARNS + script, BODY + OUTPUT)
    outcome = host.run(status=123)
    assert (leaks(outcome), outcome.receipt["verdicts"]["compliance"], outcome.exported) == ([("token", place)], "fail", [])
    assert "leaked a secret" in outcome.stderr and alerts(host) == [("leak", f"token in {place}")]
    assert place.startswith("/") or "*" * 20 in getattr(outcome, place)
    assert Path(outcome.receipt["quarantine"], "files/out/a.json").exists()
    assert_no_trace(host, outcome)


@pytest.mark.parametrize("content, status", [("value", 123), ("value[1:]", 0)])
def test_a_leak_inside_an_archive(host, api, content, status):
    script = f"import zipfile\nwith zipfile.ZipFile('/out/b.zip', 'w', 8) as it: it.writestr('a.txt', 'a' * 99 + {content})"
    outcome, _ = run(host, LEARNS + script, BODY + OUTPUT + 'output packed { path = "b.zip"; type = zip }', status)
    assert outcome.exported == ([] if status else ["a.json", "b.zip"])
    if status:
        assert leaks(outcome)[0][1].startswith("/out/b.zip") and list(host.work.home.rglob("b.zip")) == []


def test_a_secret_in_a_jobs_requests_and_scratch_reaches_no_record(host, api):
    api.answer = lambda request: request.never_answer() if request.method == "POST" else request.reply(body=VALUE[::-1])
    script = "open('/tmp/kept', 'w').write(value)\nresolves(value.encode().hex() + '.test')\ncall('/' + value, 'PUT')\n"
    # The second is long enough to be shortened in the middle of the value.
    script += "call('/' + 'a' * 250 + value * 9, 'PUT')\ncall('/' + value, 'POST')"
    prepare(host, LEARNS + script, BODY + OUTPUT)
    process = host.start()
    wait_until(lambda: len(api.seen) == 2 or process.poll() is not None)
    journals = [path.read_text() for path in (host.work.home / "running").iterdir()]
    host.work.run("policyrun", "stop", "--all", "--preserve")
    outcome = host.finish(process, 124)
    assert_absent("".join(journals))
    assert Path(outcome.receipt["quarantine"], "files/tmp/kept").read_text() == MASK
    assert outcome.receipt["uncertain_effects"][0]["url"] == f"https://{API}/{MASK}"
    assert VALUE[:8] not in str(outcome.receipt)
    assert_no_trace(host, outcome)

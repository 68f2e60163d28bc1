"""Counts, bytes and expiry, one request at a time and 200 at once."""

import threading

import pytest

from support.network_jobs import API, OTHER, ask, count, decisions, grant, run, statuses

ANY = 'allow [GET, POST] "/**"'


def sized(request):
    """/sized/N and /chunked/N are N bytes long."""
    _, framing, size = request.target.split("/")
    if framing == "chunked":
        return request.stream(["a" * 100] * (int(size) // 100))
    return request.reply(body="a" * int(size))


@pytest.fixture
def api(host, network):
    network.configure(host)
    return network.serve(API, sized)


def reached(outcome, name):
    """The allowance and unit of a quota that failed the job's compliance."""
    event = outcome.limit(name)
    assert (event["network"], outcome.receipt["verdicts"]["compliance"], outcome.exported) == ("api", "fail", [])
    return event["allowed"], event["unit"]


def is_whole(answer):
    return answer["status"] == 200 and not answer["cut"]


def delivered(answers):
    return sum(len(answer["body"]) for answer in answers if answer["status"] == 200)


@pytest.mark.boundaries
def test_requests_counts_only_what_its_block_forwarded(host, network, api):
    other = network.serve(OTHER)
    body = grant(ANY, "requests = 2") + grant(ANY, host=OTHER, name="other")
    calls = ["call('/sized/1', 'DELETE')", f"call('https://{OTHER}/')", "call('/sized/1')", "call('/sized/1')"]
    outcome, answers = ask(host, body, *calls)
    assert (statuses(answers), outcome.receipt["limit_events"]) == ([403, 200, 200, 200], [])

    outcome, answers = ask(host, body, *calls, calls[2], calls[1], status=123)
    assert statuses(answers) == [403, 200, 200, 200, 403, 200] and "requests" in answers[4]["body"]
    assert (reached(outcome, "requests"), len(api.seen), len(other.seen)) == ((2, "requests"), 4, 3)


@pytest.mark.parametrize("body", ["b'a' * 600", "[b'a' * 100] * 6"], ids=["sized", "chunked"])
def test_upload_bounds_all_request_bodies_together(host, api, body):
    calls = [f"call('/sized/1', 'POST', {body})"] * 2
    outcome, answers = ask(host, grant(ANY, "upload = 1199B"), *calls, status=123)
    assert [is_whole(answer) for answer in answers] == [True, False]
    assert (reached(outcome, "upload"), len(api.seen)) == ((1199, "bytes"), 1)
    assert api.body_bytes <= 1199

    _, answers = ask(host, grant(ANY, "upload = 1200B"), *calls)
    assert all(map(is_whole, answers))


@pytest.mark.parametrize("framing", ["sized", "chunked"])
@pytest.mark.parametrize("name, enough", [("response", 700), ("download", 1300)])
def test_a_response_that_passes_its_limit_is_a_visible_failure(host, api, framing, name, enough):
    calls = [f"call('/{framing}/600')", f"call('/{framing}/700')"]
    outcome, answers = ask(host, grant(ANY, f"{name} = {enough - 1}B"), *calls, status=123)
    assert [is_whole(answer) for answer in answers] == [True, False]
    assert reached(outcome, name) == (enough - 1, "bytes") and delivered(answers) < 1300
    assert name in decisions(outcome)[-1]["detail"]

    _, answers = ask(host, grant(ANY, f"{name} = {enough}B"), *calls)
    assert all(map(is_whole, answers)) and delivered(answers) == 1300


def test_a_grant_expires(host, api):
    script = "import time; time.sleep(0.3); report(call('/sized/1'))"
    outcome, (answer,) = run(host, script, grant(ANY, "expires = 200ms"), status=123)
    assert answer["status"] == 403 and "expire" in answer["body"]
    assert (reached(outcome, "expires"), api.connections) == ((200, "ms"), [])

    _, (answer,) = run(host, script, grant(ANY, "expires = 50s"))
    assert is_whole(answer)


def test_expiry_ends_a_response_that_is_under_way(host, api):
    def trickle(request):
        request.send(request.head(200, {"Content-Length": 2}) + b"a")
        request.never_answer()

    api.answer = trickle
    outcome, (answer,) = ask(host, grant(ANY, "expires = 2s") + "limits { time = 20s }", "call('/')", status=123)
    assert not is_whole(answer) and reached(outcome, "expires") == (2000, "ms")


# Every connection is open, and every request sent, before any answer is read.
AT_ONCE = """
streams = [send("") for _ in range(200)]
for stream in streams:
    stream.sendall((head("POST /chunked/1000", "Content-Length: 1000") + "a" * 1000).encode())
for stream in streams:
    report(receive(stream))
"""


def test_200_requests_are_under_way_at_once(host, api):
    everyone = threading.Barrier(200, timeout=40)
    api.answer = lambda request: (everyone.wait(), sized(request))
    outcome, answers = run(host, AT_ONCE, grant(ANY, "requests = 200"))
    assert sum(map(is_whole, answers)) == count(outcome, allowed=True, status=200) == 200


@pytest.mark.parametrize("name, quota", [("requests", "50"), ("upload", "50kB"), ("download", "50kB")])
def test_200_requests_at_once_do_not_get_past_a_quota(host, api, name, quota):
    quotas = {"requests": "200", name: quota}
    outcome, answers = run(host, AT_ONCE, grant(ANY, *(f"{key} = {value}" for key, value in quotas.items())), status=123)
    assert reached(outcome, name) and 0 < delivered(answers) <= 50_000
    if name != "download":
        assert (len(api.seen), api.body_bytes, sum(map(is_whole, answers))) == (50, 50_000, 50)


STALLS = {
    "silent": "socket.create_connection((API, 443))",
    "in the head": "send('GET /sized/1 HTTP/1.1\\r\\nHo')",
    "in the body": "send(head('POST /sized/1', 'Content-Length: 9') + 'a')",
    "upstream": "send(head('GET /never'))",
}


@pytest.mark.parametrize("stall", STALLS)
def test_200_stalled_connections_do_not_starve_the_next(host, network, api, stall):
    api.answer = lambda request: request.never_answer() if request.target == "/never" else sized(request)
    script = f"stalled = [{STALLS[stall]} for _ in range(200)]\nreport(call('/sized/5'))"
    _, (answer,) = run(host, script, grant(ANY, "requests = 201") + "limits { time = 25s }")
    assert (answer["body"], network.processes()) == ("aaaaa", {})

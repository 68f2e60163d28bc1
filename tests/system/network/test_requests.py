"""What is sent upstream is what was judged, and bodies stream."""

import threading

import pytest

from support.network_jobs import API, SECRET, TOKEN, ask, count, decisions, grant, rule_of, run, secrets, statuses

ITEMS = ['allow [GET, POST] "/items/**"', 'deny [GET, POST] "/items/private/**" because "not for jobs"']
CHUNKED = "Transfer-Encoding: chunked"


@pytest.fixture
def api(host, network):
    network.configure(host, secrets=secrets(host, API))
    return network.serve(API, lambda request: request.reply(body=request.body))


def test_a_refusal_names_the_rule_or_the_missing_grant(host, api):
    calls = ["call('/items/private/1')", "call('/items/1', 'DELETE')", "call('/users')", "call('/items/1')"]
    outcome, (private, delete, users, item) = ask(host, grant(*ITEMS), *calls)
    assert (statuses([private, delete, users, item]), api.seen) == ([403, 403, 403, 200], ["GET /items/1"])
    assert rule_of(host, "deny") in private["body"] and "not for jobs" in private["body"]
    assert 'allow DELETE "/items/1"' in delete["body"] and 'allow GET "/users"' in users["body"]
    assert count(outcome, allowed=False, url=f"https://{API}/items/private/1", reason="not for jobs") == 1
    assert outcome.verdicts == "pass pass pass pass"

    _, answers = ask(host, grant(ITEMS[0], 'allow DELETE "/items/1"', 'allow GET "/users"'), *calls)
    assert statuses(answers) == [200] * 4


def test_no_spelling_of_a_path_gets_past_a_rule(host, api):
    paths = [
        "/items/../admin", "/items/%2e%2e/admin", "/items/..%2fadmin", "/items/..;/admin", "/items/..\\admin",
        "/items/a/../private/1", "/items/./private/1", "/items//private/1", "/items/%70rivate/1",
        "/items/private%2f1", "/items/private;a=b/1", "/items/private", "/items/%00", "/items/%zz",
        "/items/private#/../1", "/items/\xe9",
    ]  # fmt: skip
    outcome, answers = ask(host, grant(*ITEMS), *(f"receive(send(head({'GET ' + path!r})))" for path in paths))
    assert dict(zip(paths, statuses(answers))) == dict.fromkeys(paths, 403)
    assert (api.connections, count(outcome, allowed=False)) == ([], len(paths))


def test_the_path_that_was_judged_is_forwarded(host, api):
    outcome, _ = ask(host, grant(*ITEMS), "call('/%69tems/a%20b')", "call('/items/@scope%2fname')")
    assert api.seen == ["GET /items/a%20b", "GET /items/@scope%2fname"]
    assert [it["url"] for it in decisions(outcome)] == [f"https://{API}{request.target}" for request in api.requests]


def test_ambiguous_framing_is_refused(host, api):
    framings = [
        ["Content-Length: 5", CHUNKED],
        [CHUNKED, "Content-Length: 5"],
        ["Content-Length: 5", "Content-Length: 6"],
        ["Content-Length: +5"],
        ["Content-Length : 5"],
        ["Transfer-Encoding: chunked, identity"],
        ["Transfer-Encoding: gzip, chunked"],
        ["Transfer-Encoding: xchunked"],
        [CHUNKED, CHUNKED],
        ["A: b\nContent-Length: 5"],
        [f"Host: {API}", "Content-Length: 5"],
    ]
    calls = [f"receive(send(head('POST /items/1', *{headers!r}) + '0\\r\\n\\r\\n'))" for headers in framings]
    outcome, answers = ask(host, grant(*ITEMS), *calls)
    assert [headers for headers, answer in zip(framings, answers, strict=True) if answer["status"] not in (400, 403)] == []
    assert (api.connections, count(outcome, allowed=False)) == ([], len(framings))


def test_a_request_behind_or_inside_another_is_not_forwarded_unjudged(host, api):
    script = """
hidden = head("GET /items/private/1")
stream = send(head("GET /items/1") + hidden + head("GET /items/2", "Connection: close"))
while stream.recv(65536): pass
connection = connect()
report(call("/users", "POST", head("GET /items/3"), connection=connection))
report(call("/items/4", "POST", hidden, {"Connection": "Content-Length"}, connection=connection))
"""
    run(host, script, grant(*ITEMS))
    assert api.seen[0] == "GET /items/1"
    assert set(api.seen) <= {"GET /items/1", "GET /items/2", "POST /items/4"}


def test_there_is_no_upgrade_and_no_blind_tunnel(host, api):
    api.answer = lambda request: request.send(request.head(101, {"Connection": "Upgrade", "Upgrade": "websocket"}))
    script = f"""
report(call("/items/asked", headers={{"Connection": "Upgrade", "Upgrade": "websocket"}}))
report(receive(send(head("CONNECT {API}:443"))))
report(call("/items/unasked"))
proxy = urlsplit(os.environ["HTTPS_PROXY"])
stream = socket.create_connection((proxy.hostname, proxy.port))
stream.sendall(head("CONNECT {API}:443", host="{API}:443").encode())
stream.recv(65536)
stream.sendall(b"SSH-2.0-client\\r\\n\\r\\n")
report(receive(stream))
"""
    _, answers = run(host, script, grant(*ITEMS))
    assert statuses(answers)[:3] == [403, 403, 502] and answers[3]["status"] in (None, 400, 403)
    assert (api.seen, len(api.connections)) == (["GET /items/unasked"], 1)


def test_override_and_hop_by_hop_headers_are_dropped_and_the_credential_replaces_the_jobs(host, api):
    dropped = dict.fromkeys(["X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"], "DELETE")
    dropped |= {"Proxy-Authorization": "Basic YTpi", "Keep-Alive": "timeout=5", "X-Hop": "1"}
    headers = {**dropped, "Connection": "X-Hop, Authorization", "authorization": "Bearer mine", "X-Kept": "1"}
    ask(host, SECRET + grant(*ITEMS, "credential = token"), f"call('/items/1', 'POST', 'a', {headers!r})")
    (request,) = api.requests
    assert [name for name in dropped if name in request.headers] == []
    assert (request.headers.get_all("Authorization"), request.headers["X-Kept"]) == ([f"Bearer {TOKEN}"], "1")


@pytest.mark.parametrize(
    "rule, allowed", [("", 1), ('query = ["page"]', 3), ("query = any", 5)], ids=["none", "names", "any"]
)
def test_query_names(host, api, rule, allowed):
    targets = ["/items/", "/items/?page=1", "/items/?page=1&page=2", "/items/?page=1&admin=1", "/items/?admin"]
    _, answers = ask(host, grant(*ITEMS, rule), *(f"call('{target}')" for target in targets))
    assert statuses(answers) == [200] * allowed + [403] * (len(targets) - allowed)
    assert api.seen == [f"GET {target}" for target in targets[:allowed]]
    assert allowed == 5 or "admin" in answers[-1]["body"]


def test_a_body_must_satisfy_its_schema_before_any_of_it_is_sent(host, api):
    schema = '{"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"], "additionalProperties": false}'
    host.work.write("search.json", schema)
    bad = ['{"q": 1}', '{"q": "a", "drop": true}', '{"q": 1, "q": "a"}', '{"q": "a"} {}', "q=a", "", [b'{"q"', b": 1}"]]
    good = ['{"q": "a"}', [b'{"q"', b': "b"}']]
    calls = [f"call('/search', 'POST', {body!r}, {{'Content-Type': 'application/json'}})" for body in bad + good]
    outcome, answers = ask(host, grant('allow POST "/search" { schema = "search.json" }'), *calls)
    assert statuses(answers) == [403] * len(bad) + [200] * len(good)
    assert rule_of(host, "search.json") in answers[0]["body"]
    assert [request.body for request in api.requests] == [b'{"q": "a"}', b'{"q": "b"}']
    assert (api.body_bytes, count(outcome, allowed=False)) == (20, len(bad))


def test_chunks_pass_both_ways(host, api):
    api.answer = lambda request: request.stream([request.body[:1], request.body[1:]])
    outcome, (answer,) = ask(host, grant(*ITEMS), "call('/items/1', 'POST', [b'a' * 70_000, b'b', b'c' * 99])")
    assert (answer["body"], answer["cut"]) == ("a" * 70_000 + "b" + "c" * 99, False)
    assert count(outcome, sent_bytes=70_100, received_bytes=70_100, status=200) == 1


@pytest.mark.parametrize("credential", [False, True], ids=["plain", "redacted"])
def test_each_server_sent_event_arrives_before_the_next_is_sent(host, api, credential):
    heard = threading.Event()

    def events():
        yield "data: first\n\n"
        yield "data: second\n\n" if heard.wait(30) else "data: the first was held back\n\n"

    def answer(request):
        if request.target == "/items/events":
            return request.stream(events(), {"Content-Type": "text/event-stream"})
        heard.set()
        return request.reply()

    api.answer = answer
    script = """
connection = connect()
connection.request("GET", "/items/events")
events = connection.getresponse()
report((events.readline() + events.readline()).decode())
call("/items/heard")
report(events.read().decode())
"""
    _, answers = run(host, script, SECRET + grant(*ITEMS, "credential = token") if credential else grant(*ITEMS))
    assert answers == ["data: first\n\n", "data: second\n\n"]


@pytest.mark.parametrize("proxy", [False, True], ids=["resolver", "proxy"])
def test_connections_are_kept_alive_and_each_request_on_them_is_judged(host, api, proxy):
    script = f"""
connection = connect(proxy={proxy})
connection.connect()
first = connection.sock
for method in ["GET", "HEAD", "POST"] * 10:
    assert call("/items/1", method, "a" if method == "POST" else None, connection=connection)["status"] == 200
report(connection.sock is first)
report(call("/items/private/1", connection=connection)["status"])
"""
    outcome, answers = run(host, script, grant(*ITEMS, 'allow HEAD "/items/1"'))
    assert (answers, len(api.connections), len(api.seen)) == ([True, 403], 1, 30)
    assert [(it["method"], it["count"]) for it in decisions(outcome, allowed=True)] == [("GET", 10), ("HEAD", 10), ("POST", 10)]


def test_a_response_that_the_server_breaks_off_is_visibly_cut(host, api):
    def break_off(request):
        framing = {"Content-Length": 9} if request.target == "/items/sized" else {"Transfer-Encoding": "chunked"}
        request.send(request.head(200, framing) + b"1\r\na\r\n")
        request.hang_up()

    api.answer = break_off
    outcome, answers = ask(host, grant(*ITEMS), "call('/items/sized')", "call('/items/chunked')")
    assert [answer["cut"] for answer in answers] == [True, True]
    assert [bool(it.get("detail")) for it in decisions(outcome)] == [True, True]


def test_a_flood_of_refusals_is_bounded_and_hides_no_forwarded_request(host, api):
    script = "connection = connect()\nfor number in range(1020): call(f'/users/{number}', connection=connection)"
    outcome, _ = run(host, script + "\ncall('/items/1')", grant(*ITEMS))
    assert (count(outcome, allowed=False), outcome.receipt["unlisted_decisions"]) == (1000, 20)
    assert count(outcome, allowed=True) == 1

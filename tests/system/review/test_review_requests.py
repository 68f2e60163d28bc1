"""What review says of requests, fetches and secrets holds of a job behind the real broker."""

import hashlib
import json

import pytest

from support.jobs import policy
from support.network_jobs import API, OTHER, SECRET, TOKEN, ask, grant, secrets, statuses


def write(work, name, body):
    work.write(f"{name}.policy", policy(body, "python.script"))
    return f"{name}.policy"


def widenings(work, old, new):
    result = work.run("policyc", "diff", write(work, "old", old), write(work, "new", new), "--format", "json", status=None)
    found = json.loads(result.stdout)["widenings"]
    assert result.returncode == (1 if found else 0)
    return found


def subjects(changes):
    return [change["subject"] for change in changes]


def is_within(work, body, ceiling):
    result = work.run("policyc", "check", write(work, "new", body), "--within", write(work, "ceiling", ceiling), status=None)
    assert (result.returncode, "beyond-ceiling" in result.stderr) in [(0, False), (1, True)], result.stderr
    return result.returncode == 0


def fetch(name, url, *lines):
    return "\n".join([f"fetch {name} {{", f'url = "https://{url}" because "a test"', *lines, "}\n"])


@pytest.fixture
def api(host, network):
    network.configure(host, secrets=secrets(host, API))
    return network.serve(API)


@pytest.mark.parametrize(
    "allowed, asserted, sent",
    [
        ("/*", "/admin/users", "/admin%2Fusers"),
        ("/*x/users", "/admin/users", "/admin;x/users"),
        ("/admin%255C*", "/admin/users", "/admin%255Cusers"),
        ("/admin/users", "/admin/", "/admin/users"),
    ],
)
def test_an_assertion_fails_while_any_spelling_reaches_the_server(host, api, allowed, asserted, sent):
    allow = f'allow GET ["{allowed}", "/v1/**"]'
    assertion = f'assert never request GET "https://{API}{asserted}"'
    said = host.work.run("policyc", "check", write(host.work, "new", grant(allow) + assertion), status=1).stderr
    assert f"the job can send `GET https://{API}{sent}`" in said
    calls = f"call({sent!r})", "call('/v1/items')"
    assert statuses(ask(host, grant(allow), *calls)[1]) == [200, 200]
    deny = said.split("help: add `")[1].split("`")[0]
    assert statuses(ask(host, grant(allow, deny) + assertion, *calls)[1]) == [403, 200]
    assert api.seen == [f"GET {sent}", "GET /v1/items", "GET /v1/items"]


def test_an_assertion_covers_the_spelling_that_a_fetch_sends(host, api):
    body = fetch("users", f"{API}/admin%2Fusers")
    assertion = f'assert never request GET "https://{API}/admin/users"'
    said = host.work.run("policyc", "check", write(host.work, "new", body + assertion), status=1).stderr
    assert "`fetch users` sends" in said
    ask(host, body + assertion.replace("users", "keys"))
    assert api.seen == ["GET /admin%2Fusers"]


@pytest.mark.parametrize("guard", ['allow POST "/admin/run" { schema = "empty.json" }', 'deny POST "/admin/run"'])
def test_dropping_a_rule_that_only_another_spelling_meets_widens(host, api, guard):
    host.work.write("empty.json", '{"const": {}}')
    old, new = grant('allow POST "/*"', guard), grant('allow POST "/*"')
    call = "call('/admin%2Frun', 'POST', '{\"any\": 1}', {'Content-Type': 'application/json'})"
    assert [statuses(ask(host, body, call)[1]) for body in (old, new)] == [[403], [200]]
    (change,) = widenings(host.work, old, new)
    assert change["certain"] and f"POST https://{API}/admin%2Frun" in change["example"]
    assert not is_within(host.work, new, old)
    apart = grant('allow POST "/v1/*"', guard), grant('allow POST "/v1/*"')
    assert widenings(host.work, *apart) == [] and is_within(host.work, apart[1], apart[0])


def test_swapping_the_names_of_fetches_widens(host, network, api):
    network.serve(OTHER, lambda request: request.reply(body="anybody's"))
    digest = f'digest = "sha256:{hashlib.sha256(b"ok").hexdigest()}"'
    old = fetch("installer", f"{API}/file", digest) + fetch("notes", f"{OTHER}/file")
    new = fetch("notes", f"{API}/file", digest) + fetch("installer", f"{OTHER}/file")
    assert [ask(host, body, "open('/in/installer/file').read()")[1] for body in (old, new)] == [["ok"], ["anybody's"]]
    assert subjects(widenings(host.work, old, new)) == ["fetch installer", "fetch notes"]
    assert not is_within(host.work, new, old)
    assert widenings(host.work, old, fetch("notes", f"{OTHER}/file") + fetch("installer", f"{API}/file", digest)) == []
    assert is_within(host.work, fetch("wiki", f"{OTHER}/file"), old)


def test_dropping_a_credential_lets_the_job_send_its_own_and_read_the_secret(host, api):
    api.answer = lambda request: request.reply(body=TOKEN)
    old, new = SECRET + grant('allow GET "/a"', "credential = token"), grant('allow GET "/a"')
    call = "call('/a', headers={'Authorization': 'mine', 'Range': 'bytes=0-3'})['body']"
    assert [ask(host, body, call)[1] for body in (old, new)] == [["*" * len(TOKEN)], [TOKEN]]
    seen = [(request.headers["Authorization"], request.headers["Range"]) for request in api.requests]
    assert seen == [(f"Bearer {TOKEN}", f"bytes=0-{3 + 24 * len(TOKEN)}"), ("mine", "bytes=0-3")]
    assert subjects(widenings(host.work, old, new)) == ["credential of network api", "secret token"]
    assert widenings(host.work, old, "") == []


def test_a_fetch_counts_its_redirects_under_a_ceiling(host, api):
    api.answer = lambda request: request.reply(body="ok") if len(api.requests) > 10 else request.redirect("/file")
    body = fetch("data", f"{API}/file", "redirects = same_host")
    ask(host, body)
    for requests in (len(api.seen) - 1, len(api.seen)):
        ceiling = grant('allow GET "/**"', "query = any", f"requests = {requests}")
        assert is_within(host.work, body, ceiling) == (requests == len(api.seen))


def test_a_redirected_fetch_keeps_to_the_ceiling_of_the_host_that_it_reaches(host, network, api):
    api.answer = lambda request: request.redirect(f"https://{OTHER}/file")
    network.serve(OTHER, lambda request: request.reply(body="x" * 2000))
    small = grant('allow GET "/**"', "response = 1kB", host=OTHER, name="other")
    ceiling = grant('allow GET "/**"', "query = any") + small
    body = fetch("data", f"{API}/file", "redirects = granted", "size = 2kB") + small
    assert ask(host, body, "len(open('/in/data/file').read())")[1] == [2000]
    assert not is_within(host.work, body, ceiling)
    assert is_within(host.work, body.replace("2kB", "1kB"), ceiling)

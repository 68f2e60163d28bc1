"""`fetch` downloads before the job starts, under the same rules as a job's own requests."""

import hashlib

import pytest

from support.jobs import policy
from support.network_jobs import API, INNER, OTHER, RANGE, SECRET, TOKEN, ask, count, decisions, grant, secrets

PRICES = "item,price\nbolt,3\n"
DIGEST = "sha256:" + hashlib.sha256(PRICES.encode()).hexdigest()
READ = "cat /in/prices/prices.csv"


def fetch(*lines, path="/prices.csv", size=len(PRICES)):
    settings = [f'url = "https://{API}{path}"', f'digest = "{DIGEST}"', f"size = {size}B", *lines]
    return "\n".join(["fetch prices {", *settings, "}\n"])


def answer(request):
    places = {"/near/prices.csv": "/prices.csv", "/far/prices.csv": f"https://{OTHER}/prices.csv"}
    places["/loop/prices.csv"] = "/loop/prices.csv"
    return request.redirect(places[request.target]) if request.target in places else request.reply(body=PRICES)


@pytest.fixture
def api(host, network):
    network.configure(host, secrets=secrets(host, API))
    return network.serve(API, answer)


def refusal(host, body):
    host.prepare_shell(READ, body)
    return host.refusal()


@pytest.mark.identities("root", "user")
@pytest.mark.boundaries
def test_a_job_reads_what_was_fetched_and_has_no_network(host, network, api):
    calls = ["open('/in/prices/prices.csv').read()", "os.access('/in/prices/prices.csv', os.W_OK)"]
    calls += ["'HTTPS_PROXY' in os.environ", "call('/prices.csv')['status']", f"call('https://{api.address}/')['status']"]
    outcome, answers = ask(host, fetch(), *calls)
    assert (answers, api.seen) == ([PRICES, False, False, None, None], ["GET /prices.csv"])
    (file,) = outcome.receipt["fetched"]
    assert (file["name"], file["path"], file["digest"]) == ("prices", "/in/prices/prices.csv", DIGEST)
    assert count(outcome, kind="fetch", allowed=True, address=api.address, received_bytes=len(PRICES)) == 1
    assert network.processes() == {}


def test_a_fetch_grants_the_job_nothing_beside_a_network_block(host, api):
    _, answers = ask(host, fetch() + grant('allow GET "/items"'), "call('/prices.csv')['status']", "call('/items')['status']")
    assert (answers, api.seen) == ([403, 200], ["GET /prices.csv", "GET /items"])


def test_other_bytes_are_refused_and_the_approval_is_used_up(host, network, api):
    api.answer = lambda request: request.reply(body=PRICES.replace("3", "4"))
    cause = refusal(host, fetch())
    assert "prices" in cause and DIGEST in cause
    api.answer = answer
    assert "used" in host.refusal()
    assert (len(api.seen), network.processes()) == (1, {})


def test_without_a_digest_the_receipt_records_what_came(host, api):
    outcome = host.shell(READ, f'fetch prices {{ url = "https://{API}/prices.csv" because "a test"; size = 1KiB }}')
    assert (outcome.stdout, outcome.receipt["fetched"][0]["digest"]) == (PRICES, DIGEST)


@pytest.mark.parametrize("chunked", [False, True], ids=["sized", "chunked"])
def test_size_bounds_the_file(host, api, chunked):
    if chunked:
        api.answer = lambda request: request.stream(PRICES.splitlines(keepends=True))
    assert "size" in refusal(host, fetch(size=len(PRICES) - 1))
    assert host.shell(READ, fetch()).stdout == PRICES


def test_an_error_or_a_broken_body_is_never_an_input(host, api):
    unpinned = f'fetch prices {{ url = "https://{API}/prices.csv" because "a test"; size = 1KiB }}'
    api.answer = lambda request: request.reply(404, PRICES)
    assert "404" in refusal(host, unpinned)
    api.answer = lambda request: (request.send(request.head(200, {"Content-Length": 99}) + b"a"), request.hang_up())
    assert "prices" in refusal(host, unpinned)


def test_an_inner_address_needs_its_grant(host, network, api):
    inner = network.serve(API, answer, address=INNER)
    network.resolver.addresses[API] = [INNER]
    host.prepare_shell(READ, fetch())
    assert count(host.run(status=125), kind="fetch", allowed=False, address=INNER) == 1
    assert inner.connections == []
    assert host.shell(READ, fetch(RANGE)).stdout == PRICES


def test_redirects_are_judged_and_the_credential_stays_with_its_host(host, network, api):
    other = network.serve(OTHER, answer)
    assert "redirect" in refusal(host, fetch(path="/near/prices.csv"))
    assert host.shell(READ, fetch("redirects = same_host", path="/near/prices.csv")).stdout == PRICES
    assert "redirect" in refusal(host, fetch("redirects = same_host", path="/loop/prices.csv"))
    elsewhere = grant('allow GET "/prices.csv"', host=OTHER)
    assert "redirect" in refusal(host, fetch("redirects = same_host", path="/far/prices.csv") + elsewhere)
    assert OTHER in refusal(host, fetch("redirects = granted", path="/far/prices.csv"))
    assert other.connections == [] and OTHER not in network.resolver.asked

    outcome = host.shell(READ, SECRET + fetch("redirects = granted", "credential = token", path="/far/prices.csv") + elsewhere)
    assert outcome.stdout == PRICES
    assert [mock.requests[-1].headers["Authorization"] for mock in (api, other)] == [f"Bearer {TOKEN}", None]
    assert [(it["host"], it.get("credential")) for it in decisions(outcome, kind="fetch")] == [(API, "token"), (OTHER, None)]


@pytest.mark.parametrize("text, status", [("bolt", 0), ("nut", 123)])
def test_a_verifier_sees_the_fetched_file_without_fetching_again(host, api, text, status):
    host.work.write("check.policy", policy())
    host.work.write("check.sh", f"grep -q {text} /in/prices/prices.csv")
    verify = 'verify check { policy = "./check.policy"; code = "check.sh"; command = ["sh", "/code/check.sh"] }'
    outcome = host.shell("true", fetch() + verify, status=status)
    assert (outcome.receipt["verdicts"]["postconditions"], len(api.seen)) == ("fail" if status else "pass", 1)

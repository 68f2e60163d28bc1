"""Ways around a quota, a schema, the masking of secrets and the receipt."""

import hashlib
import socket

import pytest

from support.jobs import policy
from support.network_jobs import API, OTHER, SECRET, TOKEN, ask, count, decisions, grant, run, secrets, statuses

WITH_TOKEN = SECRET + grant('allow GET "/own/**"', "credential = token")


def test_requests_that_reach_no_server_count_too(host, network):
    network.configure(host)
    body = grant('allow GET "/**"', "requests = 2", host="*.example.test")
    outcome, answers = ask(host, body, *(f"call('https://n{number}.example.test/')" for number in range(5)), status=None)
    assert set(network.resolver.asked) == {"n0.example.test", "n1.example.test"}
    assert statuses(answers) == [502, 502, 403, 403, 403]
    assert [event["limit"] for event in outcome.receipt["limit_events"]] == ["requests"]


def test_a_request_that_is_still_connecting_when_the_job_ends_is_listed(host, network):
    network.configure(host)
    address = next(network.unused_addresses)
    network.resolver.addresses[API] = [address]
    with socket.create_server((address, 443)) as silent:
        silent.settimeout(20)
        greeted = []

        def await_greeting(request):
            greeted.append(silent.accept()[0])
            request.reply(body=str(API.encode() in greeted[0].recv(4096)))

        network.serve(OTHER, await_greeting)
        body = grant('allow POST "/**"') + grant('allow GET "/"', host=OTHER, name="other")
        outcome, (answer,) = run(host, f"held = send(head('POST /a'))\nreport(call('https://{OTHER}/'))", body)
        greeted[0].close()
    assert answer["body"] == "True"
    (decision,) = decisions(outcome, url=f"https://{API}/a")
    assert "connecting" in decision["detail"] and not outcome.receipt.get("uncertain_effects")


def test_a_wider_allow_does_not_let_another_spelling_past_a_schema(host, network):
    api = network.serve(API)
    network.configure(host)
    host.work.write("order.json", '{"type": "integer"}')
    body = grant('allow POST "/**"', 'allow POST "/v1/order" { schema = "order.json" }')
    paths = ["/v1/order", "/v1/order/", "/v1/order;a", "/v1%2forder", "/v1/other"]
    calls = [f"call('{path}', 'POST', '{text}', {{'Content-Type': 'application/json'}})" for text in ("[]", "1") for path in paths]
    outcome, answers = ask(host, body, *calls)
    assert statuses(answers) == [403] * 4 + [200] * 6
    assert (count(outcome, allowed=False), len(api.seen)) == (4, 6)


@pytest.mark.parametrize("other_has_a_secret", [False, True])
def test_what_is_held_back_tells_no_other_host_how_a_secret_starts(host, network, other_has_a_secret):
    def break_off(request):
        request.send(request.head(200, {"Content-Length": 100}) + request.target.rpartition("/")[2].encode())
        request.hang_up()

    network.serve(API, break_off)
    network.serve(OTHER, break_off)
    host.work.environment["SECOND"] = "another-0123456789"
    network.configure(host, secrets={**secrets(host, API), "second": {"env": "SECOND", "hosts": [OTHER]}})
    body = WITH_TOKEN + grant('allow GET "/**"', "credential = second" * other_has_a_secret, host=OTHER, name="other")
    body += SECRET.replace("token", "second") * other_has_a_secret
    right, wrong = TOKEN[:5], TOKEN[:4] + "z"
    urls = [f"https://{OTHER}/{right}", f"https://{OTHER}/{wrong}", f"https://{OTHER}/{TOKEN}", f"/own/{right}"]
    _, answers = ask(host, body, *(f"call({url!r})['body']" for url in urls))
    # Whether a word is held back depends on its host, and never on how near it is.
    from_other = ["", "", ""] if other_has_a_secret else [right, wrong, "*" * len(TOKEN)]
    assert answers == [*from_other, ""]


@pytest.mark.parametrize("proof", [None, "closed", "digest"])
def test_a_fetch_without_a_length_needs_proof_that_it_is_whole(host, network, proof):
    def answer(request):
        request.send(request.head(200, {}) + b"bolt")
        request.hang_up()
        if proof == "closed":
            request.handler.connection.unwrap()

    network.serve(API, answer)
    network.configure(host)
    digest = f'digest = "sha256:{hashlib.sha256(b"bolt").hexdigest()}"' * (proof == "digest")
    host.build(policy(f'fetch list {{\nurl = "https://{API}/a" because "a test"\nsize = 1MiB\n{digest}\n}}', "shell.script"))
    host.request("sh", "-c", "cat /in/list/a")
    if proof:
        assert host.run().stdout == "bolt"
    else:
        assert "cut short" in host.refusal()

"""Requests that get no answer, and a broker that is missing or dies."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from support.harness import BUILD
from support.jobs import wait_until
from support.network_jobs import API, OUTPUT, ask, count, grant, prepare, rule_of, statuses

BODY = grant('allow [GET, POST] "/**"') + OUTPUT
WRITES = "open('/out/a.json', 'w').write('1')\n"


@pytest.fixture
def api(host, network):
    network.configure(host)
    return network.serve(API, lambda request: request.never_answer() if request.target == "/never" else request.reply())


def waiting_for_an_answer(host, api, method, body=BODY):
    prepare(host, WRITES + f"call('/answered', 'POST', 'a')\ncall('/never', '{method}')\nimport time; time.sleep(60)", body)
    process = host.start()
    wait_until(lambda: len(api.seen) == 2 or process.poll() is not None)
    return process


def uncertain(outcome):
    return [(it["method"], it["url"]) for it in outcome.receipt.get("uncertain_effects", [])]


@pytest.mark.identities("root", "user")
@pytest.mark.parametrize("method", ["POST", "GET"])
@pytest.mark.boundaries
def test_a_post_that_is_stopped_before_its_answer_is_an_uncertain_effect(host, network, api, method):
    process = waiting_for_an_answer(host, api, method)
    host.work.run("policyrun", "stop", "--all")
    outcome = host.finish(process, 124)
    assert (outcome.reason, api.seen, network.processes()) == ("stopped", ["POST /answered", f"{method} /never"], {})
    assert count(outcome, allowed=True, url=f"https://{API}/never", status=None) == 1
    assert uncertain(outcome) == [("POST", f"https://{API}/never")] * (method == "POST")
    if method == "POST":
        (effect,) = outcome.receipt["uncertain_effects"]
        assert effect["rule"] == rule_of(host, "allow [GET") and "stop" in effect["cause"]
        assert f"https://{API}/never" in outcome.stderr


def test_the_time_limit_is_given_as_the_cause(host, api):
    outcome = host.finish(waiting_for_an_answer(host, api, "POST", BODY + "limits { time = 3s }"), 124)
    (effect,) = outcome.receipt["uncertain_effects"]
    assert outcome.reason == "time" and "time" in effect["cause"]


def test_a_post_that_the_server_drops_is_not_sent_again(host, api):
    api.answer = lambda request: request.hang_up() if request.method == "POST" else request.reply()
    calls = ["call('/first', connection=(kept := connect()))", "call('/dropped', 'POST', 'a', connection=kept)"]
    outcome, answers = ask(host, grant('allow [GET, POST] "/**"'), *calls)
    assert (statuses(answers), api.seen) == ([200, 502], ["GET /first", "POST /dropped"])
    assert uncertain(outcome) == [("POST", f"https://{API}/dropped")]


@pytest.mark.boundaries
def test_without_the_broker_only_jobs_without_network_start(host, api):
    programs = host.work.path / "programs"
    for name in ("bin", "libexec"):
        shutil.copytree(BUILD / name, programs / name, ignore=shutil.ignore_patterns("*broker*"))
    installed = host.work.environment["PATH"]
    host.work.environment["PATH"] = f"{programs / 'bin'}:/usr/bin:/bin"
    host.shell("true")
    prepare(host, WRITES + "report(call('/'))", BODY)
    assert "broker" in host.refusal()
    assert api.connections == []

    host.work.environment["PATH"] = installed
    prepare(host, WRITES + "report(call('/'))", BODY)
    assert (host.run().exported, api.seen) == (["a.json"], ["GET /"])


@pytest.mark.identities("root", "user")
@pytest.mark.boundaries
def test_a_broker_that_dies_stops_the_job_and_nothing_is_exported(host, network, api):
    process = waiting_for_an_answer(host, api, "POST")
    (broker,) = network.brokers()
    os.kill(broker, signal.SIGKILL)
    outcome = host.finish(process, None)
    assert outcome.status in (124, 125) and "broker" in outcome.receipt["termination"]["detail"]
    assert (outcome.exported, network.processes()) == ([], {})
    assert uncertain(outcome) == [("POST", f"https://{API}/never")]
    assert count(outcome, url=f"https://{API}/answered", status=200) == 1


def test_the_broker_is_confined_and_dies_with_the_runtime(host, network, api):
    process = waiting_for_an_answer(host, api, "POST")
    (broker,) = network.brokers()
    status = dict(line.split(":\t", 1) for line in Path(f"/proc/{broker}/status").read_text().splitlines())
    process.kill()
    process.communicate()
    wait_until(lambda: not network.processes())
    host.work.run("policyrun", "reconcile")
    assert (status["NoNewPrivs"], status["Seccomp"], int(status["CapEff"], 16)) == ("1", "2", 0)
    assert api.seen == ["POST /answered", "POST /never"]

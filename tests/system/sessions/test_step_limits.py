"""A session's limits, its exports and its secrets, and the ways in which it can go wrong."""

import json
import random
import socket
import time

import pytest

from support.gateway_chaos import receipts_in
from support.jobs import cgroups_of, payload_of, policy, wait_until
from support.network_jobs import API
from support.secret_jobs import BODY, VALUE, assert_absent, assert_no_trace, supply
from support.session_holder import CLOSE, Ended, Holder, Refused, approve_opening, opened, session

OUTPUT = 'output results { path = "*.json"; type = json; count = 0..5 }'
SLEEPERS = "grep -ls '^sleep' /proc/[0-9]*/cmdline | wc -l"


@pytest.mark.boundaries
def test_a_step_that_outlives_its_time_leaves_no_process(host):
    with opened(host, "step_time = 20s") as holder:
        bystander = holder.step(command=["sleep", "100"], background=True)
        stubborn = "trap '' TERM; (sleep 100 &); (setsid sh -c 'sleep 100 &' &); echo started; sleep 100"
        answer = holder.shell(stubborn, time=1)
        assert (answer["end"], answer["stdout"]) == ("time", "started\n")
        assert holder.shell(SLEEPERS)["stdout"] == "1\n"
        holder.step(signal=bystander["number"], name="KILL")
        assert holder.wait(bystander["number"])["end"] == "signalled"
        assert holder.shell(SLEEPERS)["stdout"] == "0\n"
        holder.close()


def test_a_step_cannot_ask_for_more_time_than_the_policy_gives(host):
    with opened(host, "step_time = 1s") as holder:
        assert holder.shell("sleep 100", time=1000)["end"] == "time"


def test_commands_are_counted_and_file_steps_are_not(host):
    with opened(host, "steps = 2") as holder:
        for _ in range(2):
            holder.shell("true")
        with pytest.raises(Refused, match="`steps`"):
            holder.shell("true")
        assert holder.step(list="/tmp")["end"] == "done"


def test_the_log_limit_holds_for_each_step(host):
    with opened(host, body="limits { log = 4KiB }") as holder:
        for _ in range(2):
            answer = holder.shell("head -c 100000 /dev/zero; exit 4")
            assert (len(answer["stdout"]), answer["dropped"], answer["exit_code"]) == (4096, 100000 - 4096, 4)
        printer = holder.shell("printf %03000d 0; read go; printf %03000d 0", background=True)
        first = printer["stdout"] or holder.wait(printer["number"], until_output=True)["stdout"]
        holder.step(input=printer["number"], text="\n")
        assert len(first + holder.wait(printer["number"])["stdout"]) == 4096
        assert holder.close().receipt["session"]["steps"][0]["limit_events"][0]["limit"] == "log"


def test_download_bounds_all_that_is_read(host):
    with opened(host, "download = 10KiB") as holder:
        holder.shell("head -c 8000 /dev/zero > /tmp/a")
        sizes = [len(holder.step(read="/tmp/a")["stdout"]), len(holder.shell("cat /tmp/a")["stdout"])]
        assert sizes == [8000, 10240 - 8000]
        assert holder.close().receipt["session"]["downloaded_bytes"] == 10240


def test_an_idle_session_closes(host):
    with opened(host, "idle = 1s", OUTPUT) as holder:
        assert holder.shell("sleep 2; echo 1 > /out/a.json")["exit_code"] == 0
        assert holder.finish(0).exported == ["a.json"]


def test_the_time_limit_holds_for_the_whole_session(host):
    with opened(host, body="limits { time = 1s }") as holder:
        outcome = holder.finish(None)
    assert outcome.limit("time") and not outcome.receipt["accepted"]


def test_a_step_that_runs_out_of_memory_ends_alone(host):
    with opened(host, body="limits { memory = 64MiB }", use="python.script") as holder:
        answer = holder.step(command=["python3", "-c", "b'x' * 500_000_000"])
        assert (answer["end"], [event["limit"] for event in answer["limit_events"]]) == ("signalled", ["memory"])
        assert holder.step(command=["python3", "-c", "print(1)"])["stdout"] == "1\n"


def test_a_limit_that_a_step_survives_is_in_the_receipt(host):
    with opened(host, body="limits { memory = 64MiB }") as holder:
        assert holder.shell("head -c 300M /dev/zero | tail; true")["exit_code"] == 0
        holder.shell("false")
        steps = holder.close().receipt["session"]["steps"]
    assert [[event["limit"] for event in step.get("limit_events", [])] for step in steps] == [["memory"], []]


def test_forks_are_held_at_the_limit(host):
    with opened(host, body="limits { processes = 20 }") as holder:
        answer = holder.shell("for i in $(seq 100); do sleep 0.5 & done; wait")
        assert [event["limit"] for event in answer["limit_events"]] == ["processes"]
        wait_until(lambda: holder.shell("echo on")["stdout"] == "on\n")


@pytest.mark.boundaries
def test_file_steps_have_the_rights_of_the_job(host):
    private = host.work.write("private.txt", "private")
    with opened(host) as holder:
        holder.shell(f"ln -s {private} /tmp/link; mkfifo /tmp/pipe")
        reads = [{"read": path} for path in (str(private), "/tmp/link", f"/tmp/../..{private}", "/tmp/pipe")]
        writes = [{"write": [{"path": path, "text": "a"}]} for path in ("/tmp/link", "/usr/a", "/in/.session/a")]
        for action in reads + writes:
            answer = holder.step(**action)
            assert (answer["end"], answer["stdout"]) == ("failed", ""), action
    assert private.read_text() == "private"


def test_a_denial_belongs_to_its_step(host):
    with opened(host, use="python.script") as holder:
        denied = holder.step(command=["python3", "-c", "import os; os.chroot('/')"])
        clean = holder.step(command=["python3", "-c", "pass"])
        outcome = holder.close(None)
    assert [denial["what"] for denial in denied["denials"]] == ["chroot"] and "denials" not in clean
    assert outcome.denial("chroot")


@pytest.mark.boundaries
def test_an_export_cannot_be_changed_after_inspection(host):
    with opened(host, "exports = 2", OUTPUT) as holder:
        holder.shell("echo '[1]' > /out/a.json; echo '{' > /out/b.json; ln -s /etc/passwd /out/c.json")
        writer = holder.shell("exec 3<> /out/a.json; read go; echo '}}}' >&3", background=True)
        record = holder.export("first")
        holder.step(input=writer["number"], text="go\n")
        holder.wait(writer["number"])
        assert holder.step(read="/out/a.json")["stdout"] == "}}}\n"
        assert [path.name for path in (host.work.path / "first").iterdir()] == ["a.json"]
        assert (host.work.path / "first/a.json").read_text() == "[1]\n"
        assert [each["path"] for each in record["outputs"] if each["findings"]] == ["b.json", "c.json"]

        holder.export("second")
        assert list((host.work.path / "second").iterdir()) == []
        with pytest.raises(Refused, match="`exports`"):
            holder.export("third")
        holder.shell("rm /out/*; echo 2 > /out/d.json")
        outcome = holder.close()
    assert outcome.exported == ["d.json"]
    assert outcome.receipt["session"]["exports"][0] == record


def test_a_secret_is_masked_across_steps(host, network):
    supply(host, network)
    network.serve(API, lambda request: request.reply(body=VALUE[::-1]))
    fetch = f"import urllib.request as r; open('/tmp/s', 'wb').write(r.urlopen('https://{API}/').read()[::-1])"
    halves = "import sys; s = open('/tmp/s').read(); print(s[:12], end='', flush=True); input(); print(s[12:])"
    with opened(host, body=BODY + OUTPUT, use="python.script") as holder:
        assert holder.step(command=["python3", "-c", fetch])["exit_code"] == 0
        assert holder.step(read="/tmp/s")["stdout"] == "*" * len(VALUE)
        pieces = [holder.step(read="/tmp/s", offset=offset, length=4)["stdout"] for offset in range(0, len(VALUE), 4)]
        assert "".join(pieces) == "*" * len(VALUE)

        printer = holder.step(command=["python3", "-c", halves], background=True)
        holder.step(input=printer["number"], text="\n")
        assert printer["stdout"] + holder.wait(printer["number"])["stdout"] == "*" * len(VALUE) + "\n"
        assert_absent(json.dumps(holder.step(command=["python3", "-c", "print(open('/tmp/s', 'rb').read().hex())"])))
        holder.step(write=[{"path": "/out/a.json", "text": "1"}])
        assert "leaked" in holder.export("early")["findings"][0]
        assert list((host.work.path / "early").iterdir()) == []
        outcome = holder.close(None)
    assert outcome.receipt["leaks"] and outcome.exported == []
    assert_no_trace(host, outcome)


def test_a_leak_that_an_export_found_is_not_forgotten(host, network):
    supply(host, network)
    network.serve(API, lambda request: request.reply(body=VALUE[::-1]))
    fetch = f"import urllib.request as r; open('/out/a.json', 'wb').write(r.urlopen('https://{API}/').read()[::-1])"
    with opened(host, body=BODY + OUTPUT, use="python.script") as holder:
        holder.step(command=["python3", "-c", fetch])
        holder.export("first")
        holder.step(write=[{"path": "/out/a.json", "text": "1"}])
        holder.export("second")
        outcome = holder.close(123)
    assert [leak["place"] for leak in outcome.receipt["leaks"]] == ["/out/a.json"]
    assert [*host.work.path.glob("first/*"), *host.work.path.glob("second/*"), *outcome.exported] == []


def test_the_records_of_exports_cannot_overfill_the_receipt(host):
    many = 'output results { path = "**"; type = text; count = 0..1000 }'
    fill = "import os; os.chdir('/out'); p = '/'.join(['a' * 200] * 4); os.makedirs(p); [open(f'{p}/{n}.txt', 'w') for n in range(900)]"
    with opened(host, "exports = 20", many, "python.script") as holder:
        holder.step(command=["python3", "-c", fill])
        with pytest.raises(Refused, match="8MiB"):
            for number in range(20):
                holder.export(f"export{number}")
        assert list(host.work.path.glob(f"export{number}/*")) == []
        holder.close()


def test_a_closed_network_stays_closed(host, network):
    supply(host, network, "command")
    api = network.serve(API, lambda request: request.reply(body="ok"))
    fetch = ["python3", "-c", f"import urllib.request as r; r.urlopen('https://{API}/', timeout=5)"]
    with opened(host, body=BODY, use="python.script") as holder:
        assert holder.step(command=fetch)["exit_code"] == 0
        assert len(list((host.work.home / "live").iterdir())) == 1
        holder.step(network="close")
        assert list((host.work.home / "live").iterdir()) == []
        assert holder.step(command=fetch)["exit_code"] == 1
        holder.close(None)
    assert len(api.requests) == 1


def test_a_job_that_ends_its_stepper_ends_its_session(host):
    with opened(host, body=OUTPUT) as holder:
        with pytest.raises(Ended):
            holder.shell("echo 1 > /out/a.json; kill -9 -1; sleep 100")
            holder.shell("true")
        outcome = holder.finish(None)
    assert not outcome.receipt["accepted"] and outcome.exported == []


def test_a_session_ends_with_its_holder(host):
    with opened(host, body=OUTPUT) as holder:
        holder.shell("echo 1 > /out/a.json; sleep 100", background=True)
        holder.socket.shutdown(socket.SHUT_RDWR)
        outcome = holder.finish(None)
    assert not outcome.receipt["accepted"] and outcome.exported == []


@pytest.mark.unsanitized("it repeats what other tests do")
def test_random_kills_leave_nothing_but_receipts(host):
    chance = random.Random(19)
    host.build(policy(session()))
    approve_opening(host)
    request = payload_of(host.work.path / "job.request")
    answered = {}
    for number in range(200):
        host.sign_without_policyc({**request, "job_id": f"{number:032x}"})
        holder = Holder(host)
        holder.await_open()
        answered[holder.identity] = [holder.shell("true")["digest"] for _ in range(chance.randrange(3))]
        answered[holder.identity].append(holder.shell("sleep 100", background=True)["digest"])
        if chance.random() < 0.5:
            holder.send(CLOSE)
        time.sleep(chance.random() * 0.01)
        holder.process.kill()
        holder.let_go()
    host.work.run("policyrun", "reconcile")

    lines = (host.work.home / "evidence/log.jsonl").read_text().splitlines()
    receipts = receipts_in(map(json.loads, lines))
    listed = {each["session"]["id"]: [step["digest"] for step in each["session"]["steps"]] for each in receipts}
    assert listed == answered
    assert all(each["cleanup_confirmed"] for each in receipts)
    assert [each["attempt"] for each in receipts if cgroups_of(each["attempt"])] == []

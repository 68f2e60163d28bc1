"""Proposals, results, folders, tenants and limits."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.gateway import Gate, csv_proposal, proposal, python_policy
from support.gateway_agent import Agent, agent_of, code_of, eventually, start_sleeper, stdout_of
from support.harness import PROJECT
from support.manual import blocks

SHOW_INPUTS = """import pathlib
for path in sorted(pathlib.Path("/in/data").rglob("*")):
    if path.is_file(): print(path.relative_to("/in/data"), path.read_text())
"""


@pytest.fixture
def gate(work):
    return Gate(work)


def read_folder(agent, path, folder="inputs"):
    return agent.run(SHOW_INPUTS, inputs={"data": [{"folder": folder, "path": path}]})


@pytest.mark.identities("root", "user")
def test_init_makes_a_gateway_that_works_and_no_key_that_can_publish(gate):
    assert gate.client_entry["mcpServers"]["policygate"]["args"] == ["mcp", "--config", str(gate.config_path)]
    private = [path.name for path in gate.folder.rglob("*") if path.is_file() and b"PRIVATE KEY" in path.read_bytes()]
    assert sorted(private) == ["gateway.key", "host.key"]
    assert "left alone" in gate.work.run("policygate", "init", gate.folder, status=2).stderr
    gate.work.write("gate/inputs/a.txt", "one")
    token = gate.caller("agent")
    with agent_of(gate) as agent:
        assert stdout_of(read_folder(Agent(agent.server, token), ".")) == "a.txt one\n"


def test_a_description_and_its_job(gate):
    gate.offer_csv()
    with agent_of(gate) as agent:
        _, described, _ = agent.call("GET", "/v1/policies")["policies"]
        assert described["inputs"][0]["folder"] == "/in/data"
        assert described["outputs"][0]["paths"] == ["/out/report.json"]
        assert "total_rows" in described["outputs"][0]["schema"]["properties"]
        assert described["approval"]["automatic"] and described["network"] == []
        job = agent.send(csv_proposal())
        assert json.loads(job["result"]["untrusted"]["outputs"][0]["text"])["total_rows"] == 7

        gate.work.run("policyrun", "invalidate", job["job_id"], "--home", gate.home)
        assert "text" not in agent.get(job)["result"]["untrusted"]["outputs"][0]

        wrong = csv_proposal(code=[{"name": "main.py", "text": "open('/out/report.json', 'w').write('[]')"}])
        result = agent.send(wrong)["result"]
        assert (result["verdicts"]["outputs"], result["untrusted"]["outputs"]) == ("fail", [])
        assert result["findings"][0].startswith("report.json: ")


def test_job_text_is_bounded(gate):
    gate.configure(largest_log_bytes=100, largest_result_bytes=10)
    script = r"print('\x1b[2J' + 'x' * 995 + 'end'); open('/out/a.txt', 'w').write('a' * 8); open('/out/b.txt', 'w').write('b' * 8)"
    with agent_of(gate) as agent:
        untrusted = agent.run(script)["result"]["untrusted"]
    assert untrusted["stdout"].startswith(r"\x1b[2J") and untrusted["stdout"].endswith("end\n")
    assert untrusted["stdout_omitted_bytes"] == 903
    assert [output.get("text") for output in untrusted["outputs"]] == ["a" * 8, None]


def test_bad_proposals_are_told_why_and_leave_nothing(gate):
    gate.offer_csv()
    gate.offer("hidden", python_policy(), callers=())
    names = ("../x", "/x", "a/../../x", "", ".", "a\nb", "a\0b", "d/" * 30 + "x")
    cases = [({"code": [{"name": name, "text": ""}]}, "invalid", "code: ") for name in names] + [
        ({"policy": "hidden"}, "forbidden", "no policy `hidden`"),
        ({"policy": "absent"}, "forbidden", "no policy `absent`"),
        ({"signatures": []}, "invalid", "signatures"),
        ({"correlation_id": ""}, "invalid", "correlation_id"),
        ({"command": ["perl"]}, "invalid", "perl"),
        ({"code": [{"name": "a", "text": ""}, {"name": "a/b", "text": ""}]}, "invalid", "clashes"),
        ({"code": [{"name": "a", "base64": "!"}]}, "invalid", "base64"),
        ({"code": [{"folder": "inputs", "path": "."}]}, "invalid", "`name`"),
        ({"inputs": {"../other": []}}, "invalid", "has no input"),
        ({"policy": "csv"}, "invalid", "requires the input `data`"),
        ({"policy": "csv", "inputs": {"data": [{"name": "a.txt", "text": ""}]}}, "invalid", "*.csv"),
        ({"policy": "csv", "inputs": csv_proposal()["inputs"], "stdin": "x"}, "too_large", "process.stdin"),
    ]
    with agent_of(gate) as agent:
        assert [policy["name"] for policy in agent.call("GET", "/v1/policies")["policies"]] == ["coding", "csv", "python"]
        for change, code, text in cases:
            error = agent.send({**proposal("pass"), **change})["error"]
            assert error["code"] == code and text in error["message"], (change, error)
            assert str(gate.home) not in error["message"]
    assert list(gate.jobs.iterdir()) == []


def test_no_path_or_link_leaves_an_input_folder(gate):
    secret = gate.work.write("outside/secret.txt", "SECRET")
    gate.work.write("gate/inputs/sub/a.txt", "one")
    links = {"inner": "sub/a.txt", "absolute": secret, "relative": "../../outside/secret.txt", "folder": "../../outside"}
    for name, target in links.items():
        (gate.inputs / name).symlink_to(target)
    os.mkfifo(gate.inputs / "pipe")
    gate.caller("other", folders={"theirs": str(secret.parent)})
    with agent_of(gate) as agent:
        assert stdout_of(read_folder(agent, "inner")) == "inner one\n"
        assert stdout_of(read_folder(agent, "sub")) == "a.txt one\n"
        for path in ("../../outside/secret.txt", str(secret), "absolute", "relative", "folder/secret.txt", "folder/absent"):
            assert code_of(read_folder(agent, path)) == "forbidden", path
        assert stdout_of(read_folder(agent, ".")) == "inner one\nsub/a.txt one\n"
        assert code_of(read_folder(agent, "secret.txt", "theirs")) == "forbidden"
        assert code_of(read_folder(agent, "pipe")) == "invalid"
        gate.inputs.rename(gate.folder / "moved")
        gate.inputs.symlink_to(secret.parent)
        assert code_of(read_folder(agent, "secret.txt")) == "forbidden"


def test_a_folder_swapped_for_a_link_never_gives_outside_files(gate):
    gate.offer("held", python_policy("require 1 reviewer"))
    gate.caller("agent", proposals_per_minute=100_000, most_pending=1000)
    outside = gate.work.write("outside/a.txt", "SECRET").parent
    real = gate.work.write("gate/inputs/real/a.txt", "inside").parent
    link, place = gate.inputs / "link", gate.inputs / "place"
    link.symlink_to(outside)
    done = threading.Event()

    def swap():
        while not done.is_set():
            for path in (real, link):
                path.rename(place)
                os.sched_yield()
                place.rename(path)

    with agent_of(gate) as agent, ThreadPoolExecutor() as pool:
        pool.submit(swap)
        seen = []
        try:
            while len(seen) < 100 or (not {"waiting", "forbidden"} <= set(seen) and len(seen) < 900):
                reply = agent.hold("pass", inputs={"data": [{"folder": "inputs", "path": ("place", "place/a.txt")[len(seen) % 2]}]})
                seen.append(reply.get("state") or code_of(reply))
        finally:
            done.set()
    assert "forbidden" in seen
    assert {path.read_text() for path in gate.jobs.rglob("a.txt")} == {"inside"}


def test_no_job_can_mount_the_gateway_s_files(gate):
    gate.offer("curious", python_policy(body=f'filesystem {{ read host "{gate.jobs}" as "/jobs" because "a test" }}'))
    with agent_of(gate) as agent:
        job = agent.run("print('ran')", "curious")
    assert job["state"] == "rejected" and "cannot mount" in job["detail"]


def test_correlation_ids_and_tenants(gate):
    tokens = [gate.caller("colleague", tenant="agent"), gate.caller("stranger")]
    body = proposal("import os; print(os.urandom(8).hex())")
    with agent_of(gate) as agent:
        colleague, stranger = (Agent(agent.server, token) for token in tokens)
        with ThreadPoolExecutor(8) as pool:
            first, *others = pool.map(agent.send, [body] * 8)
        assert first["result"]["accepted"] and others == [first] * 7
        assert colleague.send(body) == first
        assert code_of(agent.send({**body, "command": ["python3", "-V"]})) == "conflict"
        assert stdout_of(stranger.send(body)) != stdout_of(first)

        running, _ = start_sleeper(gate, agent)
        absent = stranger.get({"job_id": "0" * 32})
        assert code_of(absent) == "not_found"
        assert [act(job) for job in (first, running) for act in (stranger.get, stranger.cancel)] == [absent] * 4
        assert agent.get(running, wait=0)["state"] == "running"
    with agent_of(gate) as agent:
        assert agent.send(body) == first


def test_concurrency_the_queue_and_cancelling(gate):
    gate.configure(concurrency=2, queue=1)
    gate.caller("agent", concurrency=1, most_pending=1)
    token = gate.caller("other")
    with agent_of(gate) as agent:
        other = Agent(agent.server, token)
        running, _ = start_sleeper(gate, agent)
        queued = agent.run("print('never')", wait=0)
        assert queued["state"] == "queued"
        assert "of your jobs" in agent.run("pass")["error"]["message"]
        start_sleeper(gate, other)
        assert "queue is full" in other.run("pass")["error"]["message"]
        assert agent.cancel(queued)["state"] == "cancelled"
        later = agent.run("print('later')", wait=0)
        stopped = agent.cancel(running)
        assert (stopped["state"], stdout_of(stopped)) == ("cancelled", "started\n")
        assert stdout_of(agent.get(later)) == "later\n"
        assert "result" not in agent.get(queued)


def test_the_rate_and_retention(gate):
    gate.configure(keep_jobs=2)
    gate.caller("agent", proposals_per_minute=3)
    bodies = [proposal("pass") for _ in range(3)]
    with agent_of(gate) as agent:
        jobs = [agent.send(body) for body in bodies]
        assert code_of(agent.run("pass")) == "rate_limited"
        assert agent.send(bodies[2]) == jobs[2]
        assert code_of(agent.get(jobs[0])) == "not_found"
        assert "has run" in agent.send(bodies[0])["error"]["message"]
        metrics = agent.server.call("GET", "/metrics").text
        assert 'policygate_jobs_ended_total{state="finished"} 3\n' in metrics
        assert 'policygate_proposals_total{outcome="rate_limited"} 1\n' in metrics
    assert {path.name for path in gate.jobs.iterdir()} == {job["job_id"] for job in jobs[1:]}


def test_an_old_job_is_dropped(gate):
    gate.configure(keep_for="1s")
    with agent_of(gate) as agent:
        job = agent.run("pass")
        eventually(lambda: not any(gate.jobs.iterdir()))
        assert code_of(agent.get(job)) == "not_found"


def test_a_bad_configuration_is_told_why(gate):
    good = dict(gate.config)

    def caller(**settings):
        return {"callers": {"agent": {"policies": ["python"], **settings}}}

    gate.work.run("policyc", "keygen", "loose")
    for change, text in [
        ({"queu": 1}, "queu"),
        ({"format": 2}, "format"),
        ({"concurrency": 0}, "concurrency must be from 1"),
        ({"keep_for": "soon"}, "keep_for"),
        ({"key": "../loose.key"}, "must be inside the home"),
        ({"state": "state"}, "must be inside the home"),
        (caller(policies=["absent"]), "`absent` is not one of"),
        (caller(token_sha256="secret"), "64 hex digits"),
        (caller(folders={"all": "."}), "would let the caller read"),
        (caller(folders={"log": "home/evidence"}), "would let the caller read"),
    ]:
        gate.config = dict(good)
        gate.configure(**change)
        assert text in gate.run("pending", status=2).stderr


def test_the_manual_s_configuration(gate):
    (example,) = blocks(PROJECT / "docs/policygate.md", "json")
    gate.config_path.write_text(example)
    assert gate.pending() == []

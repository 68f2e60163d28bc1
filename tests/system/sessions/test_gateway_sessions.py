"""Sessions over HTTP and MCP."""

import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.gateway import Gate
from support.gateway_agent import Agent, agent_of, code_of, eventually
from support.jobs import policy
from support.node_scripts import run_node
from support.session_holder import session

AUTOMATIC = "approval { require 1 gateway }\n"
OUTPUT = 'output results { path = "*.json"; type = json; count = 0..5 }\n'
COUNT = ["sh", "-c", "echo x >> /tmp/count; wc -l < /tmp/count"]


@pytest.fixture
def gate(work):
    gate = Gate(work)
    gate.offer("steps", policy(AUTOMATIC + OUTPUT + session()))
    gate.configure(prepared_sessions=1)
    return gate


def open_session(agent, name="steps", wait=60):
    return agent.call("POST", f"/v1/sessions?wait={wait}", {"policy": name, "correlation_id": uuid.uuid4().hex})


def post(agent, opened, what, body=None):
    return agent.call("POST", f"/v1/sessions/{opened['session_id']}/{what}", body)


def printed(agent, opened, **step):
    return post(agent, opened, "steps", step)["untrusted"]["stdout"]


def test_a_whole_session(gate):
    with agent_of(gate) as agent:
        opened = open_session(agent)
        assert opened["state"] == "open"
        assert [each["state"] for each in agent.call("GET", "/v1/sessions")["sessions"]] == ["open"]
        post(agent, opened, "steps", {"write": [{"path": "/out/a.json", "text": "[1]"}]})
        assert [each["text"] for each in post(agent, opened, "export")["untrusted"]["outputs"]] == ["[1]"]
        post(agent, opened, "steps", {"edit": "/out/a.json", "old": "1", "new": "2"})
        result = post(agent, opened, "close")["result"]
        assert result["accepted"] and [each["text"] for each in result["untrusted"]["outputs"]] == ["[2]"]
        assert code_of(post(agent, opened, "steps", {"command": COUNT})) == "conflict"


def test_an_export_can_be_verified_and_is_followed_by_an_invalidation(gate):
    gate.offer("next", policy(AUTOMATIC + "input data {}"))
    with agent_of(gate) as agent:
        opened = open_session(agent)
        post(agent, opened, "steps", {"write": [{"path": "/out/a.json", "text": "[1]"}]})
        gate.work.write("record.json", json.dumps(post(agent, opened, "export")["record"]))
        post(agent, opened, "steps", {"edit": "/out/a.json", "old": "1", "new": "{"})
        gate.work.write("failed.json", json.dumps(post(agent, opened, "export")["record"]))
        post(agent, opened, "close")
        later = agent.send({"policy": "next", "correlation_id": "a", "command": ["sh"], "inputs": {"data": [{"name": "a", "text": "[1]"}]}})

    def verify(text, *options, status=0):
        gate.work.write("taken/a.json", text)
        return gate.work.run("policyrun", "verify", "record.json", "--home", gate.home, "--outputs", "taken", *options, status=status)

    assert "export 1 of session" in verify("[1]", "--export").stdout
    assert "differs" in verify("[2]", "--export", status=1).stderr
    verify("[1]", status=2)
    gate.work.run("policyrun", "verify", "failed.json", "--export", "--home", gate.home, status=1)
    said = gate.work.run("policyrun", "invalidate", opened["session_id"], "--home", gate.home, status=1).stdout
    assert later["job_id"] in said and "took it in export 1" in said
    assert "invalidated" in verify("[1]", "--export", status=1).stderr


@pytest.mark.parametrize("question", ["cell", "terminal", "env NAME", "port 8000", "export", "read", "write"])
def test_query_and_tests_know_what_a_session_allows(work, question):
    wide = 'interpreter = python; terminal = true; step_env = ["NAME"]; ports = [8000]'
    written = question.replace("NAME", '"NAME"')
    for settings, verdict in ((wide, "allowed"), ("exports = 0; upload = 0B; download = 0B", "denied"), (None, "denied")):
        text = policy(session(settings) if settings else "", "python.script")
        work.write("job.policy", f"{text}\ntest steps {{ {verdict} step {written} }}\n")
        assert verdict in work.run("policyc", "query", "job.policy", "step", *question.split(), status=int(verdict == "denied")).stdout
        work.run("policyc", "test", "job.policy")
    assert "takes command" in work.run("policyc", "query", "job.policy", "step", "port", "0", status=2).stderr


def test_a_repeated_step_runs_once(gate):
    with agent_of(gate) as agent:
        opened = open_session(agent)
        assert [printed(agent, opened, command=COUNT, correlation_id=name) for name in "aab"] == ["1\n", "1\n", "2\n"]
        assert code_of(post(agent, opened, "steps", {"command": ["true"], "correlation_id": "a"})) == "conflict"


def test_a_step_whose_caller_was_displaced_still_runs_once(gate):
    slow = {"command": ["sh", "-c", "echo x >> /tmp/count; sleep 100"], "correlation_id": "a"}
    with agent_of(gate) as agent, ThreadPoolExecutor() as pool:
        opened = open_session(agent)
        first = pool.submit(post, agent, opened, "steps", slow)
        eventually(lambda: "error" not in post(agent, opened, "steps?wait=0", {"wait": 1}) and first.done())
        assert first.result()["state"] == post(agent, opened, "steps?wait=0", slow)["state"] == "running"
        assert post(agent, opened, "steps", {"command": ["sh"]})["step"] == 2
        assert code_of(post(agent, opened, "steps", {"command": ["sh"], "blocking": True})) == "invalid"


def test_another_tenant_cannot_reach_a_session(gate):
    mine, theirs = (gate.caller(name, policies=["steps"], tenant=name) for name in ("agent", "other"))
    with agent_of(gate) as agent:
        owner, other = Agent(agent.server, mine), Agent(agent.server, theirs)
        opened = open_session(owner)
        for what, body in (("steps", {"command": COUNT}), ("steps", {"wait": 1}), ("export", None), ("close", None)):
            assert code_of(post(other, opened, what, body)) == "not_found"
        assert code_of(other.call("GET", f"/v1/sessions/{opened['session_id']}")) == "not_found"
        assert other.call("GET", "/v1/sessions")["sessions"] == []
        assert printed(owner, opened, command=COUNT) == "1\n"


def test_a_person_approves_the_opening_and_the_gateway_the_steps(gate):
    gate.key("reviewer", "reviewer")
    gate.offer("reviewed", policy("approval { require 1 reviewer }\n" + session("require 1 gateway")))
    gate.offer("by_people", policy("approval { require 1 reviewer }\n" + session()))
    with agent_of(gate) as agent:
        assert "step" in open_session(agent, "by_people", wait=0)["error"]["message"]
        opened = open_session(agent, "reviewed", wait=0)
        assert opened["state"] == "waiting"
        assert code_of(post(agent, opened, "steps", {"command": COUNT})) == "conflict"
        gate.approve(opened["job_id"], "reviewer")
        eventually(lambda: agent.call("GET", f"/v1/sessions/{opened['session_id']}")["state"] == "open")
        assert printed(agent, opened, command=COUNT) == "1\n"


def test_a_policy_without_sessions_opens_none(gate):
    gate.offer("single", policy(AUTOMATIC))
    with agent_of(gate) as agent:
        assert "`session`" in open_session(agent, "single")["error"]["message"]


def test_a_session_does_not_outlive_its_gateway(gate):
    with agent_of(gate, killed=True) as agent:
        opened = open_session(agent)
        printed(agent, opened, command=COUNT)
        agent.kill()
    with agent_of(gate) as agent:
        ended = agent.call("GET", f"/v1/sessions/{opened['session_id']}?wait=60")
        assert not ended["result"]["accepted"]
        assert code_of(post(agent, opened, "steps", {"command": COUNT})) == "conflict"


@pytest.mark.boundaries
def test_steps_that_examine_rearrange_and_watch_files_and_name_contexts(work, boundary):
    gate = Gate(work)
    body = f'boundary = {boundary.name}\n{AUTOMATIC}session {{ purpose = "A test"; interpreter = python; step_env = ["A"] }}'
    gate.offer("steps", policy(body, use="python.script"))
    with agent_of(gate) as agent:
        opened = open_session(agent)

        def take(**step):
            return post(agent, opened, "steps", step)

        assert take(make_folder="a/b")["untrusted"]["entries"][0]["kind"] == "folder"
        watch = take(watch="a", depth=1, background=True)["step"]
        assert printed(agent, opened, wait=watch, until_output=True) == "ready\n"
        take(write=[{"path": "a/b/f", "text": "one"}, {"path": "a/b/f", "text": "two", "append": True}])
        assert printed(agent, opened, wait=watch, until_output=True).startswith("create b/f\n")
        take(move="a/b/f", to="a/g")
        assert [(it["path"], it["kind"]) for it in take(stat="a", depth=2)["untrusted"]["entries"]] == [("a/b", "folder"), ("a/g", "file")]
        assert take(read="a/g")["untrusted"]["text"] == "onetwo"
        assert [take(remove=path)["state"] for path in ("a", "/usr/bin/env")] == ["done", "failed"]
        assert take(stat="a")["state"] == "failed"

        where = "import os; print(os.getcwd(), os.environ.get('A'))"
        assert printed(agent, opened, code=where, context="other", workdir="/usr", context_env={"A": "set"}) == "/usr set\n"
        assert printed(agent, opened, code=where) == "/tmp None\n"
        for variables in ("env", "context_env"):
            assert code_of(take(code="", context="third", **{variables: {"LD_PRELOAD": "a"}})) == "forbidden"
        take(end_context="other")
        assert printed(agent, opened, code=where, context="other") == "/tmp None\n"
        post(agent, opened, "close")
        kinds = {step["kind"] for step in agent.call("GET", f"/v1/sessions/{opened['session_id']}/steps")["steps"]}
        assert kinds >= {"make_folder", "watch", "move", "stat", "remove", "end_context"}


@pytest.mark.unsanitized("its time goes to the client")
def test_agents_work_through_the_official_sdk(work):
    gate = Gate(work)
    assert re.search(r"pass 2\n", run_node(work, "mcp_sessions.js", gate.config_path, gate.inputs).stdout)

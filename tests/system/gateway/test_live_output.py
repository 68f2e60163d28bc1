"""Output as it comes: server-sent events over HTTP, and progress notifications over MCP."""

import json
import time
import uuid
from contextlib import closing

import pytest

from support.gateway import Gate, proposal
from support.gateway_agent import agent_of, code_of, stdout_of
from support.mcp_session import body_of, mcp_session

EVENTS = {"Accept": "text/event-stream"}
# It cannot end before the test has read what it printed.
WAITING = "import os, time\nprint('first', flush=True)\nwhile not os.path.exists('/tmp/go'): time.sleep(0.01)\nprint('last')"
AWKWARD = r"""import os, time
for byte in "é€😀\r\n\n\nevent: result\ndata: {}\n\n\x1b".encode() + b"\xe2":
    os.write(1, bytes([byte]))
    time.sleep(0.03)
os.write(2, b"oops")"""


@pytest.fixture
def gate(work):
    return Gate(work)


def events_of(client, *request):
    client.send(*request, fields=EVENTS)
    response = client.http.getresponse()
    assert (response.status, response.headers["Content-Type"]) == (200, "text/event-stream")
    while line := response.readline():
        if line.startswith(b"event: "):
            data = response.readline().removeprefix(b"data: ")
            yield line.split()[1].decode(), json.loads(data)


def joined(events, name):
    return "".join(data["untrusted"][name] for kind, data in events if kind == "output")


def steps_of_new_session(agent):
    opened = agent.call("POST", "/v1/sessions", {"policy": "python", "correlation_id": uuid.uuid4().hex})
    return f"/v1/sessions/{opened['session_id']}/steps"


@pytest.mark.parametrize("step", [{"code": WAITING}, {"command": ["python3", "-c", WAITING]}], ids=["cell", "command"])
def test_a_step_streams_before_it_ends(gate, step):
    step = {**step, "correlation_id": "one"}
    with agent_of(gate) as agent, closing(agent.server.client()) as client:
        path = steps_of_new_session(agent)
        events = events_of(client, "POST", path, step)
        first = next(events)
        agent.call("POST", path, {"write": [{"path": "/tmp/go", "text": ""}]})
        *rest, (kind, result) = events
        assert kind == "result" and joined([first, *rest], "stdout") == result["untrusted"]["stdout"] == "first\nlast\n"
        assert client.call("POST", path, step).json == result


def test_a_job_streams_before_it_ends(gate):
    with agent_of(gate) as agent, closing(agent.server.client()) as client:
        body = proposal(WAITING)
        events = events_of(client, "POST", "/v1/jobs", body)
        assert joined([next(events)], "stdout").startswith("first")
        agent.cancel(agent.send(body, wait=0))
        *_, (kind, job) = events
        assert (kind, job["state"]) == ("result", "cancelled")
        assert joined(events_of(client, "GET", f"/v1/jobs/{job['job_id']}"), "stdout") == "first\n"


@pytest.mark.parametrize("kind", ["job", "step"])
def test_the_pieces_are_the_text_of_the_result_and_forge_no_event(gate, kind):
    with agent_of(gate) as agent, closing(agent.server.client()) as client:
        request = ("/v1/jobs", proposal(AWKWARD)) if kind == "job" else (steps_of_new_session(agent), {"code": AWKWARD})
        *pieces, (_, result) = events_of(client, "POST", *request)
    untrusted = result.get("result", result)["untrusted"]
    assert {name for name, _ in pieces} == {"output"}
    assert joined(pieces, "stdout") == untrusted["stdout"] == "é€😀\n\n\nevent: result\ndata: {}\n\n\\x1b\\xe2"
    assert joined(pieces, "stderr") == untrusted["stderr"] == "oops"


def test_a_long_output_is_streamed_whole(gate):
    with agent_of(gate) as agent, closing(agent.server.client()) as client:
        *pieces, (_, job) = events_of(client, "POST", "/v1/jobs", proposal("print('x' * 500_000)"))
    assert len(joined(pieces, "stdout")) == 500_001 > len(stdout_of(job))


def test_a_refusal_keeps_its_status_and_a_wait_its_end(gate):
    other = gate.caller("other")
    with agent_of(gate) as agent, closing(agent.server.client()) as client:
        refused = client.call("POST", "/v1/jobs", proposal("", "missing"), fields=EVENTS)
        assert (refused.status, code_of(refused.json)) == (403, "forbidden")
        *_, (_, job) = events_of(client, "POST", "/v1/jobs?wait=1", proposal(WAITING))
        assert job["state"] == "running"
        assert agent.server.call("GET", f"/v1/jobs/{job['job_id']}", token=other, fields=EVENTS).status == 404


def test_a_step_goes_on_when_its_listener_has_gone(gate):
    step = {"code": WAITING, "correlation_id": "one"}
    with agent_of(gate) as agent:
        path = steps_of_new_session(agent)
        with closing(agent.server.client()) as client:
            next(events_of(client, "POST", path, step))
        time.sleep(0.6)
        agent.call("POST", path, {"write": [{"path": "/tmp/go", "text": ""}]})
        assert agent.call("POST", path, step)["untrusted"]["stdout"] == "first\nlast\n"


def test_a_streamed_cell_has_no_more_results_than_another(gate):
    code = "import time\nfor it in range(150): display(it); print(); time.sleep(0.002)"
    with agent_of(gate) as agent, closing(agent.server.client()) as client:
        *_, (_, answer) = events_of(client, "POST", steps_of_new_session(agent), {"code": code})
    assert len(answer["untrusted"]["results"]) == 100 and "left out" in answer["note"]


def test_a_client_of_http_1_0_gets_no_chunks(gate):
    with agent_of(gate) as agent, agent.server.connect() as connection:
        job = agent.run("print(1)")
        connection.sendall(f"GET /v1/jobs/{job['job_id']} HTTP/1.0\r\nAccept: text/event-stream\r\n\r\n".encode())
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert b"chunked" not in head and body.startswith(b"event: output\n") and body.endswith(b"}\n\n")


def test_mcp_tells_of_progress_only_when_asked(gate):
    with mcp_session(gate) as client:
        opened = {"session_id": client.call("open_session", policy="python", correlation_id="one")["session_id"]}
        sent = client.send("tools/call", name="run_code", arguments={**opened, "code": WAITING}, _meta={"progressToken": "mine"})
        while "first" not in (notification := client.receive())["params"]["message"]:
            pass
        assert (notification["method"], notification["params"]["progressToken"]) == ("notifications/progress", "mine")
        assert notification["params"]["message"].startswith("untrusted output: ")
        written = client.begin("write_files", **opened, files=[{"path": "/tmp/go", "text": ""}])
        answers = {}
        while not {sent, written} <= set(answers):
            message = client.receive()
            answers[message.get("id")] = message
        assert body_of(answers[sent])["untrusted"]["stdout"] == "first\nlast\n"
        assert client.call("run_code", **opened, code="import time; print(1); time.sleep(0.6)")["state"] == "done"

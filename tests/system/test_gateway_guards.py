"""What one caller must not get from, or do to, the others."""

import signal
from pathlib import Path

import pytest

from gateway import Gate, proposal
from gateway_agent import Agent, agent_of, code_of, stdout_of


@pytest.fixture
def gate(work):
    return Gate(work)


def test_a_job_that_read_a_folder_is_shared_only_with_those_who_have_it(gate):
    gate.work.write("gate/inputs/a.txt", "private")
    gate.work.write("gate/other/a.txt", "other")
    folders = {"none": {}, "namesake": {"inputs": "other"}, "peer": {"same": "inputs"}}
    tokens = [gate.caller(name, tenant="agent", folders=its) for name, its in folders.items()]
    body = proposal("print(open('/in/data/a.txt').read())", inputs={"data": [{"folder": "inputs", "path": "a.txt"}]})
    with agent_of(gate) as agent:
        job = agent.send(body)
        assert stdout_of(job) == "private\n"
        *outsiders, peer = (Agent(agent.server, token) for token in tokens)
        for outsider in outsiders:
            replies = [outsider.send(body), outsider.get(job), outsider.cancel(job)]
            assert "private" not in str(replies)
            assert [code_of(reply) for reply in replies] == ["forbidden"] * 3
        assert peer.get(job) == agent.get(job) == job


def test_empty_files_cannot_fill_the_disk_with_folders(gate):
    def deep_files(count):
        return [{"name": f"{number}/" + "d/" * 22 + "x", "text": ""} for number in range(count)]

    with agent_of(gate) as agent:
        reply = agent.send({**proposal(""), "command": ["python3", "-V"], "code": deep_files(500)})
        assert code_of(reply) == "too_large" and "folders" in reply["error"]["message"]
        assert list(gate.jobs.iterdir()) == []
        shared = [{"name": "d/" * 23 + str(number), "text": ""} for number in range(500)]
        assert agent.send({**proposal(""), "command": ["python3", "-V"], "code": shared})["result"]["accepted"]


def test_a_body_of_tiny_values_takes_little_memory(gate):
    with agent_of(gate) as agent:
        reply = agent.send({**proposal(""), "command": [0] * 2_700_000})
        status = Path(f"/proc/{agent.server.process.pid}/status").read_text()
        assert int(status.split("VmHWM:")[1].split()[0]) < 100_000
        assert code_of(reply) == "too_large"
        assert stdout_of(agent.run('print("\\"' + ",[{" * 200_000 + '"[:2])')) == '",\n'


def test_a_hangup_stops_serve_in_good_order(gate):
    with agent_of(gate) as agent:
        agent.server.process.send_signal(signal.SIGHUP)
        assert agent.server.process.wait(30) == 0

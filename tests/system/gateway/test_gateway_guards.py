"""What one caller must not get from, or do to, the others."""

import json
import os
import time
from pathlib import Path

import pytest

from support.gateway import AUTOMATIC, Gate, proposal, python_policy
from support.gateway_agent import Agent, agent_of, code_of, stdout_of
from support.jobs import policy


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


@pytest.mark.unsanitized("it measures memory")
def test_a_body_of_tiny_values_takes_little_memory(gate):
    with agent_of(gate) as agent:
        reply = agent.send({**proposal(""), "command": [0] * 2_700_000})
        status = Path(f"/proc/{agent.server.process.pid}/status").read_text()
        assert int(status.split("VmHWM:")[1].split()[0]) < 100_000
        assert code_of(reply) == "too_large"
        assert stdout_of(agent.run('print("\\"' + ",[{" * 200_000 + '"[:2])')) == '",\n'


def test_a_program_is_hashed_again_when_it_changes(gate):
    tool = gate.work.write("tools/tool", "#!/bin/sh\necho old\n")
    tool.chmod(0o755)
    before = tool.stat()
    mount = f'filesystem {{ execute host "{tool.parent}" as "/tools" because "a test" }}'
    gate.offer("tool", policy(f'{mount}\nprocess {{ run "/tools/tool" }}\napproval {{ {AUTOMATIC} }}', "base.system"))
    # The digest of a file that has only just changed is not remembered.
    time.sleep(max(0, before.st_ctime + 3.1 - time.time()))
    with agent_of(gate) as agent:
        for word in ("old", "old", "new"):
            if word == "new":
                tool.write_text("#!/bin/sh\necho new\n")
                os.utime(tool, ns=(before.st_atime_ns, before.st_mtime_ns))
            assert stdout_of(agent.run("", "tool", command=["/tools/tool"])) == word + "\n"


def test_a_job_is_shared_only_with_those_who_have_its_policy(gate):
    gate.offer("special", python_policy())
    token = gate.caller("colleague", tenant="agent")
    with agent_of(gate) as agent:
        job, colleague = agent.run("print(1)", "special"), Agent(agent.server, token)
        assert job["result"]["accepted"]
        assert [code_of(act(job)) for act in (colleague.get, colleague.cancel)] == ["forbidden"] * 2


def test_a_result_has_no_secret_and_no_rejected_output(gate):
    value = "a-secret-of-some-length"
    gate.work.write("gate/home/token", value).chmod(0o600)
    secrets = {"token": {"file": "token", "hosts": ["api.example.test"]}}
    gate.work.write("gate/home/host.json", json.dumps({"secrets": secrets}))
    body = """secret token { purpose = "Test"; header = "Authorization: Bearer {}"; lifetime = 5min }
  network api { purpose = "Test"; host = "api.example.test"; allow GET "/"; credential = token }"""
    gate.offer("keyed", python_policy(body=body))
    with agent_of(gate) as agent:
        leaky = agent.run(f"v = {value!r}; print(v); open('/out/' + v, 'w').write(v)", "keyed")
        assert value not in str(leaky) and stdout_of(leaky) == "*" * len(value) + "\n"
        rejected = agent.run("for n in range(21): open(f'/out/{n}.txt', 'w').write('unfit')", "keyed")
        assert "unfit" not in str(rejected)
        for job in (leaky, rejected):
            assert not job["result"]["accepted"] and job["result"]["untrusted"]["outputs"] == []

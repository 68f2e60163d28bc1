"""Uploads, downloads, one job's output as another's input, and the list of jobs."""

import hashlib
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.gateway import AUTOMATIC, Gate
from support.gateway_agent import Agent, agent_of, code_of, eventually, stdout_of
from support.gateway_http import proposal
from support.jobs import policy

COPY = f"""approval {{ {AUTOMATIC} }}
input data {{ count = 0..5; size = 16MiB }}
output results {{ path = "**"; type = text; count = 0..5; size = 16MiB }}
session {{ purpose = "A test" }}"""


@pytest.fixture
def gate(work):
    made = Gate(work)
    made.offer("shell", policy(COPY))
    return made


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def upload(agent, content):
    return agent.call("POST", "/v1/files", content)


def download(agent, job, path):
    return agent.server.call("GET", f"/v1/jobs/{job['job_id']}/{path}", token=agent.token)


def reading(digest):
    return proposal("cat /in/data/given", inputs={"data": [{"name": "given", "digest": digest}]})


def uploaded_files(gate):
    return list(gate.home.glob("gateway/uploads/*/*"))


@pytest.mark.identities("root", "user")
def test_an_upload_becomes_an_input_and_an_output_the_next_job_s(gate):
    content = b"line\n" * 500_000
    token = gate.caller("agent")
    with agent_of(gate) as agent:
        agent.token = token
        assert upload(agent, content) == {"digest": digest_of(content), "size_bytes": len(content)}
        script = "mkdir '/out/a b'; tr l L </in/data/given >'/out/a b/é?.txt'; echo said; echo warned >&2"
        first = agent.send({**reading(digest_of(content)), "command": ["sh", "-c", script]})
        (output,) = first["result"]["untrusted"]["outputs"]
        assert "download it" in output["omitted"]
        answer = download(agent, first, "outputs/a%20b/%C3%A9%3F.txt")
        assert answer.text.encode() == content.replace(b"l", b"L") and answer.fields["ETag"] == f'"{output["digest"]}"'
        assert [download(agent, first, name).text for name in ("stdout", "stderr")] == ["said\n", "warned\n"]
        for path in ("stdout", "receipt", "outputs/a%20b/%C3%A9%3F.txt"):
            fields = download(agent, first, path).fields
            assert (fields["Content-Type"], fields["Content-Disposition"]) == ("application/octet-stream", "attachment")
        gate.work.write("receipt.json", download(agent, first, "receipt").text)
        gate.work.run("policyrun", "verify", "receipt.json", "--home", gate.home)

        second = agent.send({**reading(output["digest"]), "command": ["sh", "-c", "uniq -c /in/data/given"]})
        assert stdout_of(second).split() == ["500000", "Line"]
        assert download(agent, first, "outputs/a%20b/%C3%A9%3F.txt").text == answer.text


def test_only_what_was_exported_and_still_stands_is_given_out(gate):
    gate.offer("held", policy(COPY.replace(AUTOMATIC, "require 1 reviewer")))
    with agent_of(gate) as agent:
        failed = agent.send(proposal("echo kept back >/out/a; exit 1"))
        assert download(agent, failed, "outputs/a").status == 404
        assert code_of(agent.send(reading(digest_of(b"kept back\n")))) == "invalid"
        job = agent.send(proposal("echo one >/out/a; echo two >/out/b"))
        for path in ("../receipt.json", "%2E%2E/job.json", "/etc/passwd", "a%00", "a/", ""):
            assert download(agent, job, f"outputs/{path}").status == 404, path

        changed = gate.jobs / job["job_id"] / "out/a"
        changed.chmod(0o600)
        changed.write_text("eno\n")
        assert "lost or changed" in download(agent, job, "outputs/a").error[1]
        assert agent.send(reading(digest_of(b"one\n")))["state"] == "rejected"

        assert stdout_of(agent.send(reading(digest_of(b"two\n")))) == "two\n"
        waiting = agent.send({**reading(digest_of(b"two\n")), "policy": "held"}, wait=0)
        gate.work.run("policyrun", "invalidate", job["job_id"], "--home", gate.home, status=1)
        assert download(agent, job, "outputs/b").status == 409
        assert "has invalidated" in agent.get(waiting)["detail"]
        assert code_of(agent.send(reading(digest_of(b"two\n")))) == "invalid"


def test_a_digest_opens_nothing_of_another_tenant_or_policy(gate):
    gate.offer("special", policy(COPY))
    tokens = gate.caller("stranger", policies=["shell"]), gate.caller("colleague", tenant="agent", policies=["shell"])
    with agent_of(gate) as agent:
        stranger, colleague = (Agent(agent.server, token) for token in tokens)
        given = upload(agent, b"uploaded\n")["digest"]
        job = agent.send(proposal("echo made >/out/a", policy="special"))
        assert code_of(stranger.send(reading(given))) == "invalid"
        assert code_of(stranger.call("DELETE", f"/v1/files/{given}")) == "not_found"
        assert stdout_of(colleague.send(reading(given))) == "uploaded\n"
        for other, status in ((stranger, 404), (colleague, 403)):
            assert code_of(other.send(reading(digest_of(b"made\n")))) == "invalid"
            assert {download(other, job, path).status for path in ("outputs/a", "stdout", "stderr", "receipt")} == {status}
            assert job["job_id"] not in json.dumps(other.call("GET", "/v1/jobs"))


def test_a_session_s_export_can_be_downloaded(gate):
    with agent_of(gate) as agent:
        session = "/v1/sessions/" + agent.call("POST", "/v1/sessions", {"policy": "shell", "correlation_id": "s"})["session_id"]
        for word in ("first", "second"):
            agent.call("POST", f"{session}/steps", {"command": ["sh", "-c", f"echo {word} >/out/a"]})
            agent.call("POST", f"{session}/export")
        assert [agent.server.call("GET", f"{session}/exports/{number}/a").text for number in (1, 2)] == ["first\n", "second\n"]
        assert agent.server.call("GET", f"{session}/exports/3/a").status == 404


def test_the_quota_the_policy_s_size_and_the_age_of_uploads(gate):
    gate.configure(upload_bytes=20 << 20)
    with agent_of(gate) as agent:
        head = b"POST /v1/files HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        assert "none of your policies" in agent.server.raw(head % (1 << 40)).error[1]
        kept = upload(agent, b"a" * (12 << 20))["digest"]
        assert "upload_bytes" in agent.server.raw(head % (12 << 20)).error[1]
        chunked = ["curl", "-s", "--unix-socket", "gateway.sock", "-X", "POST", "-T", "-", "http://localhost/v1/files"]
        assert "upload_bytes" in gate.work.run(*chunked, input="b" * (9 << 20), status=None).stdout
        assert "own bytes" in gate.work.run(*chunked[:4], "-F", "file=@shell.policy", chunked[-1]).stdout
        assert agent.call("DELETE", f"/v1/files/{kept}") == {"digest": kept}
        assert json.loads(gate.work.run(*chunked, input="b" * (12 << 20)).stdout)["size_bytes"] == 12 << 20
        assert upload(agent, b"")["digest"] == digest_of(b"")
    gate.configure(keep_uploads_for="1s")
    with agent_of(gate):
        eventually(lambda: uploaded_files(gate) == [])


@pytest.mark.parametrize("cut_by", ["the client", "a kill"])
def test_a_cut_upload_leaves_nothing(gate, cut_by):
    gate.configure(upload_bytes=9 << 20)
    with agent_of(gate, killed=cut_by == "a kill") as agent:
        with agent.server.connect() as connection:
            connection.sendall(b"POST /v1/files HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8000000\r\n\r\n" + b"a" * 4_000_000)
            if cut_by == "a kill":
                agent.kill()
        if cut_by == "the client":
            eventually(lambda: agent.server.events("request"))
            assert uploaded_files(gate) == []
            agent.call("DELETE", "/v1/files/" + upload(agent, b"a" * 8_000_000)["digest"])
    assert uploaded_files(gate) == []


@pytest.mark.unsanitized("it measures memory")
def test_a_gibibyte_goes_in_and_comes_out_in_constant_memory(gate):
    body = f"""approval {{ {AUTOMATIC} }}
input data {{ size = 1GiB }}
output copy {{ path = "copy"; type = text; size = 1GiB }}
limits {{ memory = 3GiB; time = 5min }}"""
    gate.offer("large", policy(body))
    expected = hashlib.sha256()
    block = b"0123456789abcde\n" * (1 << 16)
    with agent_of(gate) as agent:
        curl = ["curl", "-sSf", "--unix-socket", gate.work.path / "gateway.sock"]
        with subprocess.Popen([*curl, "-X", "POST", "-T", "-", "http://localhost/v1/files"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sender:
            for _ in range(1024):
                sender.stdin.write(block)
                expected.update(block)
            digest = json.loads(sender.communicate()[0])["digest"]
        assert digest == "sha256:" + expected.hexdigest()
        job = agent.send({**reading(digest), "policy": "large", "command": ["sh", "-c", "cat /in/data/given >/out/copy"]})
        job = eventually(lambda: "result" in (ended := agent.get(job)) and ended)
        assert job["result"]["accepted"], job
        with subprocess.Popen([*curl, f"http://localhost/v1/jobs/{job['job_id']}/outputs/copy"], stdout=subprocess.PIPE) as receiver:
            assert hashlib.file_digest(receiver.stdout, "sha256").digest() == expected.digest()
        assert agent.server.peak_mib() < 64


@pytest.mark.unsanitized("it measures memory")
@pytest.mark.parametrize("route", ["/v1/jobs?wait=60", "/mcp"])
def test_twenty_large_proposals_at_once_take_turns_in_memory(gate, route):
    def body_of(number):
        body = proposal("wc -c </in/data/a", inputs={"data": [{"name": "a", "text": "a" * (8_000_000 - 2 * number)}]})
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "propose_job", "arguments": body}}
        return json.dumps(call if route == "/mcp" else body).encode()

    def propose(body):
        job = agent.call("POST", route, body)
        job = job.get("result", {}).get("structuredContent", job)
        assert "job_id" in job, job
        assert "result" in (job := agent.get(job)), job
        return stdout_of(job)

    with agent_of(gate) as agent, ThreadPoolExecutor(20) as pool:
        assert list(pool.map(propose, list(map(body_of, range(20))))) == [f"{8_000_000 - 2 * number}\n" for number in range(20)]
        assert agent.server.peak_mib() < 128


def test_jobs_are_listed_in_pages_and_survive_a_restart(gate):
    gate.offer("held", policy("approval { require 1 reviewer }"))
    with agent_of(gate) as agent:
        jobs = [agent.send(proposal(f"exit {number % 2}")) for number in range(5)]
        jobs.append(agent.send(proposal("true", policy="held"), wait=0))
    with agent_of(gate) as agent:
        pages = [agent.call("GET", "/v1/jobs?limit=4")]
        agent.send(proposal("true", policy="python"))
        pages.append(agent.call("GET", f"/v1/jobs?after={pages[0]['next']}&limit=4"))
        listed = [job for page in pages for job in page["jobs"]]
        assert [job["job_id"] for job in listed] == [job["job_id"] for job in reversed(jobs)] and "next" not in pages[1]
        assert [job.get("accepted") for job in listed] == [None, True, False, True, False, True]
        assert agent.call("GET", "/v1/jobs?state=waiting")["jobs"] == agent.call("GET", "/v1/jobs?policy=held")["jobs"] == listed[:1]
        for query in ("state=done", "limit=0", "limit=201", "after=1", "tenant=agent", "limit=1&limit=2", "policy"):
            assert code_of(agent.call("GET", f"/v1/jobs?{query}")) == "invalid", query

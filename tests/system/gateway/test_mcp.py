"""`policygate mcp`, and the guide for agent builders."""

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from support.gateway import CSV_EXAMPLE, Gate, csv_proposal
from support.gateway_http import serving
from support.harness import BUILD, PROJECT
from support.jobs import policy, wait_until
from support.manual import blocks
from support.mcp_session import body_of, mcp_session
from support.node_scripts import run_node

CLIENTS = PROJECT / "docs/examples/agent-clients"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
STATELESS = {VERSION_KEY: "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


@pytest.fixture
def gate(work):
    gate = Gate(work)
    gate.offer_csv("csv_report")
    files = 'output files { path = "*.txt"; type = text; count = 0..2; size = 4MiB }'
    gate.offer("shell", policy(f"approval {{ require 1 gateway }}\n{files}"))
    return gate


@pytest.fixture
def session(gate):
    with mcp_session(gate) as started:
        yield started


def shell_job(script, **more):
    return {"policy": "shell", "correlation_id": "one", "command": ["sh", "-c", script], **more}


def start_sleeper(gate, session):
    job_id = session.call("propose_job", **shell_job("echo started; sleep 100", wait_seconds=0))["job_id"]
    wait_until(lambda: any(log.read_text() for log in gate.jobs.glob(f"{job_id}/stdout")))
    return job_id


@pytest.mark.parametrize(
    "client, version",
    [("sdk1", "2025-11-25"), *(("sdk2", each) for each in ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"))],
)
@pytest.mark.unsanitized("its time goes to the client")
def test_the_official_sdk(work, gate, client, version):
    gate.offer_csv("reviewed", "require 2 reviewer")
    gate.key("alice", "reviewer")
    gate.key("bob", "reviewer")
    assert re.search(r"pass 6\n", run_node(work, "mcp.js", client, gate.config_path, "agent", CSV_EXAMPLE, version).stdout)


def test_versions(session):
    for version in ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"):
        assert session.ask("initialize", protocolVersion=version)["result"]["protocolVersion"] == version
    assert session.ask("initialize", protocolVersion="2099-01-01")["result"]["protocolVersion"] == "2025-11-25"
    assert session.ask("initialize")["error"]["code"] == -32602

    assert session.ask("server/discover", _meta=STATELESS)["result"]["supportedVersions"] == ["2026-07-28"]
    error = session.ask("tools/list", _meta={**STATELESS, VERSION_KEY: "2099-01-01"})["error"]
    assert (error["code"], error["data"]) == (-32022, {"supported": ["2026-07-28"], "requested": "2099-01-01"})
    assert "clientCapabilities" in session.ask("tools/list", _meta={VERSION_KEY: "2026-07-28"})["error"]["message"]


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_a_session_has_what_its_version_has(session, version):
    session.assert_responsive()
    session.ask("initialize", protocolVersion=version)
    assert all(tool["annotations"]["title"] for tool in session.ask("tools/list")["result"]["tools"])

    session.write(b"hello\n")
    assert session.receive().get("id", "absent") == ("absent" if version >= "2025-11-25" else None)
    session.write(b'[{"jsonrpc":"2.0","method":"ping","id":-9007199254740993}]\n')
    answer = session.receive()
    if version == "2025-03-26":
        assert answer == [{"jsonrpc": "2.0", "id": -9007199254740993, "result": {}}]
    else:
        assert answer["error"]["code"] == -32600 and answer.get("id") is None
    # A request that names its version is answered in that.
    result = session.ask("tools/call", name="list_policies", _meta=STATELESS)["result"]
    assert result["resultType"] == "complete"


def test_the_stateless_version_has_no_handshake_and_no_ping(session):
    assert session.ask("ping", _meta=STATELESS)["error"]["code"] == -32601
    assert session.ask("initialize", protocolVersion="2025-03-26", _meta=STATELESS)["error"]["code"] == -32601
    assert session.ask("server/discover")["error"]["code"] == -32602
    assert session.ask("tools/list", _meta={**STATELESS, VERSION_KEY: 7})["error"]["code"] == -32602


def test_batches(gate, session):
    def send(*members):
        session.write(json.dumps(members).encode() + b"\n")

    def request(number, method, **params):
        return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}

    job_id = start_sleeper(gate, session)
    session.ask("initialize", protocolVersion="2025-03-26")
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    send(notice, {"jsonrpc": "2.0", "id": 1, "result": {}})
    for members in ([], [notice] * 1001):
        send(*members)
        assert session.receive() == {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": "a batch must hold 1 to 1000 messages"}}

    job = request("job", "tools/call", name="propose_job", arguments=shell_job("echo hi", correlation_id="two"))
    wait = request("wait", "tools/call", name="get_job", arguments={"job_id": job_id, "wait_seconds": 50})
    send(job, wait, notice, [], request("ping", "ping"), request("none", "none"), request("again", "initialize", protocolVersion="2025-06-18"))
    send({**wait, "id": "alone"})
    session.assert_responsive()
    for cancelled in ("alone", "wait"):
        session.notify("notifications/cancelled", requestId=cancelled)
    answers = {answer["id"]: answer for answer in session.receive()}
    codes = {number: answer.get("error", {}).get("code") for number, answer in answers.items()}
    assert codes == {"job": None, "ping": None, None: -32600, "none": -32601, "again": -32600}
    assert json.loads(answers["job"]["result"]["content"][0]["text"])["result"]["untrusted"]["stdout"] == "hi\n"
    session.process.stdin.close()
    assert session.receive() is None


def test_malformed_messages_get_an_error_and_their_id_if_they_have_one(session):
    ping = b'{"jsonrpc":"2.0","method":"ping",%s}'
    call = b'{"jsonrpc":"2.0","method":"tools/call","id":7,"params":%s}'
    for line, expected_id, code, cause in [
        (b"hello", None, -32700, "not valid JSON"),
        (b"\xff\x00\x1b[2J", None, -32700, "not valid JSON"),
        (b"[" * 100_000, None, -32700, "not valid JSON"),
        (ping % b'"id":1,"id":2', None, -32700, "not valid JSON"),
        (ping % b'"params":{"a":"\xff}\\"]\\\\"},"id":"x"', "x", -32700, "not valid JSON"),
        (ping % (b'"params":{"a":' + b"[" * 500 + b"]" * 500 + b'},"id":7'), 7, -32700, "not valid JSON"),
        (b"[" + ping % b'"id":7' + b"]", None, -32600, "batches"),
        (b'{"jsonrpc":"2.0","id":7,"method":"pi', 7, -32700, "not valid JSON"),
        (b'{"jsonrpc":"2.0","method":"' + b"x" * 9000 + b'\xff","\\u0069d":7}', 7, -32700, "not valid JSON"),
        (b'{"jsonrpc":"2.0","id":7,"method":"tools/list","params":{"cursor":"x"}}', 7, -32602, "`cursor`"),
        (b"7", None, -32600, "one object"),
        (b'{"id":7,"method":"ping"}', 7, -32600, "`jsonrpc`"),
        (b'{"jsonrpc":"2.0","id":7,"method":1}', 7, -32600, "`method`"),
        (ping % b'"id":null', None, -32600, "`id`"),
        (ping % b'"id":1.5', None, -32600, "`id`"),
        (ping % b'"id":18446744073709551616', None, -32600, "`id`"),
        (ping % b'"id":7,"params":[]', 7, -32600, "`params`"),
        (b'{"jsonrpc":"2.0","id":7,"method":"resources/list"}', 7, -32601, "resources/list"),
        (call % b"{}", 7, -32602, "`name`"),
        (call % b'{"name":"approve_job"}', 7, -32602, "approve_job"),
        (call % b'{"name":"get_job","arguments":"x"}', 7, -32602, "`arguments`"),
    ]:
        session.write(line + b"\n")
        answer = session.receive()
        assert (answer.get("id"), answer["error"]["code"]) == (expected_id, code), line[:80]
        assert cause in answer["error"]["message"]
    session.assert_responsive()


def test_what_needs_no_answer_gets_none(session):
    session.write(b'\n \r\n{"jsonrpc":"2.0","id":1,"result":{}}\r\n{"jsonrpc":"2.0","error":{}}\n')
    session.write(b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":[]}\n')
    session.notify("notifications/initialized")
    session.notify("notifications/cancelled", requestId=99)
    session.notify("notifications/cancelled")
    session.notify("tools/call", name="list_policies")
    session.assert_responsive()


def test_a_models_mistakes_are_tool_errors(session):
    for tool, arguments, code, cause in [
        ("list_policies", {"all": True}, "invalid", "`all`"),
        ("get_job", {}, "invalid", "`job_id`"),
        ("get_job", {"job_id": "x", "wait_seconds": 51}, "invalid", "0 to 50"),
        ("get_job", {"job_id": "x", "wait_seconds": "1"}, "invalid", "0 to 50"),
        ("get_job", {"job_id": "x"}, "not_found", "job"),
        ("cancel_job", {"id": "x"}, "invalid", "`id`"),
        ("propose_job", shell_job("true", command="true"), "invalid", "command"),
        ("propose_job", shell_job("true", stdin="x" * (8 << 20)), "too_large", "8MiB"),
    ]:
        error = session.call(tool, **arguments)["error"]
        assert error["code"] == code and cause in error["message"], error


def peak_kib(session):
    return int(re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{session.process.pid}/status").read_text())[1])


@pytest.mark.unsanitized("it measures memory")
def test_an_oversized_message_is_refused_without_being_held(session):
    session.write(b'{"jsonrpc":"2.0","method":"tools/call","params":{"id":1,"text":"')
    for _ in range(128):
        session.write(b"x" * (1 << 20))
    session.write(b'"},"id":"big"}\n')
    answer = session.receive()
    assert answer["id"] == "big" and "larger than" in answer["error"]["message"]
    assert peak_kib(session) < 64 << 10
    session.assert_responsive()


@pytest.mark.unsanitized("it measures memory")
def test_a_message_of_tiny_values_is_refused_without_being_parsed(session):
    session.write(b'{"jsonrpc":"2.0","method":"ping","params":{"a":[' + b"0," * 4_000_000 + b'0]},"id":"many"}\n')
    answer = session.receive()
    assert answer["id"] == "many" and "more than 100000 JSON values" in answer["error"]["message"]
    assert peak_kib(session) < 64 << 10
    session.write(b'{"jsonrpc":"2.0","method":"ping","params":{"a":"\\"' + b",[{" * 200_000 + b'"},"id":"text"}\n')
    assert session.receive() == {"jsonrpc": "2.0", "id": "text", "result": {}}


def test_a_stalled_message_is_dropped_and_holds_up_no_other_call(session):
    call = session.begin("propose_job", **shell_job("echo done"))
    session.write(b'{"jsonrpc":"2.0","id":"slow","method":')
    answers = {answer.get("id"): answer for answer in (session.receive(), session.receive())}
    assert body_of(answers[call])["result"]["untrusted"]["stdout"] == "done\n"
    assert "stalled" in answers["slow"]["error"]["message"]
    session.assert_responsive()


def test_a_client_that_reads_nothing_cannot_prevent_shutdown(session):
    for _ in range(100):
        session.send("tools/list")
    session.process.stdout.read(1)
    session.process.terminate()
    assert session.process.wait(60) == 0


@pytest.mark.unsanitized("it first writes 16MiB of answers, which takes minutes there")
def test_a_client_that_only_writes_is_given_up(session):
    session.write(b'{"jsonrpc":"2.0","method":"tools/list","id":1}\n' * 2000)
    assert session.process.wait(60) == 2
    assert b"has read no response" in session.process.stderr.read()


def test_a_client_that_has_gone_ends_the_gateway(session):
    session.process.stdout.close()
    session.send("ping")
    assert session.process.wait(60) == 2
    assert b"cannot write to the client" in session.process.stderr.read()


def test_a_waiting_call_blocks_no_other(gate, session):
    job_id = start_sleeper(gate, session)
    waiting = session.begin("get_job", job_id=job_id, wait_seconds=50)
    other = session.call("propose_job", **shell_job("echo other", correlation_id="two"))
    assert other["result"]["untrusted"]["stdout"] == "other\n"

    session.write(b'{"jsonrpc":"2.0","method":"ping","id":%d}\n' % waiting)
    assert "still in progress" in session.receive()["error"]["message"]

    cancelling = session.begin("cancel_job", job_id=job_id)
    states = {answer["id"]: body_of(answer)["state"] for answer in (session.receive(), session.receive())}
    assert states == {waiting: "cancelled", cancelling: "cancelled"}


def test_calls_are_bounded_and_cancelled_ones_get_no_answer(gate, session):
    job_id = start_sleeper(gate, session)
    calls = [session.begin("get_job", job_id=job_id, wait_seconds=50) for _ in range(64)]
    assert session.call("get_job", job_id=job_id)["error"]["code"] == "busy"
    assert session.call("get_job", job_id=job_id, wait_seconds=0)["state"] == "running"
    assert "policies" in session.call("list_policies")

    # Each cancelled call's place is free at once.
    for _ in range(4):
        for call in calls:
            session.notify("notifications/cancelled", requestId=call)
        calls = [session.begin("get_job", job_id=job_id, wait_seconds=50) for _ in calls]
    calls.append(session.begin("cancel_job", job_id=job_id))
    answers = [session.receive() for _ in calls]
    assert {answer["id"]: body_of(answer)["state"] for answer in answers} == dict.fromkeys(calls, "cancelled")
    session.process.stdin.close()
    assert session.receive() is None


@pytest.mark.parametrize("end", ["input", signal.SIGTERM])
def test_shutdown_stops_the_job_and_answers_its_waiter(gate, session, end):
    job_id = start_sleeper(gate, session)
    waiting = session.begin("get_job", job_id=job_id, wait_seconds=50)
    session.assert_responsive()
    session.process.stdin.close() if end == "input" else session.process.send_signal(end)
    assert session.receive()["id"] == waiting
    assert session.process.wait(60) == 0

    with mcp_session(gate) as again:
        assert again.call("get_job", job_id=job_id)["state"] == "uncertain"


def test_a_result_stays_within_the_sdks_buffer(gate):
    gate.configure(largest_result_bytes=8 << 20)
    job = shell_job("echo small >/out/a.txt; yes | head -c 4000000 >/out/b.txt")
    with mcp_session(gate) as session:
        small, large = session.call("propose_job", **job)["result"]["untrusted"]["outputs"]
    assert small["text"] == "small\n"
    assert "text" not in large and "MCP message" in large["omitted"]


def test_a_probe_for_the_version_starts_no_job(gate):
    gate.offer_csv("reviewed", "require 1 reviewer")
    with mcp_session(gate) as first:
        job_id = first.call("propose_job", **csv_proposal("reviewed"))["job_id"]
    gate.approve(job_id, "alice")
    with mcp_session(gate) as probe, mcp_session(gate) as real:
        assert "result" in probe.ask("server/discover", _meta=STATELESS)
        wait_until(lambda: real.call("get_job", job_id=job_id)["state"] != "waiting")
        assert real.call("get_job", job_id=job_id)["result"]["accepted"]


def test_choosing_the_caller(gate):
    gate.caller("other")
    assert "choose one with --caller" in gate.run("mcp", status=2).stderr
    with mcp_session(gate, "--caller", "other") as session:
        assert [offered["name"] for offered in session.call("list_policies")["policies"]] == ["python"]
    result = gate.run("mcp", "--caller", "stranger", status=2)
    assert result.stdout == "" and "no caller `stranger`" in result.stderr


def check_example_client(work, *command):
    table = CSV_EXAMPLE / "data/planets.csv"
    printed = work.run(*command, CSV_EXAMPLE / "report.py", table).stdout
    assert json.loads(printed)["total_rows"] == len(table.read_text().splitlines()) - 1
    assert "ZeroDivisionError" in work.run(*command, work.write("wrong.py", "1 / 0"), table, status=1).stderr


def test_the_python_client(work, gate):
    gate.caller("agent", user=os.getuid())
    with serving(work, gate.config_path):
        check_example_client(work, sys.executable, CLIENTS / "client.py", "gateway.sock")


@pytest.mark.unsanitized("its time goes to the client")
def test_the_typescript_client(work, gate):
    compiler = BUILD / "node/node_modules/typescript/bin/tsc"
    if not compiler.exists() or not shutil.which("node"):
        pytest.skip(f"Node or {compiler} is missing; ./dev test installs both")
    node = shutil.which("node")
    (work.path / "node_modules").symlink_to(BUILD / "node/node_modules")
    shutil.copy(CLIENTS / "client.mts", work.path)
    (options,) = re.findall(r"^npx tsc (.*)", (PROJECT / "docs/agents.md").read_text(), re.MULTILINE)
    work.run(node, compiler, *options.split())
    check_example_client(work, node, "client.mjs", gate.config_path, "agent")


def test_the_guides_proposal(session):
    _, proposal = blocks(PROJECT / "docs/agents.md", "json")
    assert session.call("propose_job", **json.loads(proposal))["result"]["accepted"]

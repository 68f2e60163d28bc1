"""MCP over Streamable HTTP, and `policygate mcp --connect`."""

import json
import re

import pytest

from support.gateway_http import TOKENS, configure, proposal, serving
from support.mcp_session import body_of
from support.node_scripts import run_node

STATELESS = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}}
TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


@pytest.fixture
def server(work):
    with serving(work, configure(work)) as made:
        yield made


def message(method, /, **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def tool(name, /, **arguments):
    return message("tools/call", name=name, arguments=arguments)


@pytest.mark.parametrize(
    "client, version, way",
    [("sdk1", "2025-11-25", "http"), ("sdk2", "2025-11-25", "http"), ("sdk2", STATELESS, "http"), ("sdk2", STATELESS, "stdio")],
)
@pytest.mark.unsanitized("its time goes to the client")
def test_the_official_sdk_runs_a_session(work, network, client, version, way):
    with serving(work, configure(work), "--listen", "127.0.0.1:0") as server:
        assert re.search(r"pass 2\n", run_node(work, "mcp_http.js", client, version, way, server.address, TOKENS["bob"]).stdout)


def test_the_fields_must_say_what_the_body_says(server):
    request = message("tools/call", name="list_policies", _meta=META)
    fields = {"MCP-Protocol-Version": STATELESS, "Mcp-Method": "tools/call", "Mcp-Name": "list_policies"}
    assert server.call("POST", "/mcp", request, fields=fields).json["result"]["isError"] is False
    for name, other in [("MCP-Protocol-Version", "2025-11-25"), ("Mcp-Method", "tools/list"), ("Mcp-Name", "get_job")]:
        for wrong in ({**fields, name: other}, {key: value for key, value in fields.items() if key != name}):
            answer = server.call("POST", "/mcp", request, fields=wrong)
            assert (answer.status, answer.json["error"]["code"], answer.json["id"]) == (400, -32020, 7), wrong
    unknown = server.call("POST", "/mcp", message("ping"), fields={"MCP-Protocol-Version": "1999-01-01"})
    assert (unknown.status, unknown.json["error"]["code"]) == (400, -32022)


def test_notifications_batches_and_what_is_refused(server):
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    accepted = server.call("POST", "/mcp", notification)
    assert (accepted.status, accepted.text) == (202, "")
    batch = [message("ping"), notification, {**tool("list_policies"), "id": 8}]
    assert [answer["id"] for answer in server.call("POST", "/mcp", batch).json] == [7, 8]
    assert server.call("POST", "/mcp", batch, fields={"MCP-Protocol-Version": "2025-06-18"}).status == 400
    assert server.call("POST", "/mcp", b'{"id": 3, ').json["error"]["code"] == -32700
    assert server.call("GET", "/mcp").status == server.call("DELETE", "/mcp").status == 405
    assert server.call("POST", "/mcp", message("ping"), fields={"Origin": "https://elsewhere.example.test"}).status == 403


def test_a_tool_waits_for_people_only_if_it_is_told_to_and_keeps_the_trace(server):
    request = tool("propose_job", **proposal("true", policy="reviewed"))
    request["params"]["_meta"] = {"traceparent": TRACE}
    job = server.call("POST", "/mcp", request).json["result"]["structuredContent"]
    assert (job["state"], job["traceparent"]) == ("waiting", TRACE)
    waiter = server.client()
    waiter.send("POST", "/mcp", tool("get_job", job_id=job["job_id"], wait_seconds=50))
    assert server.call("POST", "/mcp", tool("get_job", job_id=job["job_id"]), token=TOKENS["bob"]).json["result"]["isError"]
    server.call("POST", f"/v1/approvals/{job['job_id']}", {"reject": "no"}, token=TOKENS["rita"])
    assert waiter.answer().json["result"]["structuredContent"]["state"] == "rejected"
    waiter.close()


def test_connect_names_a_gateway_that_is_not_there(work):
    answered = work.run("policygate", "mcp", "--connect", "unix:absent.sock", input=json.dumps(tool("list_policies")) + "\n")
    error = body_of(json.loads(answered.stdout))["error"]
    assert error["code"] == "busy" and "cannot connect to absent.sock" in error["message"]

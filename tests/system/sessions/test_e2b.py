"""E2B's own packages on a gateway, in a network namespace with no route out."""

import json
import re
from contextlib import contextmanager

import pytest

from support.e2b_policies import offer_e2b_policies
from support.gateway import Gate
from support.gateway_agent import agent_of
from support.harness import PROJECT
from support.jobs import policy
from support.node_scripts import run_e2b


@pytest.fixture
def gate(work):
    made = Gate(work)
    work.environment["E2B_API_KEY"] = made.caller("agent")
    return made


@contextmanager
def gateway_for_e2b(gate):
    with agent_of(gate, "--listen", "127.0.0.1:0") as agent:
        gate.work.environment.update(E2B_API_URL=agent.server.address, E2B_SANDBOX_URL=agent.server.address)
        yield agent


def call(agent, *request, **fields):
    return agent.server.call(*request, fields={name.replace("_", "-"): value for name, value in fields.items()})


@pytest.mark.unsanitized("its time goes to the client")
def test_every_method_of_both_packages(gate, network):
    offer_e2b_policies(gate)
    other = gate.caller("other")
    with gateway_for_e2b(gate):
        printed = run_e2b(gate.work, "e2b.js", other).stdout
    assert re.search(r"pass 18\n", printed), printed


@pytest.mark.unsanitized("its time goes to the client")
def test_the_manual_s_example(gate, network):
    (example,) = re.findall(r"```js\n(.*?)```", (PROJECT / "docs/e2b.md").read_text(), re.S)
    with gateway_for_e2b(gate):
        assert run_e2b(gate.work, gate.work.write("example.js", example)).stdout == "3 sales.csv\n\n7\n"


def test_a_sandbox_s_tokens_end_with_its_caller_s(gate, network):
    key = gate.caller("leaver", tenant="agent")
    with gateway_for_e2b(gate) as agent:
        # An earlier SDK's own defaults.
        body = {"templateID": "base", "secure": True, "autoPause": False, "allow_internet_access": True, "timeout": 300}
        assert "`secure`" in call(agent, "POST", "/sandboxes", body | {"secure": False}, X_API_Key=key).json["message"]
        made = call(agent, "POST", "/sandboxes", body, X_API_Key=key).json
        joined = call(agent, "POST", f"/sandboxes/{made['sandboxID']}/connect", X_API_Key=gate.caller("agent")).json
        del gate.config["callers"]["leaver"]
        reviewer = gate.reviewer("rita")
        assert agent.reload()
        statuses = [call(agent, "GET", "/health", E2b_Sandbox_Id=it["sandboxID"], X_Access_Token=it["envdAccessToken"]).status for it in (made, joined)]
        assert statuses == [401, 204]
        assert call(agent, "GET", "/v2/sandboxes", X_API_Key=reviewer).status == 403
        assert call(agent, "GET", "/v2/sandboxes", X_API_Key=gate.caller("agent"), Origin="http://pages.example.test").status == 403


def test_a_sandbox_beyond_the_limit_is_refused_and_never_starts(gate, network):
    gate.offer("shell", policy('approval { require 1 gateway }\nsession { purpose = "A test" }'))
    key = gate.caller("agent", sessions=1)
    with gateway_for_e2b(gate) as agent:
        first, second = (call(agent, "POST", "/v2/sandboxes", {"templateID": "shell"}, X_API_Key=key) for _ in range(2))
        assert (first.status, second.status) == (201, 429) and "`sessions`" in second.json["message"]
        assert "unknown" in call(agent, "POST", "/v2/sandboxes", {"templateID": "shell", "gpu": 1}, X_API_Key=key).json["message"]
        assert call(agent, "DELETE", f"/sandboxes/{first.json['sandboxID']}", X_API_Key=key).status == 204
        assert agent.server.call("GET", "/v1/sessions", token=key).json == {"sessions": []}


def test_what_the_gateway_would_have_to_hold_is_bounded(gate, network):
    with gateway_for_e2b(gate) as agent:
        made = call(agent, "POST", "/v2/sandboxes", {"templateID": "base"}, X_API_Key=gate.caller("agent")).json
        fields = {"E2b_Sandbox_Id": made["sandboxID"], "X_Access_Token": made["envdAccessToken"]}
        part = b'--a\r\nContent-Disposition: form-data; filename="%s"\r\n\r\n\r\n'
        for query, form, cause in [
            ("?path=" + "a" * 7000, part % b"", "a path is"),
            ("?path=a", part % b"" * 2, "holds one file"),
            ("", part % (b"a/" * 2000) * 300, "1MiB of paths"),
        ]:
            assert cause in call(agent, "POST", "/files" + query, form + b"--a--", Content_Type="multipart/form-data; boundary=a", **fields).text
        start = json.dumps({"process": {"cmd": "/bin/bash"}, "tag": "a" * 257}).encode()
        assert "a tag has" in call(agent, "POST", "/process.Process/Start", len(start).to_bytes(5, "big") + start, **fields).text
        assert call(agent, "POST", "/execute", {"code": " " * (1 << 20)}, **fields).status == 413

"""The gateway's own unit, under a real systemd. It runs only in the guest of run.py."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from support.gateway_agent import Agent, eventually, stdout_of
from support.gateway_http import Server, proposal
from support.harness import BUILD, PROJECT, Workspace
from support.jobs import policy

STATE = Path("/var/lib/policygate")
UNIT = Path("/run/systemd/system/policygate.service")


def systemctl(*words):
    return subprocess.check_output(["systemctl", *words, "policygate"], text=True)


def test_the_unit_runs_a_job_reloads_and_drains():
    with Workspace() as work, ExitStack() as undo:
        # The guest's /usr is read-only, and it has one user beside root.
        shipped = (PROJECT / "runtime/gateway/policygate.service").read_text()
        UNIT.write_text(shipped.replace("ExecStart=", f"ExecStart={BUILD}/bin/").replace("User=policygate", "User=tester"))
        undo.callback(UNIT.unlink)
        undo.callback(shutil.rmtree, STATE)
        work.run("policyrun", "trust", "list", "--home", STATE / "home")
        for stem, role in ((STATE / "home/gateway", "gateway"), ("publisher", "publisher")):
            work.run("policyc", "keygen", stem)
            work.run("policyrun", "trust", "add", f"{stem}.pub", "--role", role, "--home", STATE / "home")
        source = work.write("shell.policy", policy('approval { require 1 gateway }\nsession { purpose = "A test" }'))
        work.run("policyc", "build", source, "--key", "publisher.key", "-o", STATE / "shell.bundle")
        config = {"format": 1, "home": "home", "key": "home/gateway.key", "state": "home/gateway", "policies": {"shell": "shell.bundle"}}
        (STATE / "gateway.json").write_text(json.dumps({**config, "callers": {"agent": {"policies": [], "user": 0}}}))
        work.run("chown", "-R", "tester:", STATE)

        subprocess.run(["systemctl", "daemon-reload"], check=True)
        systemctl("start")
        undo.callback(systemctl, "stop")
        eventually(Path("/run/policygate/socket").exists)
        agent = Agent(Server(work, None, "unix:/run/policygate/socket"))
        assert agent.call("GET", "/v1/policies")["policies"] == []

        (STATE / "gateway.json").write_text(json.dumps({**config, "callers": {"agent": {"policies": ["shell"], "user": 0}}}))
        systemctl("reload")
        eventually(lambda: agent.call("GET", "/v1/policies")["policies"])
        assert stdout_of(agent.send(proposal("echo ran"))) == "ran\n"

        session = agent.call("POST", "/v1/sessions", {"policy": "shell", "correlation_id": "s"})["session_id"]
        systemctl("stop", "--no-block")
        eventually(lambda: agent.server.call("GET", "/readyz").status == 503)
        assert agent.call("POST", f"/v1/sessions/{session}/close")["result"]["accepted"]
        eventually(lambda: systemctl("show", "--property=ActiveState,Result").split() == ["Result=success", "ActiveState=inactive"])
        assert not Path("/sys/fs/cgroup/system.slice/policygate.service").exists()

"""Members and the database are lost, restored and mistaken for one another, and no job runs twice."""

import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import uuid
from contextlib import closing, suppress
from pathlib import Path

import pytest

from support.cluster import Member
from support.gateway_agent import code_of, eventually, stdout_of
from support.gateway_http import proposal
from support.harness import PROJECT
from support.jobs import policy


def answered(call):
    """Repeats a call for as long as it is told to."""
    return eventually(lambda: ("error" not in (reply := call()) or code_of(reply) != "busy") and reply)


class Latch:
    """A job that runs `command` waits there until the latch is opened."""

    def __init__(self):
        self.seconds = f"200.{uuid.uuid4().int % 10**12}"
        self.command = f"sleep {self.seconds}"

    def open(self):
        (sleeper,) = eventually(lambda: [id for id, words in command_lines() if words == ["sleep", self.seconds, ""]])
        os.kill(sleeper, signal.SIGTERM)


def command_lines():
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            yield int(process.name), (process / "cmdline").read_text(errors="replace").split("\0")


def receipt_count(member):
    return sum(record["event"] == "receipt" for record in member.records())


@pytest.mark.parametrize("outage", ["killed", "paused"])
def test_without_the_database_new_work_is_refused_and_no_end_is_told(cluster, outage):
    cluster.settings["lost_after"] = "4s"
    member = cluster.add(concurrency=1)
    first = proposal("true")
    earlier = answered(lambda: member.send(first))
    session = answered(lambda: member.call("POST", "/v1/sessions", {"policy": "shell", "correlation_id": "a"}))
    latch = Latch()
    bodies = [proposal(f"{latch.command}; echo late"), proposal("echo queued")]
    running, queued = (answered(lambda: member.send(body, wait=0)) for body in bodies)
    refused = proposal("echo refused")
    steps = "POST", f"/v1/sessions/{session['session_id']}/steps", {"command": ["sh", "-c", "true"]}

    def meanwhile():
        refusal = member.send(refused)["error"]
        assert refusal["code"] == "busy" and str(cluster.database.folder) not in refusal["message"]
        member.await_lease(False)
        latch.open()
        eventually(lambda: receipt_count(member) == 2)
        assert code_of(member.get(earlier)) == code_of(member.get(running, wait=0)) == code_of(member.call(*steps)) == "busy"
        assert member.get(queued, wait=0)["state"] == "queued" and len(cluster.starts()) == 3
        assert member.server.call("GET", "/readyz").status == 503 and member.server.call("GET", "/healthz").status == 200

    if outage == "paused":
        with cluster.database.paused():
            meanwhile()
    else:
        cluster.database.kill()
        meanwhile()
        cluster.database.start()
    member.await_lease()
    assert [stdout_of(answered(lambda: member.get(job))) for job in (running, queued)] == ["late\n", "queued\n"]
    assert answered(lambda: member.call(*steps))["exit_code"] == 0 and stdout_of(answered(lambda: member.send(refused))) == "refused\n"
    assert len(set(cluster.starts())) == len(cluster.starts()) == 5


def test_no_end_is_told_that_the_database_has_refused(cluster):
    member = cluster.add()
    cluster.database.sql("alter table jobs add constraint held check (ended is null)")
    job = member.send(proposal("true"), wait=1)
    eventually(lambda: receipt_count(member) and not any(member.home.glob("running/*")))
    assert member.get(job, wait=1)["state"] == "running"
    cluster.database.sql("alter table jobs drop constraint held")
    assert member.get(job)["result"]["accepted"]


def test_a_member_starts_without_the_database_and_joins_later(cluster):
    cluster.database.kill()
    member = cluster.add(is_ready=False)
    member.await_complaint("this member takes no work: the database")
    assert code_of(member.send(proposal("true"))) == "busy"
    cluster.database.start()
    member.await_lease()
    assert member.send(proposal("true"))["result"]["accepted"]


def test_a_lost_member_s_jobs_end_and_its_own_word_replaces_that_if_it_returns(cluster):
    cluster.gate.offer("held", policy("approval { require 1 reviewer }"))
    cluster.settings["lost_after"] = "4s"
    owner = cluster.add(concurrency=2)
    latch = Latch()
    bodies = [proposal(f"{latch.command}; echo done"), proposal("sleep 200"), proposal("true"), proposal("true", policy="held")]
    jobs = [answered(lambda: owner.send(body, wait=0)) for body in bodies]
    assert [job["state"] for job in jobs] == ["running", "running", "queued", "waiting"]
    eventually(lambda: len(cluster.starts()) == 2)
    with owner.paused():
        latch.open()
        other = cluster.add()
        assert code_of(other.get(jobs[0], wait=0)) == "busy"
        lost = [answered(lambda: other.send(body)) for body in bodies]
        assert [job["state"] for job in lost] == ["uncertain", "uncertain", "rejected", "rejected"]
        assert all("was lost" in job["detail"] for job in lost) and "lost" in other.operate("members").stdout
    eventually(lambda: all("result" in other.get(job) for job in jobs[:2]))
    ends = [answered(lambda: owner.get(job)) for job in jobs]
    assert [job["state"] for job in ends] == ["finished", "uncertain", "rejected", "rejected"] and stdout_of(ends[0]) == "done\n"
    assert [other.get(job) for job in jobs] == ends
    assert sorted(cluster.starts()) == sorted(job["job_id"] for job in jobs[:2])


def test_a_step_that_may_have_run_is_not_answered_with_try_again(cluster):
    owner, other = cluster.add(), cluster.add()
    session = owner.call("POST", "/v1/sessions", {"policy": "shell", "correlation_id": "a"})
    path, command = f"/v1/sessions/{session['session_id']}/steps", ["sh", "-c", "sleep 200"]
    tool = {"name": "run_command", "arguments": {"session_id": session["session_id"], "command": command}}
    with closing(other.server.client(other.token)) as plain, closing(other.server.client(other.token)) as mcp:
        plain.send("POST", path, {"command": command})
        mcp.send("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": tool})
        eventually(lambda: len(owner.call("GET", path)["steps"]) == 2)
        owner.kill()
        assert plain.answer().status == 500 and "may have been carried out" in mcp.answer().text
    assert code_of(other.call("POST", path, {"command": command})) == "busy"


def test_a_restarted_member_goes_on_with_its_jobs(cluster):
    owner = cluster.add(concurrency=1)
    running, queued = (owner.send(proposal(script), wait=0) for script in ("sleep 200", "echo later"))
    eventually(cluster.starts)
    other = cluster.add()
    owner.kill()
    owner.start()
    assert [answered(lambda: other.get(job))["state"] for job in (running, queued)] == ["uncertain", "finished"]


def test_a_claim_with_no_record_is_freed_unless_it_may_have_run(cluster):
    owner = cluster.add(concurrency=1)
    bodies = [proposal("sleep 200"), proposal("echo free")]
    for body in bodies:
        owner.send(body, wait=0)
    eventually(cluster.starts)
    owner.vanish()
    # Its record and the proof that it ran are both gone, as after a power cut on a disk that lied.
    for marker in owner.home.glob("used/*"):
        marker.unlink()
    (owner.home / "gateway").mkdir()
    (cluster_id,) = cluster.database.sql("select id from cluster")
    (owner.home / "gateway/cluster").write_text(json.dumps({"format": 1, "cluster": cluster_id, "instance": 0}))
    owner.start()
    assert [answered(lambda: owner.send(body))["state"] for body in bodies] == ["uncertain", "finished"]
    assert len(set(cluster.starts())) == len(cluster.starts()) == 2


def test_members_fill_in_a_database_that_was_restored_from_a_backup(cluster):
    owner, other = cluster.add(), cluster.add()
    backup = cluster.database.dump()
    body = proposal("echo once")
    job = owner.send(body)
    other.operate("revoke", "--job", owner.send(proposal("true"))["job_id"])
    other.operate("revoke", "--bundle", "sha256:" + "1" * 64)
    for member in (owner, other):
        member.stop()
    cluster.database.restore(backup)
    # No result can be sent meanwhile.
    cluster.database.sql("alter table jobs add constraint held check (ended is null)")
    owner.start()
    assert cluster.database.sql("select count(*) from jobs") == ["2"] and len(cluster.database.sql("select subject from revocations")) == 2
    assert other.start().send(body, wait=0)["state"] == "running"
    cluster.database.sql("alter table jobs drop constraint held")
    eventually(lambda: [it.get("accepted") for it in other.call("GET", "/v1/jobs")["jobs"]] == [False, True])
    assert other.send(body) == job and len(cluster.starts()) == 2


def test_a_member_refuses_another_database_or_a_newer_schema(cluster):
    member = cluster.add()
    body = proposal("true")
    member.send(body)
    member.stop()
    cluster.database.sql("update cluster set version = 2")
    member.start(is_ready=False).await_complaint("has version 2, and this policygate knows only 1")
    assert code_of(member.send(proposal("true"))) == "busy" and "has version 2" in member.operate("members", status=2).stderr
    cluster.database.sql("drop schema policygate cascade")
    member.await_complaint("this is not the database that this member joined")
    assert code_of(member.send(proposal("true"))) == "busy" and len(cluster.starts()) == 1


def test_an_old_copy_of_a_home_is_refused_and_a_clone_ends_its_original(cluster, work):
    member = cluster.add()
    member.stop()
    work.run("cp", "-a", member.home, "old")
    member.start().send(proposal("true"))
    member.stop()
    work.run("cp", "-a", member.home, member.home.with_name("clone"))
    member.start()
    clone = Member(cluster, "clone")
    cluster.members.append(clone)
    clone.provision()
    clone.start()
    member.await_complaint("another gateway has joined with this host key")
    assert code_of(member.send(proposal("true"))) == "busy" and clone.send(proposal("true"))["result"]["accepted"]
    member.stop()
    shutil.rmtree(member.home)
    (work.path / "old").rename(member.home)
    member.start(is_ready=False).await_complaint("evidence log lacks record")
    assert code_of(member.send(proposal("true"))) == "busy"


def test_only_a_holder_of_the_secret_is_heard_on_the_members_port(cluster):
    secret = cluster.gate.folder / "secret"
    old, new = secret.read_text(), "another secret that is just as long as the first\n"
    owner = cluster.add()
    job = owner.send(proposal("sleep 200"), wait=0)
    secret.write_text(new)
    stranger = cluster.add()
    assert code_of(stranger.get(job, wait=0)) == "busy"
    secret.write_bytes(("\ufeff" + old + new).replace("\n", "\r\n").encode())
    rotating = cluster.add()
    assert rotating.get(job, wait=0)["state"] == "running"
    assert stranger.get(rotating.send(proposal("sleep 200"), wait=0), wait=0)["state"] == "running"

    host, port = cluster.database.sql("select address from members order by joined limit 1")[0].split(":")
    with pytest.raises(OSError), socket.create_connection((host, port)) as connection:
        ssl._create_unverified_context().wrap_socket(connection)
    # The field that names a Unix user means nothing on the callers' port.
    assert owner.server.call("GET", f"/v1/jobs/{job['job_id']}", fields={"Policygate-Hop": "1 here 0"}).status == 401
    # Another member has since been given the owner's address.
    with owner.paused():
        cluster.database.sql(f"update members set address = (select address from members order by joined desc limit 1) where address = '{host}:{port}'")
        assert code_of(rotating.get(job, wait=0)) == "busy"
        rotating.await_complaint("the TLS handshake failed")


def test_a_database_over_tcp_must_prove_who_it_is(cluster, network):
    cluster.database.stop()
    identity = cluster.database.folder / "identity.pem"
    identity.write_text(network.authority.identity("database.example.test"))
    identity.chmod(0o600)
    shutil.chown(identity, "nobody")
    cluster.database.start("-c", "listen_addresses=127.0.0.1", "-c", "ssl=on", "-c", f"ssl_cert_file={identity}", "-c", f"ssl_key_file={identity}")
    network.resolver.addresses.update({name: ["127.0.0.1"] for name in ("database.example.test", "other.example.test")})
    authority, address = cluster.work.write("ca.pem", network.authority.pem), cluster.gate.folder / "database"
    address.write_text(f"postgresql://gate:hunter2@other.example.test/postgres?sslrootcert={authority}")
    member = cluster.add(is_ready=False)
    member.await_complaint("does not match host name")
    address.write_text(address.read_text().replace("other.", "database."))
    assert answered(lambda: member.send(proposal("true")))["result"]["accepted"] and "hunter2" not in member.errors.read_text()


def test_mistakes_in_the_set_up_are_named(cluster, work):
    member = cluster.add()
    member.stop()
    config, folder = json.loads(member.config_path.read_text()), cluster.gate.folder
    serve = ["policygate", "serve", "--config", member.config_path, "--socket", "s.sock"]

    def refusal(*command, **changes):
        member.config_path.write_text(json.dumps({name: value for name, value in {**config, **changes}.items() if value}))
        return work.run(*command, status=2).stderr

    assert "each need the other" in refusal(*serve)
    assert "mcp --connect" in refusal("policygate", "mcp", "--config", member.config_path)
    assert "belongs to a member of a cluster" in refusal(*serve, cluster=None)
    assert "at which the other members reach" in refusal(*serve, "--member-address", "0.0.0.0")
    serve += ["--member-address", "::1"]
    assert "from 2s to 30d" in refusal(*serve, cluster={**cluster.settings, "lost_after": "1s"})
    (member.home / "gateway/cluster").unlink()
    (member.home / "gateway/jobs/earlier").mkdir()
    assert "could run again" in refusal(*serve)
    (folder / "secret").write_text("short\n")
    assert "at least 32 characters" in refusal(*serve)
    (folder / "database").write_text("hunter2 host=a\n")
    assert "must hold a connection string" in (said := refusal(*serve)) and "hunter2" not in said
    for password in ("a@hunter2", "hunter2/a"):
        (folder / "database").write_text(f"postgresql://gate:{password}@database.example.test/gate")
        assert "as %40" in (said := refusal(*serve)) and "hunter2" not in said


def test_no_job_can_read_the_cluster_s_secrets(cluster):
    with tempfile.TemporaryDirectory(prefix="policyc-secrets-") as folder:
        subprocess.run(["chmod", "755", folder], check=True)
        for name in ("database", "secret"):
            cluster.settings[f"{name}_file"] = shutil.copy(cluster.gate.folder / name, folder)
        cluster.gate.offer("reader", policy(f'approval {{ require 1 gateway }}\nfilesystem {{ read "{folder}" }}'))
        answer = json.dumps(cluster.add().send(proposal(f"cat {folder}/*", policy="reader")))
    assert "private to the runtime" in answer and "dbname" not in answer and "own secret" not in answer, answer


def test_format_1_of_a_cluster(cluster, work):
    sample = PROJECT / "golden/formats/1-cluster"
    cluster.database.restore((sample / "database.sql").read_text())
    shutil.copy(sample / "user.bundle", cluster.gate.folder)
    cluster.gate.trust(sample / "sample.pub", "publisher")
    cluster.gate.config["policies"]["user"] = "user.bundle"
    cluster.gate.caller("agent", policies=["user", "shell"])
    cluster.gate.configure(keep_for="100000d", keep_uploads_for="100000d")
    member = Member(cluster, "member")
    cluster.members.append(member)
    member.provision()
    (member.home / "gateway").mkdir()
    shutil.copy(sample / "cluster", member.home / "gateway")
    member.start()
    (maker,) = member.call("GET", "/v1/jobs")["jobs"]
    assert stdout_of(member.get(maker)) == "made\n"
    work.write("receipt.json", member.server.call("GET", f"/v1/jobs/{maker['job_id']}/receipt", token=member.token).text)
    work.run("policyrun", "verify", "receipt.json", "--key", work.write("hosts.pub", member.operate("keys").stdout))
    assert stdout_of(member.send(proposal("cat /tools/hello", policy="user", layers={"tools": maker["job_id"]}))) == "echo hello\n"
    (upload,) = cluster.database.sql("select name from blobs where kind = 'upload'")
    assert stdout_of(member.send(proposal("cat /in/data/a", inputs={"data": [{"name": "a", "digest": f"sha256:{upload}"}]}))) == "an upload\n"
    assert "sha256:" + "1" * 64 in work.run("policyrun", "trust", "list", "--home", member.home).stdout

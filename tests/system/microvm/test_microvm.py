"""What is particular to `boundary = microvm`. The tests of every boundary also run behind it."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from support.gateway import Gate
from support.gateway_agent import agent_of, eventually, stdout_of
from support.guest import KERNEL_PACKAGE
from support.harness import PROJECT
from support.jobs import cgroup_members, payload_of, policy, wait_until
from support.network_jobs import API, SECRET, TOKEN, grant, secrets
from support.session_holder import opened, session

QEMU = "/usr/bin/qemu-system-x86_64"
IS_EMULATED = not (re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()) and Path("/dev/kvm").exists())


def test_the_csv_example_gives_the_same_report_on_all_three_boundaries(host):
    work, reports = host.work, []
    shutil.copytree(PROJECT / "docs/examples/csv-report", work.path, dirs_exist_ok=True)
    text = (work.path / "csv-report.policy").read_text()
    for name in ("process", "gvisor", "microvm"):
        work.write("csv-report.policy", text.replace("  limits {", f"  boundary = {name}\n  limits {{"))
        options = ["--allow-degraded", "--code", "report.py", "--input", "data=data", "--out", name, "--receipt", f"{name}.json"]
        work.run("policyc", "run", "csv-report.policy", *options, "--", "python3", "/code/report.py")
        reports.append((work.path / name / "report.json").read_text())
    assert json.loads(reports[0])["total_rows"] == 7 and len(set(reports)) == 1


def test_a_session_with_a_network_grant(host, network):
    api = network.serve(API, lambda request: request.reply(body=bytes(300_000) + request.body))
    network.configure(host, secrets=secrets(host, API))
    with opened(host, body=SECRET + grant('allow POST "/a"', "credential = token")) as holder:
        script = f"curl -sS --noproxy '*' -d tail https://{API}/a -o /tmp/a; wc -c </tmp/a; curl -so /dev/null -w '%{{http_code}}' https://{API}/b"
        assert holder.shell(script)["stdout"] == "300004\n403"
        assert holder.shell("tail -c 4 /tmp/a")["stdout"] == "tail"
        assert holder.close().receipt["usage"]["network_requests"] == 1
    assert api.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"


def test_each_restore_has_new_random_bytes_and_the_right_clock(host):
    seen = []
    for _ in range(2):
        before = int(time.time())
        *random, now = host.shell("od -An -N16 -tx8 /dev/urandom; cat /proc/sys/kernel/random/boot_id; date +%s").stdout.split()
        assert before - 1 <= int(now) <= time.time()
        seen += random
    assert len(set(seen)) == 6


def test_qemu_is_confined_and_dies_with_the_runtime(host):
    host.prepare_shell("echo started; sleep 60", options=["--code", host.work.write("private", "")])
    process = host.start()
    assert process.stdout.readline() == "started\n"
    (journal,) = host.work.home.glob("running/*")
    members = {Path(f"/proc/{member}/comm").read_text().strip(): Path(f"/proc/{member}") for member in cgroup_members(journal.name)}
    qemu = members["qemu-system-x86"]
    (bridge,) = {path for path in members.values() if (path / "cmdline").read_text().startswith("policyc-bridge")}
    for confined in (qemu, bridge):
        status = (confined / "status").read_text()
        assert "\nSeccomp:\t2\n" in status and "\nCapEff:\t0000000000000000\n" in status and "\nUid:\t0\t" not in status
    assert (bridge / "root/code/private").exists() and not (qemu / "root/code").exists()
    assert len({os.readlink(path / "ns/net") for path in (qemu, bridge, Path("/proc/self"))}) == 3
    assert "\0-nic\0none\0" in (qemu / "cmdline").read_text()
    process.kill()
    process.communicate()
    wait_until(lambda: not qemu.exists() or "Z" in (qemu / "stat").read_text().split()[2])
    host.work.run("policyrun", "reconcile", status=None)
    assert cgroup_members(journal.name) == []


def test_the_request_and_the_receipt_name_the_guest(host):
    digest = host.work.run("policyrun", "guest", "build", KERNEL_PACKAGE).stdout.strip()
    assert [image["digest"] for image in json.loads(host.work.run("policyrun", "image", "list", "--json").stdout)] == [digest]
    host.prepare_shell("true")
    request = payload_of(host.work.path / "job.request")
    assert request["guest"] == digest and digest in host.work.run("policyc", "show", "job.request").stdout
    host.sign_without_policyc({key: value for key, value in request.items() if key != "guest"}, "none")
    assert "names a guest" in host.refusal(name="none")
    host.request("sh", options=["--guest", "sha256:" + "0" * 64], name="other")
    assert "is not in the store" in host.refusal(name="other")

    host.run_options = []
    (host.work.home / "host.json").unlink()
    if IS_EMULATED:
        assert "cannot enforce `virtualisation`" in host.refusal()
    receipt = host.run("--allow-degraded").receipt
    assert receipt["guest_digest"] == digest
    assert ["no security boundary" in control for control in receipt["degraded"]] == [True] * IS_EMULATED

    host.prepare_shell("true")
    with open(host.work.home / "images" / digest.removeprefix("sha256:") / "root/vmlinux", "ab") as kernel:
        kernel.write(b"\0")
    assert "has changed" in host.refusal("--allow-degraded")


def test_what_is_missing_is_named_by_a_refusal_and_by_doctor(host):
    work = host.work

    def diagnosis(*wrapper):
        return next(line for line in work.run(*wrapper, "policyrun", "doctor").stdout.splitlines() if "microvm" in line)

    assert "a trial job ran" in diagnosis() and ("virtualisation" in diagnosis()) == IS_EMULATED
    without_qemu = ["unshare", "-m", "sh", "-c", f'mount --bind /dev/null {QEMU} && exec "$@"', "sh"]
    assert QEMU in diagnosis(*without_qemu)
    host.prepare_shell("true")
    assert "install the package qemu-system-x86" in work.run(*without_qemu, *host.run_command(), status=125).stderr
    work.run("policyrun", "image", "remove", "microvm-guest")
    assert "none has been built" in diagnosis()
    assert "policyrun guest build" in work.run("policyc", "request", "job.bundle", "-o", "x", "--", "sh", status=1).stderr


def test_a_file_that_is_no_kernel_package_is_refused(work):
    work.write("empty/DEBIAN/control", "Package: empty\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: a\n")
    work.run("dpkg-deb", "--build", "empty", "empty.deb")
    work.write("cut.deb", KERNEL_PACKAGE.read_bytes()[:100_000])
    work.write("page.deb", "<html>Not found</html>")
    for name, cause in [("empty.deb", "holds no kernel"), ("cut.deb", "cut short"), ("page.deb", "not a Debian package")]:
        assert cause in work.run("policyrun", "guest", "build", name, status=2).stderr


def test_a_job_cannot_shake_off_a_mounts_noexec_or_answer_its_own_refused_calls(host):
    script = """
import ctypes, os, shutil, signal, time
program = "/work/a/inner/true"
shutil.copy("/usr/bin/true", program)
# The guest's kernel drops the mounts beneath a folder whose removal is interrupted.
for _ in range(20):
    children = []
    while len(children) < 4 and (child := os.fork()):
        children.append(child)
    while not child:
        try: os.rmdir("/work/a")
        except OSError: pass
    time.sleep(0.05)
    for child in children: os.kill(child, signal.SIGKILL)
    for child in children: os.waitpid(child, 0)
    if not os.statvfs("/work/a/inner").f_flag & os.ST_NOEXEC: break
try: os.execv(program, [program])
except PermissionError: print("refused")
libc = ctypes.CDLL(None, use_errno=True)
print(libc.syscall(317, 1, 8, 0), ctypes.get_errno())
"""
    body = 'filesystem { scratch "/work" { executable = true because "a test" }; scratch "/work/a/inner" }\nsyscalls { allow seccomp because "a test" }'
    assert host.python(script, body).stdout == "refused\n-1 16\n"


def test_files_behave_as_on_the_host(host):
    script = """cd /tmp; mkdir -p a/b; echo one >a/b/f; ln a/b/f g; mv a c; echo two >>g; rm g; cat c/b/f
        ln -s c/b l; readlink l; ls l/; exec 3<>gone; rm gone; echo kept >&3; stat -Lc %s /dev/fd/3; echo a >/dev/fd/3; cat /dev/fd/3
        chmod 400 c/b/f; touch -d @5 c/b/f; stat -c '%a %Y %u' c/b/f; echo x 2>/dev/null >c/b/f || echo refused
        mkdir shut; echo open >shut/f; exec 4<shut/f; chmod 0 shut; cat <&4
        mkfifo p; echo piped >p & cat p; mkdir many; cd many; seq 200 | xargs touch; ls | wc -l
        head -c 3000000 /dev/urandom >big; cp big /dev/shm/; cmp big /dev/shm/big; truncate -s 5 big; wc -c <big; cat"""
    host.work.write("typed", "x" * 200_000)
    outcome = host.shell(script, "process { stdin = 1MiB }", ["--stdin", "typed"])
    assert outcome.stdout.split() == ["one", "two", "c/b", "f", "5", "a", "400", "5", "1000", "refused", "open", "piped", "200", "5", "x" * 200_000]


def test_the_gateway_prepares_guests_ahead(work):
    gate = Gate(work)
    gate.offer("vm", policy("boundary = microvm\nprocess { stdin = 1KiB }\napproval { require 1 gateway }\n" + session()))
    gate.config["callers"]["agent"]["policies"] = ["vm"]
    gate.config["policies"] = {"vm": "vm.bundle"}
    gate.configure(prepared_jobs=1, prepared_sessions=1)

    def waiting():
        names = {path.name for path in gate.home.glob("prepared/*")}
        return names if len(names) == 2 and all(len(set(cgroup_members(name))) >= 3 for name in names) else None

    with agent_of(gate) as agent:
        prepared = eventually(waiting)
        code = [{"name": "a", "text": "from the code\n"}]
        job = agent.send({"policy": "vm", "correlation_id": "job", "command": ["sh", "-c", "cat /code/a"], "code": code})
        assert stdout_of(job) == "from the code\n"
        opening = agent.call("POST", "/v1/sessions?wait=60", {"policy": "vm", "correlation_id": "session", "code": code})
        route = f"/v1/sessions/{opening['session_id']}"
        assert agent.call("POST", f"{route}/steps", {"command": ["sh", "-c", "cat /code/*"]})["untrusted"]["stdout"] == "from the code\n"
        assert agent.call("POST", f"{route}/close")["result"]["accepted"]
    jobs = json.loads(work.run("policyrun", "jobs", "--json", "--home", gate.home).stdout)
    assert prepared & {each["attempt"] for each in jobs}


@pytest.mark.parametrize("weaker", ["process", "gvisor"])
def test_review_knows_that_it_is_the_strongest_boundary(work, weaker):
    work.write("strong.policy", policy("boundary = microvm"))
    work.write("weak.policy", policy(f"boundary = {weaker}"))
    assert "boundary" in work.run("policyc", "diff", "strong.policy", "weak.policy", status=1).stdout
    work.run("policyc", "diff", "weak.policy", "strong.policy")
    work.run("policyc", "check", "weak.policy", "--within", "strong.policy", status=1)
    work.run("policyc", "check", "strong.policy", "--within", "weak.policy")

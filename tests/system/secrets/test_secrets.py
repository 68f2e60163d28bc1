"""Where secrets come from, who may use them, and that each issued credential is revoked."""

import base64
import errno
import json
import os
import re
from contextlib import suppress
from pathlib import Path

import pytest

from support.harness import PROJECT
from support.jobs import cgroups_of, payload_of, wait_until
from support.manual import blocks
from support.network_jobs import API, OTHER, OUTPUT, PLAIN, SECRET, ask, count, grant, prepare, statuses
from support.secret_jobs import BODY, VALUE, alerts, assert_absent, assert_no_trace, command, json_lines, live, supply

SOURCES = ["env", "file", "command"]
CALLS = "report(call('/'))"


@pytest.fixture
def api(network):
    return network.serve(API, lambda request: request.never_answer() if request.target == "/never" else request.reply())


def presented(mock):
    return [request.headers["Authorization"] for request in mock.requests]


def waiting(host, api):
    prepare(host, "open('/out/a.json', 'w').write('1')\ncall('/never', 'POST')", BODY + OUTPUT)
    process = host.start()
    wait_until(lambda: api.seen or process.poll() is not None)
    assert presented(api) == [f"Bearer {VALUE}"]
    return process


def family_of(process):
    children = [child for task in Path(f"/proc/{process}/task").iterdir() for child in (task / "children").read_text().split()]
    return [process, *(member for child in children for member in family_of(child))]


def content_of(path):
    """A file without its holes, which hold only zeros. gVisor keeps a job's memory in a sparse file of a gigabyte."""
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if status.st_blocks * 512 >= status.st_size:
            return file.read()
        pieces, end = [], 0
        try:
            while True:
                start = os.lseek(file.fileno(), end, os.SEEK_DATA)
                end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
                pieces.append(os.pread(file.fileno(), end - start, start))
        except OSError as error:
            assert error.errno == errno.ENXIO  # no data follows
        return b"\0".join(pieces)


def last_receipt(host):
    records = [it for it in json_lines(host, "evidence/log.jsonl") if it["event"] == "receipt"]
    return records[-1]["data"]["statement"]["predicate"]


@pytest.mark.identities("root", "user")
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.boundaries
def test_only_the_granted_server_sees_the_value(host, network, api, source):
    other = network.serve(OTHER)
    supply(host, network, source)
    body = BODY + grant('allow GET "/"', host=OTHER, name="other")
    outcome, answers = ask(host, body, "call('/')", f"call('https://{OTHER}/')")
    assert (statuses(answers), presented(api), presented(other)) == ([200, 200], [f"Bearer {VALUE}"], [None])
    (record,) = outcome.receipt["credentials"]
    assert (record["secret"], record["source"], bool(record["revoked"])) == ("token", source, source == "command")
    assert record["issued"] and count(outcome, credential="token") == 1
    assert (live(host), alerts(host)) == ([], [])
    assert_no_trace(host, outcome)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.boundaries
def test_no_process_has_the_value_in_its_environment_arguments_or_files(host, network, api, source):
    supply(host, network, source)
    process = waiting(host, api)
    try:
        family = family_of(process.pid)
        assert len(family) >= 5  # the runtime, and the job and the broker with an init each
        for member in family:
            # A short-lived process may have ended since it was listed.
            with suppress(FileNotFoundError, ProcessLookupError):
                for name in ("environ", "cmdline"):
                    assert_absent(Path(f"/proc/{member}/{name}").read_bytes(), (member, name))
                for path in Path(f"/proc/{member}/fd").iterdir():
                    with suppress(FileNotFoundError):
                        assert_absent(content_of(path) if path.is_file() else "", path)
        assert_no_trace(host)
    finally:
        process.terminate()
    assert_no_trace(host, host.finish(process, 124))
    assert live(host) == []


@pytest.mark.identities("root", "user")
@pytest.mark.boundaries
def test_a_job_cannot_read_the_memory_of_its_init(host, network, api):
    supply(host, network)
    script = "for who in self 1; do head -c 0 /proc/$who/mem && echo $who; done; true"
    assert host.shell(script, BODY).stdout == "self\n"


def test_the_hosts_own_commands_do_not_inherit_a_secrets_variable(host, network):
    host.work.environment.update(TOKEN=VALUE, KEPT="yes")
    network.configure(host, secrets={"token": {"env": "TOKEN", "hosts": [API]}}, alert=["sh", "-c", "env > seen"])
    outcome = host.shell("sleep 60", "limits { time = 10ms }", status=124)
    assert "KEPT=yes" in (host.work.home / "seen").read_text()
    assert_no_trace(host, outcome)


@pytest.mark.parametrize("encoding, ending", [("utf-8", ""), ("utf-8-sig", "\r\n"), ("utf-16", " \r\n\r\n")])
def test_a_file_as_editors_save_it(host, network, api, encoding, ending):
    supply(host, network, "file")
    host.work.write("home/value.token", (VALUE + ending).encode(encoding))
    ask(host, BODY, "call('/')")
    assert presented(api) == [f"Bearer {VALUE}"]


@pytest.mark.parametrize(
    "content, cause",
    [(None, "No such file"), ("\n", "empty"), ("1234567", "too short"), (f"{VALUE}\nX: y", "more than one line"),
     (f"{VALUE}\x01", "cannot hold"), (VALUE * 1000, "longer than")],
    ids=lambda text: str(text)[:12],
)  # fmt: skip
def test_an_unusable_value_is_refused_unquoted_and_the_approval_stays_usable(host, network, api, content, cause):
    supply(host, network, "file")
    file = host.work.home / "value.token"
    file.unlink() if content is None else file.write_text(content)
    prepare(host, CALLS, BODY)
    refusal = host.refusal()
    assert "the secret `token`" in refusal and cause in refusal and api.connections == []
    assert_no_trace(host)
    file.write_text(VALUE)
    host.run()


def test_a_missing_variable_or_command_is_refused_and_the_approval_stays_usable(host, network, api):
    prepare(host, CALLS, BODY)
    assert "host.json lacks" in host.refusal()
    supply(host, network)
    del host.work.environment["TOKEN"]
    assert "TOKEN is not set" in host.refusal()
    supply(host, network, "command")
    (host.work.home / "revoke").chmod(0o644)
    assert "its `revoke` command" in host.refusal() and json_lines(host, "calls") == []
    supply(host, network, "command")
    host.run()


def test_hosts_and_publishers_decide_who_gets_a_secret(host, network, api):
    prepare(host, CALLS, BODY)
    supply(host, network, "command", hosts=[OTHER, f"*.{API}"])
    assert f"sends it to {API}" in host.refusal()
    supply(host, network, "command", publishers=[host.key_id("approver")])
    assert "`publishers`" in host.refusal()
    assert (api.connections, json_lines(host, "calls")) == ([], [])
    supply(host, network, "command", hosts=["*.example.test"], publishers=[host.key_id("publisher")])
    host.run()
    assert presented(api) == [f"Bearer {VALUE}"]


@pytest.mark.parametrize("is_fetch", [False, True])
@pytest.mark.parametrize("scheme, port", [("https", 8443), ("http", 80), ("http", 443)])
def test_a_secret_is_bound_to_its_port_and_protocol(host, network, scheme, port, is_fetch):
    mock = network.serve(API, port=port, tls=scheme == "https")
    url, protocol = f"{scheme}://{API}:{port}", PLAIN * (scheme == "http")
    if is_fetch:
        prepare(host, "", SECRET + f'fetch a {{ url = "{url}/a" because "a test"; size = 1MiB; credential = token\n{protocol} }}')
    else:
        prepare(host, f"call('{url}/')", SECRET + grant('allow GET "/"', f"port = {port}", protocol, "credential = token"))
    supply(host, network, hosts=[API, f"{API}:8444", f"{OTHER}:{port}"])
    refusal = host.refusal()
    assert f"sends it to {API} on port {port}" in refusal and mock.connections == []
    supply(host, network, hosts=re.findall('add "(.*?)"', refusal)[:1])
    host.run()
    assert presented(mock) == [f"Bearer {VALUE}"]


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_self_approved_job_gets_a_secret_only_if_it_says_so(host, network, api, is_allowed):
    supply(host, network, **({"self_approved": True} if is_allowed else {}))
    prepare(host, CALLS, BODY)
    words = ["policyc", "run", "job.policy", "--code", "code", "--", "python3", "/code/main.py"]
    said = host.work.run(*words, status=0 if is_allowed else 125).stderr
    assert ("not for self-approved jobs" in said, len(api.requests)) == (not is_allowed, is_allowed)


@pytest.mark.parametrize("mounted", ["vault", "vault/value.token"])
@pytest.mark.boundaries
def test_no_job_may_mount_a_secrets_file(host, network, mounted):
    vault = host.work.write("vault/value.token", VALUE).parent
    (host.work.home / "link.token").symlink_to(vault / "value.token")
    host.work.path.chmod(0o755)
    network.configure(host, secrets={"token": {"file": "link.token", "hosts": [API]}})
    host.prepare_shell("echo ran", f'filesystem {{ read host "{host.work.path / mounted}" }}')
    assert f"would expose {vault}/value.token" in host.refusal()
    network.configure(host)
    assert host.run().stdout == "ran\n"


def test_a_mount_may_hide_a_secrets_file(host, network):
    file = host.work.write("vault/value.token", VALUE)
    host.work.write("vault/other", "other\n")
    host.work.path.chmod(0o755)
    network.configure(host, secrets={"token": {"file": str(file), "hosts": [API]}})
    outcome = host.shell(f"cat {file.parent}/*", f'filesystem {{ read host "{file.parent}"; hide "{file}" }}')
    assert outcome.stdout == "other\n"


def test_basic_authentication(host, network, api):
    supply(host, network)
    api.answer = lambda request: request.reply(body=request.headers["Authorization"])
    _, (answer,) = ask(host, BODY.replace('header = "Authorization: Bearer {}"', 'basic = "me"'), "call('/')")
    encoded = base64.b64encode(f"me:{VALUE}".encode()).decode()
    assert (presented(api), answer["body"]) == ([f"Basic {encoded}"], "Basic " + "*" * len(encoded))


def test_a_secret_is_not_sent_after_its_lifetime(host, network, api):
    supply(host, network)
    _, answers = ask(host, BODY.replace("5min", "1ms"), "call('/')")
    assert (statuses(answers), api.seen) == ([403], []) and "lifetime" in answers[0]["body"]


def test_the_commands_are_told_of_the_job_and_the_intent_is_recorded_first(host, network, api):
    supply(host, network, "command")
    command(host, "issue", 'grep -q "$id" running/*; cat value.token')
    outcome, _ = ask(host, BODY, "call('/')")
    receipt = outcome.receipt
    told = {"format": 1, "secret": "token", "lifetime_ms": 300_000, "hosts": [API]}
    told |= {name: receipt[name] for name in ("job_id", "attempt", "bundle_digest")}
    assert json_lines(host, "calls") == [{**told, "credential_id": receipt["credentials"][0]["id"]}] * 2


@pytest.mark.parametrize("script", ["cat value.token; cat value.token >&2; exit 1", "cat value.token value.token"])
def test_a_failed_issue_is_revoked_and_not_quoted(host, network, api, script):
    supply(host, network, "command")
    command(host, "issue", f'mkdir live; touch "live/$id"; {script}')
    prepare(host, CALLS, BODY)
    assert "the approval is used up" in host.refusal()
    (record,) = last_receipt(host)["credentials"]
    assert (record["issued"], bool(record["revoked"]), live(host), api.connections) == (None, True, [], [])
    assert_no_trace(host)


def test_a_failed_revocation_exports_nothing_and_is_tried_until_it_succeeds(host, network, api):
    supply(host, network, "command")
    command(host, "revoke", "cat value.token; exit 1")
    prepare(host, "open('/out/a.json', 'w').write('1')", BODY + OUTPUT)
    said = host.work.run(*host.run_command(), status=125).stderr
    receipt = payload_of(host.work.path / "receipt-1.json")["predicate"]
    assert "MAY STILL BE LIVE" in said and live(host) == [receipt["credentials"][0]["id"]]
    assert (receipt["accepted"], receipt["cleanup_confirmed"], receipt["exported_to"]) == (False, False, None)
    assert [kind for kind, _ in alerts(host)] == ["cleanup_failed"]
    assert_absent(said + host.work.run("policyrun", "reconcile", status=1).stdout)

    command(host, "mended", 'rm "live/$id"')
    supply(host, network, "command", revoke=["./mended"])
    command(host, "revoke", "exit 1")
    assert "`token` is revoked" in host.work.run("policyrun", "reconcile").stdout
    assert (live(host), os.listdir(host.work.home / "running")) == ([], [])
    assert_no_trace(host)


@pytest.mark.identities("root", "user")
@pytest.mark.parametrize("recover", ["reconcile", "the next run"])
@pytest.mark.boundaries
def test_a_runtime_that_is_killed_between_issue_and_revocation(host, network, api, recover):
    supply(host, network, "command")
    process = waiting(host, api)
    (running,) = (host.work.home / "running").iterdir()
    wait_until(lambda: "/never" in running.read_text())
    process.kill()
    process.communicate()
    wait_until(lambda: not any(Path(folder, "cgroup.procs").read_text() for folder in cgroups_of(running.name)))
    (issued,) = live(host)

    host.work.run("policyrun", "reconcile") if recover == "reconcile" else host.shell("true")
    job = json_lines(host, "calls")[0]["job_id"]
    receipt = json.loads(host.work.run("policyrun", "show", job, "--json").stdout)
    assert (receipt["termination"]["reason"], receipt["cleanup_confirmed"]) == ("uncertain", True)
    assert [(it["id"], bool(it["revoked"])) for it in receipt["credentials"]] == [(issued, True)]
    (effect,) = receipt["uncertain_effects"]
    assert effect["url"] == f"https://{API}/never" and "the runtime died" in effect["cause"]
    assert [kind for kind, _ in alerts(host)] == ["uncertain_effect", "uncertain"]
    assert (live(host), cgroups_of(running.name), running.exists(), api.seen) == ([], [], False, ["POST /never"])
    assert os.listdir(host.work.path / "out-1") == []
    host.work.run("policyrun", "audit")
    assert_no_trace(host)


def test_a_credential_that_is_issued_after_the_runtimes_death_is_revoked_too(host, network, api):
    supply(host, network, "command")
    command(host, "issue", 'timeout 60 sh -c "until [ -e go ]; do sleep 0.01; done"; mkdir live; touch "live/$id"')
    prepare(host, CALLS, BODY)
    process = host.start()
    wait_until((host.work.home / "calls").exists)
    process.kill()
    process.communicate()
    said = host.work.run("policyrun", "reconcile", status=None).stdout
    host.work.write("home/go", "")
    assert "`issue` command is still running" in said
    wait_until(lambda: live(host))
    host.work.run("policyrun", "reconcile")
    assert (live(host), os.listdir(host.work.home / "running"), api.connections) == ([], [], [])


def test_the_manuals_example(host, network, api):
    page = PROJECT / "docs/secrets.md"
    (example,), (settings, told) = blocks(page, "policy"), map(json.loads, blocks(page, "json"))
    supply(host, network, "command")
    network.configure(host, **settings)
    host.build(example)
    host.request("sh", "-c", f"curl --fail https://{API}/v1/items")
    host.run()
    assert presented(api) == [f"Bearer {VALUE}"] and set(json_lines(host, "calls")[0]) == set(told)

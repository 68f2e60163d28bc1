"""policyc's commands, up to the point where policyrun takes over."""

import base64
import hashlib
import json
import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support.harness import BUILD, PROJECT, shared
from support.manual import help_pages, options_in

POLICY = """import std.python
policy job {
  purpose = "Count rows"
  use python.script
  %s
}
"""
DATA = 'input data { files = "*.csv"; count = 1..3; size = 1KiB }'
PYTHON = ["python3", "/code/job.py"]
APPROVE = "policyc approve job.request --bundle job.bundle --key signer.key".split()


def sha256(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def envelope(work, name):
    return json.loads((work.path / name).read_text())


def payload(work, name):
    return base64.b64decode(envelope(work, name)["payload"])


def build(work, body=""):
    work.write("job.policy", POLICY % body)
    work.write("job.py", "print('hello')\n")
    if not (work.path / "signer.key").exists():
        work.run("policyc", "keygen", "signer")
    return work.run(*"policyc build job.policy --key signer.key -o job.bundle".split())


def request(work, options="", command=PYTHON, status=0):
    words = f"policyc request job.bundle -o job.request {options} --".split()
    return work.run(*words, *command, status=status)


def requested(work, options="", command=PYTHON):
    request(work, options, command)
    return json.loads(payload(work, "job.request"))


def names(files):
    return [file["name"] for file in files if not file.get("folder")]


def on_terminal(work, command, answer=None, meanwhile=lambda: None, **environment):
    """Runs a command on a terminal, answering its question. Returns the status and the screen."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    environment = {**work.environment, **environment}
    with subprocess.Popen(command, cwd=work.path, env=environment, **streams) as process:
        os.close(theirs)
        screen = b""
        try:
            while select.select([ours], [], [], 120)[0]:
                screen += os.read(ours, 65536)
                if answer is not None and screen.endswith(b"[y/N] "):
                    meanwhile()
                    os.write(ours, answer)
        except OSError:
            pass  # the command has closed the terminal
        else:
            process.kill()
    os.close(ours)
    return process.returncode, screen.decode()


@pytest.mark.parametrize("name", "check emit keygen build request approve show run".split())
def test_every_command_has_help_and_refuses_wrong_usage(work, name):
    assert f"Example:\n  policyc {name} " in work.run("policyc", name, "--help").stdout
    result = work.run("policyc", name, "--nonsense", status=125 if name == "run" else 2)
    assert result.stderr and not result.stdout


def test_check_reports_every_file_of_a_folder_and_the_worst_status(work):
    work.write("all/good.policy", POLICY % "")
    work.write("all/library.policy", "const small = 1MiB\n")
    work.write("all/.git/ignored.policy", "not a policy")
    assert work.run("policyc", "check", "all").stderr == ""
    for name in ["all/a.policy", "all/deep/b.policy"]:
        work.write(name, POLICY % 'assert never read "/usr"')
    errors = work.run("policyc", "check", "all", status=1).stderr
    assert "all/a.policy:5:3: error" in errors and "all/deep/b.policy:5:3: error" in errors
    errors = work.run("policyc", "check", "missing.policy", "all", status=2).stderr
    assert "missing.policy" in errors and "all/a.policy" in errors
    (work.path / "empty").mkdir()
    assert "no .policy file" in work.run("policyc", "check", "empty", status=2).stderr


def test_check_writes_json(work):
    work.write("job.policy", POLICY % 'assert never read "/usr"')
    result = work.run("policyc", "check", "job.policy", "--format", "json", status=1)
    [found] = json.loads(result.stdout)["diagnostics"]
    assert (found["code"], found["severity"]) == ("path-assertion-false", "error")
    assert (found["file"], found["line"], found["column"]) == ("job.policy", 5, 3)
    assert found["notes"][0]["message"] == "granted here"


def test_colour_is_for_terminals_that_want_it(work):
    work.write("job.policy", POLICY % 'assert never read "/usr"')
    command = ["policyc", "check", "job.policy"]
    assert "\x1b[" in on_terminal(work, command)[1]
    assert "\x1b[" not in on_terminal(work, command, NO_COLOR="1")[1]


def test_emit_writes_raw_bytes_to_files_but_not_to_terminals(work):
    build(work)
    emit = "policyc emit job.policy --target".split()
    filters = set()
    for architecture in ["x86_64", "aarch64"]:
        work.run(*emit, "bpf", "--arch", architecture, "-o", "job.bpf")
        filters.add((work.path / "job.bpf").read_bytes())
    assert len(filters) == 2 and all(raw and len(raw) % 8 == 0 for raw in filters)
    status, screen = on_terminal(work, [*emit, "bpf"])
    assert status == 2 and "add -o FILE" in screen
    assert work.run(*emit, "bundle").stdout.encode() == payload(work, "job.bundle")


def test_a_library_or_a_wrong_policy_builds_nothing(work):
    work.run("policyc", "keygen", "signer")
    wrong = POLICY % 'assert never read "/usr"'
    for text, cause in [("const a = 1\n", "no `policy`"), (wrong, "error[")]:
        work.write("job.policy", text)
        result = work.run(*"policyc build job.policy --key signer.key -o out".split(), status=1)
        assert cause in result.stderr and not (work.path / "out").exists()


def test_no_command_destroys_what_it_reads(work):
    build(work)
    before = {path: path.read_bytes() for path in work.path.iterdir() if path.is_file()}
    for command in [
        "keygen signer",
        "build job.policy --key signer.key -o signer.key",
        "build job.policy --key signer.key -o ./job.policy",
        "emit job.policy --target mounts -o job.policy",
        "request job.bundle -o job.bundle -- python3",
        "request job.bundle --code job.py -o job.py -- python3",
    ]:
        work.run("policyc", *command.split(), status=2)
    assert {path: path.read_bytes() for path in before} == before


def openssl_verifies(work, name, public_key):
    signed = envelope(work, name)
    kind, body = signed["payloadType"].encode(), payload(work, name)
    work.write("message", b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(body), body))
    work.write("signature", base64.b64decode(signed["signatures"][0]["sig"]))
    verify = "openssl pkeyutl -verify -pubin -rawin -in message -sigfile signature -inkey"
    return work.run(*verify.split(), public_key, status=None).returncode == 0


def test_openssl_reads_our_keys_and_verifies_our_signatures(work):
    build(work)
    request(work)
    work.run(*APPROVE, "--yes")
    work.run("policyc", "keygen", "other")
    assert (work.path / "signer.key").stat().st_mode & 0o777 == 0o600
    derived = work.run(*"openssl pkey -in signer.key -pubout".split()).stdout
    assert derived == (work.path / "signer.pub").read_text()
    for name in ["job.bundle", "job.request"]:
        assert openssl_verifies(work, name, "signer.pub")
        assert not openssl_verifies(work, name, "other.pub")


def test_we_sign_with_openssl_keys(work):
    work.run(*"openssl genpkey -algorithm ed25519 -out signer.key".split())
    work.run(*"openssl pkey -in signer.key -pubout -out signer.pub".split())
    build(work)
    assert openssl_verifies(work, "job.bundle", "signer.pub")
    key_id = work.run("policyc", "show", "signer.pub").stdout.strip()
    assert envelope(work, "job.bundle")["signatures"][0]["keyid"] == key_id


@pytest.mark.parametrize("example", ["csv-report/csv-report.policy", "review/after.policy"])
def test_builds_in_two_folders_give_identical_bundles(work, example):
    source = shared("examples") / example
    work.run("policyc", "keygen", "signer")
    for folder in ["one", "deeper/two"]:
        shutil.copytree(source.parent, work.path / folder, copy_function=shutil.copyfile)
        (work.path / folder).chmod(0o755)
    words = ["policyc", "build", "--key", work.path / "signer.key"]
    printed = work.run(*words, source.name, "-o", "../first", cwd=work.path / "one").stdout
    work.run(*words, work.path / "deeper/two" / source.name, "-o", "second")
    assert (work.path / "first").read_bytes() == (work.path / "second").read_bytes()
    assert printed == sha256(payload(work, "first")) + "\n"


def test_a_request_freezes_the_code_the_program_and_the_host(work):
    build(work, "process { stdin = 1KiB }")
    work.write("code/.hidden", "a")
    work.write("code/bin/tool", "b").chmod(0o755)
    (work.path / "code/tool").symlink_to("bin/tool")
    printed = request(work, "--code code --stdin job.py").stdout
    assert printed == sha256(payload(work, "job.request")) + "\n"
    job = json.loads(payload(work, "job.request"))
    assert job["bundle_digest"] == sha256(payload(work, "job.bundle"))
    assert names(job["code"]) == [".hidden", "bin/tool", "tool"]
    assert [entry["name"] for entry in job["code"] if entry.get("folder")] == [".", "bin"]
    assert job["code"][3]["executable"] and job["code"][3]["digest"] == sha256(b"b")
    assert job["code"][4]["link_target"] == "bin/tool"
    assert job["stdin"]["digest"] == sha256(b"print('hello')\n")
    python = Path("/usr/bin/python3")
    assert job["entry"] == {"path": str(python), "digest": sha256(python.read_bytes())}
    assert job["host"] == work.run("policyc", "show", work.home / "host.pub").stdout.strip()
    assert requested(work, "--any-host")["host"] is None
    assert requested(work, "--host " + "a" * 64)["host"] == "a" * 64


def test_an_input_takes_the_files_that_match(work):
    build(work, DATA + "\ninput extra { count = 0..1 }")
    for name in ["real/a.csv", "real/B.CSV", "real/notes.txt", "real/old/c.csv", "2024.csv"]:
        work.write(name, "x")
    (work.path / "real/outside.txt").symlink_to("../job.py")
    (work.path / "linked").symlink_to("real")
    (work.path / "latest.csv").symlink_to("2024.csv")
    result = request(work, "--input data=linked --input data=latest.csv")
    assert "left out 2 files and 1 folder" in result.stderr
    inputs = json.loads(payload(work, "job.request"))["inputs"]
    assert names(inputs["data"]) == ["B.CSV", "a.csv", "latest.csv"] and inputs["extra"] == []


@pytest.mark.parametrize(
    "options, status, cause",
    [
        ("", 1, "add --input data=PATH"),
        ("--input dta=good", 1, "no input `dta`; it declares data"),
        ("--input good", 2, "NAME=PATH"),
        ("--input data=nowhere", 2, "nowhere"),
        ("--input data=job.py", 1, "does not match"),
        ("--input data=none", 1, "found 0 files"),
        ("--input data=many", 1, "one too many"),
        ("--input data=big", 1, "`size` is 1KiB"),
        ("--input data=good --input data=same", 1, "both be called a.csv"),
        ("--input data=relative/a.csv", 1, "leaves its folder"),
        ("--input data=pipe", 1, "left out sockets, pipes and devices: a.csv"),
        ("--input data=pipe/a.csv", 1, "pipe, socket or device"),
        ("--input data=odd", 1, "\\x1b"),
        ("--input data=good --stdin job.py", 1, "`process.stdin` is 0B"),
        ("--input data=good --expires 2h", 1, "`approval.valid` is 15min"),
        ("--input data=good --expires soon", 2, "--expires"),
        ("--input data=good --host abc", 2, "64 hex digits"),
        ("--input data=good --any-host --host abc", 2, "not both"),
    ],
)
def test_a_bad_proposal_is_refused_with_its_cause(work, options, status, cause):
    build(work, DATA)
    for name in ["good/a", "same/a", "many/a", "many/b", "many/c", "many/d"]:
        work.write(name + ".csv", "x")
    work.write("odd/\x1b.txt", "x")
    work.write("big/a.csv", "x" * 1025)
    for folder in ["none", "relative", "pipe"]:
        (work.path / folder).mkdir()
    (work.path / "relative/a.csv").symlink_to("../good/a.csv")
    os.mkfifo(work.path / "pipe/a.csv")
    assert cause in request(work, options, status=status).stderr
    assert not (work.path / "job.request").exists()


@pytest.fixture
def tools(work):
    """A bundle that mounts ./tools at /opt, with links whose targets exist only in the job."""
    for name in ["tools/real", "tools/secret/tool", "data/tool", "code/tool"]:
        work.write(name, name).chmod(0o755)
    work.write("tools/plain", "")
    links = {
        "rooted": "/opt/real",
        "to-code": "../code/tool",
        "to-host": work.path / "tools/real",
        "to-hidden": "secret/tool",
        "to-data": "/data/tool",
        "loop": "loop",
    }
    for name, target in links.items():
        (work.path / "tools" / name).symlink_to(target)
    build(
        work,
        f"""process {{ run ["/opt/*", "/alias/*", "/code/*"] }}
        process {{ workdir = "/code"; env PATH = "/none:/alias" }}
        filesystem {{
          execute host "{work.path}/tools" as "/opt"
          read host "{work.path}/data" as "/data"
          hide "/opt/secret"
          link "/alias" to "opt"
          execute "/code"
        }}""",
    )
    return work


@pytest.mark.parametrize(
    "word, path, content",
    [
        ("real", "/alias/real", "tools/real"),
        ("/opt/rooted", "/opt/rooted", "tools/real"),
        ("/opt/to-code", "/opt/to-code", "code/tool"),
        ("./tool", "/code/tool", "code/tool"),
    ],
)
def test_the_entry_program_is_found_as_the_job_would_find_it(tools, word, path, content):
    entry = requested(tools, "--code code", [word])["entry"]
    assert entry == {"path": path, "digest": sha256(content.encode())}


@pytest.mark.parametrize(
    "word, cause",
    [
        ("/opt/to-host", "does not exist"),
        ("/opt/to-hidden", "is hidden"),
        ("/opt/to-data", "no `execute` rule covers"),
        ("/opt/loop", "loop of links"),
        ("/opt/plain", "no execute bit"),
        ("/usr/bin/env", "its `run` rules allow"),
        ("absent", "does not exist"),
        ("\udcff", "not UTF-8"),
    ],
)
def test_an_entry_program_that_could_not_start_is_refused(tools, word, cause):
    assert cause in request(tools, "--code code", [word], status=1).stderr


def test_approve_shows_the_job_and_signs_once_for_each_key(work):
    build(work, DATA)
    work.write("a.csv", "x")
    request(work, "--code job.py --input data=a.csv")
    shown = work.run(*APPROVE, "--yes").stdout
    for part in ["python3 /code/job.py", "Count rows", "/in/data/a.csv", "1 | print('hello')"]:
        assert part in shown
    assert "WARNING" not in shown
    work.run(*APPROVE, "--yes")
    assert len(envelope(work, "job.request")["signatures"]) == 1


@pytest.mark.parametrize("answer, status", [(b"y\n", 0), (b"\n", 1), (b"no\n", 1), (b"\x04", 1)])
def test_approve_asks_on_a_terminal(work, answer, status):
    build(work)
    request(work)
    assert on_terminal(work, APPROVE, answer)[0] == status
    assert len(envelope(work, "job.request")["signatures"]) == 1 - status


def test_approve_signs_only_the_request_that_it_showed(work):
    build(work)
    request(work)
    status, screen = on_terminal(work, APPROVE, b"y\n", meanwhile=lambda: request(work))
    assert status == 2 and "changed while" in screen
    assert envelope(work, "job.request")["signatures"] == []


def test_approve_refuses_what_it_cannot_vouch_for(work):
    def refused(cause, *words, status=1):
        result = work.run(*APPROVE, *words, status=status, input="y\n")
        assert cause in result.stderr and envelope(work, "job.request")["signatures"] == []
        return result.stdout

    build(work)
    request(work, "--code job.py")
    refused("no terminal", status=2)
    for changed in ["print('HELLO')\n", "print('hello')\nmore\n", ""]:
        work.write("job.py", changed)
        assert refused("/code/job.py differs", "--yes") == ""
    build(work, "limits { time = 1s }")
    refused("the request is for the bundle", "--yes")

    request(work, "--expires 1ms")
    time.sleep(0.01)
    refused("expired", "--yes")

    job = requested(work)
    job["policy_version"] = "other"
    altered = base64.b64encode(json.dumps(job, separators=(",", ":")).encode()).decode()
    work.write("job.request", json.dumps({**envelope(work, "job.request"), "payload": altered}))
    refused("`policy_version` differs", "--yes")


def test_approve_is_loud_about_code_that_it_does_not_show(work):
    build(work)
    work.write("code/binary", b"\0")
    work.write("code/long.py", "# line\n" * 20_000)
    work.write("code/tricky.py", "safe\r\nhidden\rshown \x1b[2J \u202e\n")
    request(work, "--code code", ["python3", "\x1b[2J"])
    shown = work.run(*APPROVE, "--yes").stdout
    assert "NOT SHOWN: it is not text" in shown and "CUT: " in shown
    assert "1 | safe\n" in shown and "hidden\\" in shown
    assert "\x1b" not in shown and "\u202e" not in shown
    assert "2 files cut or not shown" in shown.splitlines()[-1]
    (work.path / "code").rename(work.path / "moved")
    assert "3 files cut or not shown" in work.run(*APPROVE, "--yes").stdout
    assert "1 | safe\n" in work.run(*APPROVE, "--yes", "--code", "moved").stdout


def test_approve_shows_what_changes_the_meaning_of_code(work):
    build(work, "input tools { executable = true }")
    work.write("code/a.sh", b"echo \\\r\nsecond command\r\n")
    (work.path / "code/main.sh").symlink_to("a.sh")
    work.write("tools/data", "x")
    work.write("tools/program", b"\0")
    (work.path / "tools/program").chmod(0o755)
    request(work, "--code code --input tools=tools")
    shown = work.run(*APPROVE, "--yes").stdout
    assert "1 | echo \\" in shown and "1 | echo \\\n" not in shown
    assert "--- /code/main.sh\nA LINK TO a.sh\n" in shown
    assert "--- /in/tools/program\nNOT SHOWN" in shown
    assert "1 file cut or not shown" in shown.splitlines()[-1]


def test_show_describes_bundles_and_requests(work):
    build(work, DATA)
    work.write("a.csv", "x")
    request(work, "--input data=a.csv")
    for name, part in [("job.bundle", "*.csv, count 1..3"), ("job.request", "/in/data/a.csv")]:
        assert part in work.run("policyc", "show", name).stdout
        shown = json.loads(work.run("policyc", "show", name, "--json").stdout)
        assert shown["digest"] == sha256(payload(work, name))
        assert shown.items() >= json.loads(payload(work, name)).items()
    assert "job.policy" in work.run("policyc", "show", "job.policy", status=2).stderr


@pytest.mark.parametrize(
    "words, cause",
    [
        ("missing.policy -- python3", "missing.policy"),
        ("wrong.policy -- python3", "error[path-assertion-false]"),
        ("job.policy --code missing.py -- python3", "missing.py"),
        ("job.policy -- perl", "`run` rules allow"),
        ("job.policy", "after `--`"),
    ],
)
def test_run_exits_125_when_no_job_starts(work, words, cause):
    work.write("job.policy", POLICY % "")
    work.write("wrong.policy", POLICY % 'assert never read "/usr"')
    assert cause in work.run("policyc", "run", *words.split(), status=125).stderr


def test_run_hands_signed_files_to_the_policyrun_beside_it(work):
    work.write("job.policy", POLICY % "")
    (work.path / "bin").mkdir()
    shutil.copy(BUILD / "bin/policyc", work.path / "bin")
    run = "bin/policyc run job.policy --out out --quiet -- python3".split()
    assert "beside policyc" in work.run(*run, status=125).stderr
    recorder = 'cat $2 >bundle; cat $3 >request; cat $5 >key.pub; shift 5; echo "$@"; exit 7'
    work.write("bin/policyrun", f"#!/bin/sh\n{recorder}\n").chmod(0o755)
    assert work.run(*run, status=7).stdout == "--out out --quiet\n"
    assert openssl_verifies(work, "bundle", "key.pub")
    assert openssl_verifies(work, "request", "key.pub")


def test_the_reference_example_works(work):
    text = (PROJECT / "docs/policyc.md").read_text()
    work.write("count.policy", re.search(r"```policy\n(.*?)```", text, re.DOTALL)[1])
    work.write("count.py", "print(1)\n")
    work.write("sales.csv", "a,b\n")
    commands = re.search(r"```sh\n(.*?)```", text, re.DOTALL)[1].replace("\\\n", "").splitlines()
    assert commands
    for command in commands:
        work.run(*shlex.split(command))
    assert len(envelope(work, "job.request")["signatures"]) == 1


def test_the_reference_names_every_option(work):
    text = (PROJECT / "docs/policyc.md").read_text()
    pages = help_pages(work, "policyc")
    assert {"--out", "--input"} <= options_in(pages["run",])
    assert [words for words in pages if words and f"\n## {words[0]}\n" not in text] == []
    assert options_in("".join(pages.values())) - options_in(text) == set()

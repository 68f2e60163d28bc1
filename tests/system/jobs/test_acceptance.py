"""Verdicts, exit statuses, export and receipts."""

import hashlib
import json
import os

import pytest

from support.jobs import payload_of

REPORT = """
output report { path = "report.json"; type = json; schema = "schema.json" }
expect { output.report.rows >= 1 }
"""
ANY_JSON = 'output report { path = "**/*.json"; type = json; count = 1..5 }'


@pytest.fixture(autouse=True)
def schema(work):
    work.write("schema.json", '{"properties": {"rows": {"type": "integer"}}, "required": ["rows"]}')


def report(text):
    return f"echo '{text}' > /out/report.json"


@pytest.mark.parametrize(
    "script, status, verdicts, said",
    [
        (report('{"rows": 1}'), 0, "pass pass pass pass", "accepted"),
        (report('{"rows": 0}'), 123, "pass pass pass fail", "output.report.rows >= 1"),
        (report('{"rows": "1"}'), 123, "pass pass fail skipped", "/rows"),
        (report("{"), 123, "pass pass fail skipped", "report.json"),
        ("true", 123, "pass pass fail skipped", "report"),
        (report('{"rows": 1}') + "; touch /out/extra", 123, "pass pass fail skipped", "extra"),
        ("ln -s /etc/passwd /out/report.json", 123, "pass pass fail skipped", "link"),
        (report('{"rows": 1}') + "; exit 3", 3, "fail pass skipped skipped", "exited with 3"),
    ],
)
def test_only_an_accepted_job_exports(host, script, status, verdicts, said):
    outcome = host.shell(script, REPORT, status=status)
    assert outcome.verdicts == verdicts
    assert said in outcome.stderr
    assert outcome.exported == (["report.json"] if status == 0 else [])


@pytest.mark.parametrize("own, status", [(1, 1), (123, 123), (124, 123), (125, 123), (137, 137)])
def test_a_jobs_own_status_passes_through(host, own, status):
    outcome = host.shell(f"exit {own}", status=status)
    assert (outcome.reason, outcome.receipt["termination"]["exit_code"]) == ("exited", own)


def test_a_signal_differs_from_an_exit_code(host):
    outcome = host.shell("kill -9 $$", status=137)
    assert (outcome.reason, outcome.receipt["termination"]["signal"]) == ("signalled", 9)


def test_expect_may_name_other_exit_codes(host):
    body = "expect { exit in [1, 2] }"
    host.shell("exit 1", body)
    assert host.shell("exit 0", body, status=123).verdicts == "pass pass pass fail"
    assert host.shell("exit 3", body, status=3).verdicts == "pass pass pass fail"


def test_a_file_in_out_needs_a_declaration(host):
    assert host.shell("touch /out/a", status=123).verdicts == "pass pass fail skipped"
    discarded = host.shell("touch /out/a", "undeclared_outputs = discard")
    assert discarded.exported == [] and "discarded  a" in discarded.stderr


def test_always_outputs_leave_a_failed_job(host):
    body = REPORT + 'output notes { path = "notes.json"; type = json; when = always }'
    script = report('{"rows": 1}') + "; echo %s > /out/notes.json; exit 1"
    assert host.shell(script % "[]", body, status=1).exported == ["notes.json"]
    assert host.shell(script % "[", body, status=1).exported == []


def test_the_receipt_names_the_request_and_each_exported_file(host):
    outcome = host.shell("mkdir /out/a; echo 1 > /out/a/b.json; chmod 6777 /out/a/b.json", ANY_JSON)
    statement = payload_of(host.work.path / "receipt-1.json")
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"] == [
        {"name": "request", "digest": {"sha256": outcome.receipt["request_digest"].removeprefix("sha256:")}},
        {"name": "a/b.json", "digest": {"sha256": hashlib.sha256(b"1\n").hexdigest()}},
    ]
    assert (outcome.out / "a/b.json").stat().st_mode & 0o7133 == 0


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda out: (out / "a.json").write_text("2\n"), "a.json differs"),
        (lambda out: (out / "a.json").write_text("1\n2"), "a.json differs"),
        (lambda out: (out / "a.json").unlink(), "a.json is missing"),
        (lambda out: (out / "b.json").touch(), "b.json is not among"),
    ],
)
def test_verify_finds_changed_outputs(host, change, cause):
    out = host.shell("echo 1 > /out/a.json", ANY_JSON).out
    command = ["policyrun", "verify", "receipt-1.json", "--outputs", out]
    host.work.run(*command)
    change(out)
    assert cause in host.work.run(*command, status=1).stderr


def test_verify_wants_the_hosts_key_and_acceptance(host):
    host.shell("exit 1", status=1)
    command = ["policyrun", "verify", "receipt-1.json"]
    for options in ([], ["--require-accepted"], ["--key", "home/host.pub"]):
        assert "not accepted" in host.work.run(*command, *options, status=1).stderr
    command.append("--no-require-accepted")
    assert "not accepted" in host.work.run(*command).stdout
    assert "not both" in host.work.run(*command, "--require-accepted", status=2).stderr
    assert "no valid signature" in host.work.run(*command, "--key", "approver.pub", status=1).stderr


def test_show_finds_the_attempt_that_ran(host):
    ran = host.shell("true")
    host.refusal()
    job = ran.receipt["job_id"][:8]
    shown = host.work.run("policyrun", "show", job, "--json", "--save", "saved.json")
    assert json.loads(shown.stdout) == ran.receipt
    assert (host.work.path / "saved.json").read_text() == (host.work.path / "receipt-1.json").read_text()
    assert "no receipt" in host.work.run("policyrun", "show", "0" * 32, status=2).stderr


def test_out_is_checked_before_the_approval_is_used(host):
    host.prepare_shell("echo 1 > /out/a.json", ANY_JSON)
    host.work.write("full/mine", "kept")
    run = ["policyrun", "run", "job.bundle", "job.request"]
    assert "is not empty" in host.work.run(*run, "--out", "full", status=125).stderr
    assert "--receipt" in host.work.run(*run, "--receipt", "no/where", status=125).stderr
    result = host.work.run(*run)
    (place,) = (host.work.home / "outputs").iterdir()
    assert str(place) in result.stderr and os.listdir(place) == ["a.json"]


def test_out_may_be_the_current_folder(host):
    host.prepare_shell("echo 1 > /out/a.json", ANY_JSON)
    here = host.work.path / "here"
    here.mkdir()
    before = here.stat().st_ino
    host.work.run("policyrun", "run", "../job.bundle", "../job.request", "--out", ".", cwd=here)
    assert os.listdir(here) == ["a.json"] and here.stat().st_ino == before


def test_streams_can_go_to_files_and_the_summary_can_be_quiet(host):
    host.prepare_shell("echo out; echo err > /dev/stderr")
    outcome = host.run("--stdout", "stdout", "--stderr", "stderr", "--quiet")
    assert (outcome.stdout, outcome.stderr) == ("", "")
    assert [(host.work.path / name).read_text() for name in ("stdout", "stderr")] == ["out\n", "err\n"]


def test_outputs_that_cannot_be_delivered_are_kept_and_the_receipt_says_so(host):
    host.prepare_shell("echo 1 > /out/a.json", ANY_JSON)
    with host.held_before_the_start() as process:
        host.work.write("out-1/a.json", "somebody else's")
    process.communicate()
    receipt = payload_of(host.work.path / "receipt-1.json")["predicate"]
    assert (process.returncode, receipt["accepted"]) == (125, False)
    assert os.listdir(receipt["exported_to"]) == ["a.json"]
    assert json.loads(host.work.run("policyrun", "show", receipt["job_id"], "--json").stdout) == receipt


@pytest.mark.unsanitized("too much work without optimisation")
def test_ten_thousand_outputs(host):
    script = f"for n in range(10_000): open(f'/out/{'x' * 100}{{n}}.json', 'w').write('1')"
    outcome = host.python(script, 'output many { path = "*.json"; type = json; count = 10_000; size = 1KiB }')
    assert len(outcome.exported) == 10_000

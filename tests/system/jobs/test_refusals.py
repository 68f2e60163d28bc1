"""A refusal changes no file."""

import pytest

from support.jobs import payload_of, policy

pytestmark = pytest.mark.identities("root", "user")

BODY = 'input data { count = 0..1 }\noutput r { path = "a.txt"; type = text }'
COMMAND = ["sh", "-c", "echo result; echo warning >&2; echo a > /out/a.txt"]
FILES = ["--stdout", "kept/log", "--stderr", "kept/errors", "--receipt", "kept/receipt.json"]


def state_of(folder):
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*")}


def test_a_second_run_into_the_same_places(work):
    work.write("job.policy", policy(BODY))
    work.write("kept/log", "an earlier and longer log\n")
    command = ["policyc", "run", "job.policy", "--out", "kept/out", *FILES, "--", *COMMAND]
    work.run(*command)
    assert (work.path / "kept/log").read_text() == "result\n"
    before = state_of(work.path / "kept")
    said = work.run(*command, status=125).stderr
    assert "is not empty" in said and state_of(work.path / "kept") == before
    attempt = said.partition("`policyrun show ")[2].partition("`")[0]
    assert "is not empty" in work.run("policyrun", "show", attempt).stdout


@pytest.mark.parametrize("cause", ["role `approver`", "differs from the file", "cannot mount", "already used"])
def test_at_each_step_before_the_start(host, cause):
    work = host.work
    work.write("input", "approved")
    host.build(policy(BODY + ('\nfilesystem { read "/opt/nowhere" }' if cause == "cannot mount" else "")))
    host.request(*COMMAND, options=["--input", "data=input"], approvers=() if "role" in cause else ["approver"])
    if cause == "already used":
        host.run()
    work.write("input", "replaced")
    for name in ("log", "errors", "receipt.json"):
        work.write(f"kept/{name}", "earlier")
    before = state_of(work.path / "kept")
    run = ["policyrun", "run", "job.bundle", "job.request"]
    assert cause in work.run(*run, *FILES, "--out", "kept/new/out/", status=125).stderr
    assert state_of(work.path / "kept") == before

    # A receipt goes only where it takes the place of nothing.
    work.run(*run, "--stdout", "kept/new-log", "--stderr", "kept/new-errors", "--receipt", "new.json", status=125)
    assert state_of(work.path / "kept") == before
    assert cause in payload_of(work.path / "new.json")["predicate"]["termination"]["detail"]


def test_a_receipt_inside_out_does_not_block_the_next_attempt(host):
    work = host.work
    work.write("input", "approved")
    host.build(policy(BODY))
    host.request(*COMMAND, options=["--input", "data=input"])
    work.write("input", "replaced")
    run = ["policyrun", "run", "job.bundle", "job.request", "--out", "out", "--receipt", work.path / "out/r.json"]
    assert "`policyrun show " in work.run(*run, status=125).stderr
    assert not (work.path / "out").exists()
    work.write("input", "approved")
    work.run(*run)
    assert payload_of(work.path / "out/r.json")["predicate"]["accepted"]


def test_keygen_leaves_no_half_of_a_pair(work):
    (work.path / "release.pub").mkdir()
    work.run("policyc", "keygen", "release", status=2)
    assert not (work.path / "release.key").exists()

"""What an earlier release stored still opens."""

import json
import shutil

from support.harness import PROJECT
from support.jobs import payload_of


def test_format_1(work):
    shutil.copytree(PROJECT / "golden/formats/1", work.path, symlinks=True, dirs_exist_ok=True)
    work.home.chmod(0o700)
    assert "csv_report" in work.run("policyc", "show", "job.bundle").stdout
    job = json.loads(work.run("policyc", "show", "job.request", "--json").stdout)["job_id"]
    work.run("policyrun", "verify", "receipt.json", "--require-accepted", "--outputs", f"home/outputs/{job}")
    assert "publisher,approver" in work.run("policyrun", "trust", "list").stdout

    # It gets past the settings, the trust store and both signatures, and the log takes the refusal.
    refused = work.run("policyrun", "run", "job.bundle", "job.request", "--receipt", "again.json", status=125)
    assert "already used" in refused.stderr
    assert json.loads(work.run("policyrun", "show", "again.json", "--json").stdout)["log_head"]["sequence"] == 3
    assert json.loads(work.run("policyrun", "show", job, "--json").stdout)["accepted"]


def test_format_1_with_the_network(work):
    shutil.copytree(PROJECT / "golden/formats/1-network", work.path, dirs_exist_ok=True)
    assert "api.example.test" in work.run("policyc", "show", "job.bundle").stdout
    work.run("policyc", "show", "job.request")
    work.run("policyrun", "verify", "receipt.json", "--key", "home/host.pub", "--no-require-accepted")
    assert json.loads(work.run("policyrun", "show", "receipt.json", "--json").stdout) == payload_of(work.path / "receipt.json")["predicate"]
    shown = work.run("policyrun", "show", "receipt.json").stdout
    for text in ("token, from command", "/in/list/list.txt", "items?page=1 → 200", "token in stdout", "order", "NXDOMAIN"):
        assert text in shown

    # The settings are read before the signatures, which this new home does not trust.
    (work.home / "host.pub").unlink()
    work.home.chmod(0o700)
    assert "role `publisher`" in work.run("policyrun", "run", "job.bundle", "job.request", status=125).stderr


def test_format_1_with_snapshots_and_acceptances(work):
    sample = PROJECT / "golden/formats/1-review"
    shown = work.run("policyc", "show", sample / "job.bundle").stdout
    assert all(text in shown for text in ('["/code/*.sh", any, rest]', "main.sh", "3000-01-01"))
    assert "a sample" in work.run("policyc", "show", sample / "job.request").stdout

    work.run("git", "clone", "-q", sample / "history.git-bundle", "clone")
    work.run("policyc", "test", "clone")
    work.run("policyc", "check", "clone", "--base", "HEAD~", status=1)
    work.run("policyc", "check", "clone", "--base", "HEAD~", "--accepted-by", "clone/sample.pub")


def test_format_1_with_a_session(work):
    sample = PROJECT / "golden/formats/1-session"
    assert "8000" in work.run("policyc", "show", sample / "job.bundle").stdout
    assert "session" in work.run("policyc", "show", sample / "job.request").stdout
    work.run("policyrun", "verify", sample / "receipt.json", "--key", sample / "host.pub")
    session = json.loads(work.run("policyrun", "show", sample / "receipt.json", "--json").stdout)["session"]
    assert session["steps"][0]["words"] == payload_of(sample / "step.json")["action"]["command"]
    assert session["exports"] == [payload_of(sample / "export.json")]


def test_format_1_with_layers_and_advisories(work):
    sample = PROJECT / "golden/formats/1-layers"
    work.run("cp", "-R", f"{sample}/.", ".")
    work.run("chmod", "-R", "go=u,go-w", "home")
    work.run("chmod", "go=", "home", "home/host.key")
    work.run("policyrun", "trust", "add", "publisher.pub", "--role", "publisher")
    work.run("policyc", "keygen", "approver")
    work.run("policyrun", "trust", "add", "approver.pub", "--role", "approver")
    assert "deny left-*" in work.run("policyc", "show", "maker.bundle").stdout
    assert "npm: 2 advisories" in work.run("policyrun", "advisories", "list").stdout
    assert "pkg:npm/bolt@1.0.0" in work.run("policyrun", "show", "receipt.json", "--sbom").stdout
    (layer,) = json.loads(work.run("policyrun", "layer", "list", "--json").stdout)
    assert layer["digest"] in work.run("policyc", "show", "job.request").stdout

    work.run("policyc", "request", "job.bundle", "--layer", f"tools={layer['job_id']}", "-o", "new", "--", "sh", "-c", "/tools/bin/hello")
    work.run("policyc", "approve", "new", "--bundle", "job.bundle", "--key", "approver.key", "--yes")
    assert work.run("policyrun", "run", "job.bundle", "new").stdout == "hello\n"


def test_format_1_with_a_microvm(work):
    sample = PROJECT / "golden/formats/1-microvm"
    guest = payload_of(sample / "job.request")["guest"]
    assert "microvm" in work.run("policyc", "show", sample / "job.bundle").stdout
    assert guest in work.run("policyc", "show", sample / "job.request").stdout
    work.run("policyrun", "verify", sample / "receipt.json", "--key", sample / "host.pub")
    assert guest in work.run("policyrun", "show", sample / "receipt.json").stdout

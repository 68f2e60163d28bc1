"""What an earlier release stored still opens."""

import json
import shutil

from harness import PROJECT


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

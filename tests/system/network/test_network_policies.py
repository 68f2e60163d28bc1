"""What policyc says about `network`, `secret` and `fetch` blocks. No request is sent."""

import os
import shutil

import pytest

from support.harness import PROJECT, shared
from support.jobs import policy

SEARCH = "http://api.example.com:8080"


@pytest.fixture
def granting(work):
    """job.policy sets every network setting."""
    shutil.copy(PROJECT / "golden/broker/every-setting.policy", work.path / "job.policy")
    shutil.copy(PROJECT / "golden/broker/search.schema.json", work.path)
    return work


def test_the_item_client_compiles_as_written(work):
    assert work.run("policyc", "check", shared("examples/item-client")).stderr == ""


@pytest.mark.parametrize("profile", ["python.script", "shell.script"])
def test_a_network_block_needs_no_more_than_a_standard_profile(work, profile):
    work.write("job.policy", policy('network api { purpose = "p"; host = "example.com"; allow GET "/" }', profile))
    assert work.run("policyc", "check", "job.policy").stderr == ""


def test_query_request(granting):
    """Each line of the golden file that starts with `$` is a question."""
    golden = PROJECT / "golden/broker/queries.txt"
    transcript = ""
    for line in golden.read_text().splitlines():
        if line.startswith("$ "):
            result = granting.run("policyc", "query", "job.policy", *line.split()[1:], status=None)
            transcript += f"{line}\n{result.stdout}{result.stderr}exit {result.returncode}\n\n"
    if os.environ.get("POLICYC_UPDATE_GOLDEN") == "1":
        golden.write_text(transcript)
    assert transcript == golden.read_text() != ""


def test_show_and_approve_list_what_may_leave(granting):
    run = granting.run
    run("policyc", "keygen", "signer")
    run(*"policyc build job.policy --key signer.key -o job.bundle".split())
    run(*"policyc request job.bundle --any-host -o job.request -- sh".split())
    (granting.path / "job.policy").unlink()
    for command in ["show job.bundle", "approve job.request --bundle job.bundle --key signer.key --yes"]:
        shown = run("policyc", *command.split()).stdout
        for part in [
            "network      defaults: https://*.example.org:443",
            f"search: {SEARCH}",
            "purpose: Search the items",
            "allow GET,HEAD /@team%2Fbolt /v1/items/**",
            "allow POST /v1/search with a schema",
            "deny GET /v1/items/private/**",
            'query "page" "sort"',
            "addresses 10.4.0.0/16 fd00::/8, redirects same_host, credential token",
            "requests 20, upload 4KiB, download 2MiB, response 1MiB, expires 30s",
            "fetches      prices: https://data.example.com/2026/prices.csv",
            "/in/prices/prices.csv, up to 5MiB, sha256:0123",
            "/in/rates/rates.json, up to 100MiB, ANY CONTENT",
            "secrets      password: sent to data.example.com",
            "token: sent to api.example.com",
            'header "Authorization: Bearer {}", lifetime 5min',
            'because "it is internal"',
        ]:
            assert part in shown, command

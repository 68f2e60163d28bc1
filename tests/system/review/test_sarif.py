"""What GitHub's code scanning requires of `policyc check --format sarif`."""

import json

from support.harness import PROJECT
from support.jobs import policy


def scan(work, *paths):
    (run,) = json.loads(work.run("policyc", "check", *paths, "--format", "sarif", status=1).stdout)["runs"]
    return run


def test_rules_and_results_have_what_github_requires(work):
    run = scan(work, PROJECT / "golden/diagnostics")
    rules = run["tool"]["driver"]["rules"]
    assert len(rules) > 40 and len(run["results"]) > 40
    for rule in rules:
        short, full, help_text = (rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
        assert short.endswith(".") and full.startswith(short) and help_text.startswith(full) and len(full) <= 1000, rule
    for result in run["results"]:
        assert result["message"]["text"] and result["partialFingerprints"]["primaryLocationLineHash"]
        assert set(result["locations"][0]["physicalLocation"]["region"]) == {"startLine", "startColumn", "endLine", "endColumn"}


def test_a_fingerprint_follows_its_line(work):
    def fingerprints(text):
        work.write("job.policy", text)
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in scan(work, "job.policy")["results"]]

    text = policy("limits { memory = 1M }\nprocess { stdin = 1M }")
    first = fingerprints(text)
    assert len(set(first)) == len(first) > 0
    assert fingerprints("\n\n" + text.replace("limits", "\t limits")) == first
    assert fingerprints(text.replace("memory = 1M", "memory = 2M")) != first

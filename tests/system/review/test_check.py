"""check's reports for review tools, check --base, query and explain."""

import json
import re
import shutil

import jsonschema
import pytest
import yaml

from support.harness import PROJECT, git, shared
from support.jobs import policy

TEAM = "import std.python\nprofile analysis { use python.script; limits { memory = %s } }\n"
NIGHTLY = 'import "../lib/team.policy" as team\npolicy nightly { purpose = "Figures"; use team.analysis }\n'


@pytest.fixture
def repository(work):
    work.write("lib/team.policy", TEAM % "256MiB")
    work.write("policies/nightly.policy", NIGHTLY)
    git(work, "init", "-q")
    git(work, "add", ".")
    git(work, "commit", "-qm", "First")
    return work


def findings(work, *words, status, **options):
    report = json.loads(work.run("policyc", "check", "--format", "json", *words, status=status, **options).stdout)
    return [(found["code"], found["message"]) for found in report["diagnostics"]]


def test_base_sees_a_widening_in_an_import(repository):
    assert findings(repository, "policies", "--base", "HEAD", status=0) == []
    repository.write("lib/team.policy", "# Tighter.\n" + TEAM % "128MiB")
    assert findings(repository, "policies", "--base", "HEAD", status=0) == []
    repository.write("lib/team.policy", TEAM % "1GiB")
    for folder, path in [(".", "policies"), ("policies", "nightly.policy"), ("lib", repository.path / "policies")]:
        ((code, message),) = findings(repository, path, "--base", "HEAD", status=1, cwd=repository.path / folder)
        assert code == "widening" and "1GiB" in message


def test_base_follows_links_as_they_were(repository):
    repository.write("wide/team.policy", TEAM % "1GiB")
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "Second")
    shutil.rmtree(repository.path / "lib")
    (repository.path / "lib").symlink_to("wide")
    assert [code for code, _ in findings(repository, "policies", "--base", "HEAD", status=1)] == ["widening"]


def test_base_fails_where_there_is_nothing_to_compare_with(repository):
    repository.write("policies/new.policy", policy())
    assert findings(repository, ".", "--base", "HEAD", status=1) == [("no-base-to-compare", "this policy is new since `HEAD`")]
    repository.write("policies/new.policy", policy("limits { memory = 1M }"))
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "Broken")
    repository.write("policies/new.policy", policy())
    assert "does not compile at `HEAD`" in findings(repository, ".", "--base", "HEAD", status=1)[0][1]
    for reference in ("nowhere", "--output=x"):
        assert "has no commit" in repository.run("policyc", "check", ".", f"--base={reference}", status=2).stderr
    shutil.rmtree(repository.path / ".git")
    assert "in a repository" in repository.run("policyc", "check", ".", "--base", "HEAD", status=2).stderr


def test_a_change_cannot_bring_its_own_base(repository):
    base = git(repository, "rev-parse", "HEAD").stdout.strip()
    repository.write("policies/nightly.policy", policy("limits { memory = 9GiB }"))
    git(repository, "--git-dir=policies", "init", "-q")
    repository.write("policies/config", "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n")
    git(repository, "-C", "policies", "add", "nightly.policy")
    git(repository, "-C", "policies", "commit", "-qm", "Forged")
    repository.write(f"policies/refs/replace/{base}", git(repository, "-C", "policies", "rev-parse", "HEAD").stdout)
    assert "widening" in dict(findings(repository, "policies", "--base", base, status=1))


def test_a_review_skips_no_folder(repository):
    repository.write("policies/.hidden/new.policy", policy())
    assert "no-base-to-compare" in dict(findings(repository, "policies", "--base", "HEAD", status=1))
    (repository.path / "policies/.hidden").rename(repository.path / "elsewhere")
    assert findings(repository, "policies", "--base", "HEAD", status=0) == []
    (repository.path / "policies/team").symlink_to("../elsewhere")
    assert "no-base-to-compare" in dict(findings(repository, "policies", "--base", "HEAD", status=1))


def test_a_program_cannot_take_the_name_of_one_that_the_ceiling_runs(work):
    work.write("ceiling.policy", policy())
    work.write("job.policy", policy('filesystem { execute host "/usr/bin/perl" as "/usr/bin/sh" }'))
    assert "beyond-ceiling" in dict(findings(work, "job.policy", "--within", "ceiling.policy", status=1))


def test_removing_a_variable_can_widen(work):
    work.write("old.policy", policy('process { env PYTHONSAFEPATH = "1" }'))
    work.write("new.policy", policy())
    assert "start without PYTHONSAFEPATH" in work.run("policyc", "diff", "old.policy", "new.policy", status=1).stdout


def test_sarif_is_valid(work):
    validator = jsonschema.Draft7Validator(json.loads(shared("data/sarif/sarif-schema-2.1.0.json").read_text()))
    work.write("a b/é.policy", policy('assert never read "/usr/[x](1){0}"'))
    golden = PROJECT / "golden/diagnostics"
    report = json.loads(work.run("policyc", "check", "a b", golden, "missing", "--format", "sarif", status=2).stdout)
    validator.validate(report)
    (run,) = report["runs"]
    assert not run["invocations"][0]["executionSuccessful"]
    assert all(run["tool"]["driver"]["rules"][it["ruleIndex"]]["id"] == it["ruleId"] for it in run["results"])
    first = run["results"][0]
    assert first["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b/%C3%A9.policy"
    assert r"/usr/\[x\](1){{0}}" in first["message"]["text"]

    work.write("good.policy", policy())
    validator.validate(json.loads(work.run("policyc", "check", "good.policy", "--format", "sarif").stdout))


def test_github_annotations_are_one_line_each(work):
    work.write("a,b:c.policy", policy('limits { memory = 1M }\nassert never read "/usr/100%\\n::error::x"'))
    lines = work.run("policyc", "check", ".", "--format", "github", status=1).stdout.splitlines()
    assert lines[0].startswith("::error file=a%2Cb%3Ac.policy,line=7,endLine=7,col=19,endColumn=21,title=unit-ambiguous::")
    assert "%0Ahelp: " in lines[0] and len(lines) == 2


def test_an_annotation_for_a_std_line_goes_to_the_policy(work):
    work.write("ceiling.policy", 'policy ceiling { purpose = "Nothing"; process { workdir = "/" } }')
    work.write("job.policy", policy())
    printed = work.run("policyc", "check", "job.policy", "--within", "ceiling.policy", "--format", "github", status=1).stdout
    assert set(re.findall(r"^::error file=([^,]*),", printed, re.MULTILINE)) == {"job.policy"}
    assert "(std.base:" in printed


def test_the_documented_hook_runs(repository):
    (hook,) = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())
    assert re.search(hook["files"], "policies/nightly.policy")
    repository.run(*hook["entry"].split(), "policies/nightly.policy")


QUERIED = """
filesystem { hide "/usr/share"; link "/data" to "usr/lib" }
syscalls { kill chroot; deny kill if pid == -1 with ESRCH because "no broadcasts" }
"""


@pytest.mark.parametrize(
    "question, status, said",
    [
        ("syscall socket AF_UNIX SOCK_STREAM|SOCK_CLOEXEC", 0, "std.base:"),
        ("syscall socket domain=AF_INET6", 1, "the default decides"),
        ("syscall socket 0x100000001", 0, "domain=AF_UNIX"),
        ("syscall chroot", 1, "kills the job\n  job.policy:9: syscalls { kill chroot"),
        ("syscall kill -1 9", 1, "denied with ESRCH"),
        ("syscall kill 1 9", 0, "allowed"),
        ("syscall 999", 1, "ENOSYS"),
        ("syscall open --arch x86_64", 0, "allowed"),
        ("syscall open --arch aarch64", 2, "not a syscall on aarch64"),
        ("syscall sockte", 2, "did you mean `socket`"),
        ("syscall socket AF_UNXI", 2, "did you mean `AF_UNIX`"),
        ("syscall socket 1 domain=2", 2, "second value"),
        ("read /etc/shadow", 1, "nothing is mounted"),
        ("read /usr/../etc/shadow", 1, "nothing is mounted"),
        ("read /usr/share/x", 1, 'hide "/usr/share"'),
        ("execute /data/x", 0, 'execute "/usr"'),
        ("write /usr/x", 1, 'execute "/usr"'),
        ("write /tmp/x", 0, 'scratch "/tmp"'),
        ("execute /tmp/x", 1, "denied"),
        ("read /code/x", 0, "the runtime provides /code"),
        ("read x", 2, "absolute"),
    ],
)
def test_query(work, question, status, said):
    work.write("job.policy", policy(QUERIED))
    result = work.run("policyc", "query", "job.policy", *question.split(), status=status)
    assert said in result.stdout + result.stderr


def test_a_broken_policy_is_not_a_denial(work):
    work.write("job.policy", policy("limits { memory = 1M }"))
    work.run("policyc", "query", "job.policy", "read", "/usr", status=2)


def test_explain(work):
    assert work.run("policyc", "explain", "rule-never-decides").stdout.startswith("warning[rule-never-decides]\n  The rule decides")
    assert "did you mean `unit-ambiguous`" in work.run("policyc", "explain", "unit-ambigous", status=2).stderr
    assert "error[mount-conflict]" in work.run("policyc", "explain").stdout

"""How policyc compiles `verify` blocks, output settings and writable inputs."""

import json

import pytest


def policy(*lines):
    return "\n".join(["import std.shell", "policy p {", 'purpose = "Test"', "use shell.script", *lines, "}\n"])


def verify(name="v", code='"check.sh"', policy="v.policy"):
    return f'verify {name} {{ policy = "{policy}"; code = {code}; command = ["sh", "/code/check.sh"] }}'


@pytest.fixture
def job(work):
    work.write("job.policy", policy(verify()))
    work.write("v.policy", policy())
    work.write("check.sh", "exit 0\n")
    return work


def errors(work, *options):
    return work.run("policyc", "check", "job.policy", *options, status=1).stderr


def test_a_verifier_is_frozen_alike_from_any_folder(work):
    work.write("a/job.policy", policy("use team.checked").replace("\n", '\nimport "lib/team.policy"\n', 1))
    work.write("a/lib/team.policy", "profile checked { %s }" % verify(code='["check.sh", "x/data"]'))
    work.write("a/lib/v.policy", policy('filesystem { scratch "/work" }'))
    work.write("a/lib/check.sh", "exit 0\r\n")
    work.write("a/lib/x/data", b"\xff\0")
    emit = ["policyc", "emit", "--target", "bundle"]
    text = work.run(*emit, work.path / "a/job.policy").stdout
    assert text == work.run(*emit, "../job.policy", cwd=work.path / "a/lib").stdout
    (verifier,) = json.loads(text)["verifiers"]
    assert verifier["code"] == [{"name": "check.sh", "base64": "ZXhpdCAwDQo="}, {"name": "data", "base64": "/wA="}]
    assert "lib/v.policy:5" in [mount.get("rule") for mount in verifier["bundle"]["mounts"]]


@pytest.mark.parametrize(
    "line, code",
    [
        ("limits { memory = 1M }", "unit-ambiguous"),
        ("syscalls { allow ptrace }", "syscall-needs-reason"),
        ('assert never read "/in/outputs/**"', "path-assertion-false"),
    ],
)
def test_a_verifiers_errors_are_reported_once_in_its_own_file(job, line, code):
    job.write("job.policy", policy(verify("a"), verify("b")))
    job.write("v.policy", policy(line))
    text = errors(job)
    assert text.startswith("v.policy:5:") and text.count(f"error[{code}]") == 1


def test_verifiers_have_limits(job):
    job.write("job.policy", policy(*[verify(f"v{n}") for n in range(9)]))
    assert "at most 8 verifiers" in errors(job)
    job.write("job.policy", policy(verify("a"), verify("b")))
    job.write("check.sh", "#" * (4 << 20))
    job.run("policyc", "check", "job.policy")
    job.write("check.sh", "#" * ((4 << 20) + 1))
    assert "limit of 8MiB" in errors(job)


def test_a_verifier_keeps_the_ceilings_assertions(job):
    job.write("ceiling.policy", policy("assert limits.memory <= 1GiB"))
    job.run("policyc", "check", "job.policy", "--within", "ceiling.policy")
    job.write("v.policy", policy("limits { memory = 2GiB }"))
    assert "in the verifier v" in errors(job, "--within", "ceiling.policy")


def test_base_sees_a_verifiers_changed_code(job):
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        job.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *words)
    job.run("policyc", "check", "job.policy", "--base", "HEAD")
    job.write("check.sh", "exit 1\n")
    assert "code of verifier v" in errors(job, "--base", "HEAD")


def test_a_writable_input_is_writable_to_queries_and_assertions(work):
    work.write("job.policy", policy("input a { writable = true }", "input b {}", 'assert never write "/in/b/**"'))
    assert "allowed" in work.run("policyc", "query", "job.policy", "write", "/in/a/x").stdout
    work.write("job.policy", policy("input a { writable = true }", 'assert never write "/in/**"'))
    assert "path-assertion-false" in errors(work)


def test_show_tells_of_verifiers_and_permits(job):
    output = 'output o { path = "o"; type = zip; depth = 2; permit = executables because "it builds" }'
    job.write("job.policy", policy(verify(), output, "input a { writable = true }"))
    job.run("policyc", "keygen", "publisher")
    job.run("policyc", "build", "job.policy", "--key", "publisher.key", "-o", "job.bundle")
    text = job.run("policyc", "show", "job.bundle").stdout
    for part in ("sh /code/check.sh", "/code/check.sh  7 bytes", "depth 2, PERMITS executables", "writable copy"):
        assert part in text

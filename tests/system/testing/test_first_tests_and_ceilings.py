"""What `learn` and the language server know of tests and ceilings."""

import json
import subprocess

from support.jobs import policy
from support.lsp import DOCUMENT, converse, frame, opening, request

NEEDS_IPC = "import ctypes, sys\nsys.exit(ctypes.CDLL(None).shmget(0, 4096, 0o1600) < 0)\n"
LEARN = ["policyc", "learn", "job.policy", "--write", "--code", "main.py"]


def test_learn_writes_one_first_test_that_repeats_the_sample(work):
    work.write("job.policy", policy("", "python.script"))
    work.write("main.py", NEEDS_IPC)
    assert "with a first test" in work.run(*LEARN, "--", "python3", "/code/main.py").stderr
    assert "a job" in work.run("policyc", "test", "job.policy").stdout
    work.write("main.py", NEEDS_IPC.replace("shmget(0, 4096, 0o1600)", "semget(0, 1, 0o1600)"))
    work.run("policyc", "test", "job.policy", status=1)
    work.run(*LEARN, "--", "python3", "/code/main.py")
    assert work.run("policyc", "test", "job.policy").stdout.endswith("1 passed, 0 failed\n")


def test_learn_proposes_nothing_beyond_a_ceiling(work):
    text = policy("", "python.script")
    work.write("job.policy", text)
    work.write("ceiling.policy", text)
    work.write("main.py", NEEDS_IPC)
    result = work.run(*LEARN, "--within", "ceiling.policy", "--", "python3", "/code/main.py", status=1)
    assert "shmget" in result.stdout + result.stderr and "ceiling" in result.stdout + result.stderr
    work.run("policyc", "check", "job.policy", "--within", "ceiling.policy")
    work.write("ceiling.policy", policy("syscalls { allow shmget }", "python.script"))
    work.run(*LEARN, "--within", "ceiling.policy", "--", "python3", "/code/main.py")
    work.run("policyc", "check", "job.policy", "--within", "ceiling.policy")


def codes(work, text, *arguments):
    """The server checks a document only while no message waits, so its input stays open."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["policyc", "lsp", *arguments], **pipes, **work.process_options()) as server:
        server.stdin.write(frame(request("initialize")) + frame(opening(text)))
        server.stdin.flush()
        for _ in ("initialize", "publishDiagnostics"):
            message = json.loads(server.stdout.read(int(server.stdout.readline().split()[1]) + 2))
    return [diagnostic["code"] for diagnostic in message["params"]["diagnostics"]]


def test_the_language_server_holds_a_policy_against_its_ceilings(work):
    work.write("ceiling.policy", policy("limits { memory = 1GiB }"))
    assert codes(work, policy(), "--within", "ceiling.policy") == []
    assert codes(work, policy("limits { memory = 2GiB }"), "--within", "ceiling.policy") == ["beyond-ceiling"]
    assert codes(work, policy(), "--within", "missing.policy") == ["beyond-ceiling"]


def test_the_language_server_checks_and_completes_tests(work):
    assert codes(work, policy() + 'test t { denied raed "/a" }') == ["bad-test"]

    def offered(typed):
        text = policy() + "test t {\n" + typed
        position = {"line": text.count("\n"), "character": len(typed)}
        replies = converse(work, opening(text), request("textDocument/completion", textDocument=DOCUMENT, position=position))
        (result,) = [reply["result"] for reply in replies if "result" in reply]
        return {item["label"] for item in (result["items"] if isinstance(result, dict) else result)}

    assert {"allowed", "denied", "snapshot", "golden"} <= offered("")
    assert {"read", "syscall", "request", "run"} <= offered("denied ")
    assert "domain" in offered("denied syscall socket(")
    assert "AF_PACKET" in offered("denied syscall socket(domain = ")
    assert "rejected" in offered("outcome = ")

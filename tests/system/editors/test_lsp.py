"""policyc lsp: driven by a real client library, and given what no client should send."""

import random

import pytest

from support.harness import PROJECT
from support.lsp import DOCUMENT, converse, frame, notice, opening, replies, request, serve
from support.node_scripts import run_node

START = {"line": 0, "character": 0}


def test_a_real_client_library_drives_the_server(work):
    assert "quick fix" in run_node(work, "lsp.js").stdout


def test_the_lock_file_names_no_registry():
    assert "://" not in (PROJECT / "tests/node/package-lock.json").read_text()


def test_a_malformed_message_gets_an_error_and_the_server_goes_on(work):
    cases = [
        (b"", -32700),
        (b'{"id": 1, "method": "\xff"}', -32700),
        (b"[" * 100_000, -32700),
        (b" " * (32 << 20), -32700),
        (b" " * ((32 << 20) + 1), -32600),
        ([], -32600),
        ({"id": 1, "method": 2}, -32600),
        ({"id": [], "method": "shutdown"}, -32600),
        (request("initialize"), -32600),
        (request("textDocument/rename"), -32601),
        (request("textDocument/hover"), -32602),
        (request("textDocument/hover", textDocument={"uri": "file:///%"}, position=START), -32602),
        (request("textDocument/hover", textDocument=DOCUMENT, position={"line": -1, "character": 0}), -32602),
        (request("textDocument/codeAction", textDocument=DOCUMENT, range=[]), -32602),
    ]
    said = converse(work, opening("const a = 1"), {"id": 7, "result": None}, *(message for message, _ in cases))
    assert [one["error"]["code"] for one in said if "id" in one] == [code for _, code in cases]


def test_a_notification_that_cannot_be_followed_is_shown(work):
    partial = notice("textDocument/didChange", textDocument=DOCUMENT, contentChanges=[{"range": {}, "text": ""}])
    many = [opening("", f"untitled:{number}") for number in range(257)]
    said = converse(work, notice("textDocument/didOpen"), *many, partial, notice("$/unknown"))
    shown = [one["params"]["message"] for one in said if one["method"] == "window/showMessage"]
    for message, cause in zip(shown, ["must be a string", "more than 256", "the whole text"], strict=True):
        assert cause in message


def test_a_document_beyond_the_compilers_limit_gets_a_diagnostic(work):
    fixes = request("textDocument/codeAction", textDocument=DOCUMENT, range={"start": START, "end": START})
    said = converse(work, opening("#" * (5 << 20)), fixes)
    assert "larger than 4MiB" in said[0]["params"]["diagnostics"][0]["message"]


@pytest.mark.parametrize(
    "sent, cause",
    [
        (b"Content-Type: x\r\n\r\n{}", b"no Content-Length"),
        (b"Content-Length: -1\r\n\r\n", b"not a number"),
        (b"Content-Length: 99999999999999999999999\r\n\r\n", b"not a number"),
        (b"Content-Length: 5\r\n\r\n{}", b"ends inside a message"),
        (b"Content-Len", b"ends inside a message's header"),
        (b"x" * 9000, b"larger than 8KiB"),
    ],
    ids=range(6),
)
def test_lost_framing_ends_the_server_with_its_cause(work, sent, cause):
    result = serve(work, sent)
    assert result.returncode == 2 and cause in result.stderr


def test_the_order_of_a_session(work):
    assert serve(work, frame(notice("exit"))).returncode == 1
    result = serve(work, b"".join(frame(request(method)) for method in ["shutdown", "initialize", "shutdown", "shutdown"]))
    assert [one.get("error", {}).get("code") for one in replies(result.stdout)] == [-32002, None, None, -32600]
    assert result.returncode == 0


def test_every_question_about_jumbled_text_is_answered(work):
    words = """import std . base as const profile policy use assert never syscall syscalls allow socket if domain
        with network expect output limits memry filesystem read p ( ) [ ] { } { , : = == ; # " \\ 1 .. é 😀 "./x" """
    words = [*words.split(), "\n", "\n", "\r", "\r\n", "\ufeff", "\0", "profile p(", "use p(", "import std.base\n"]
    chance = random.Random(7)
    messages = []
    for _ in range(400):
        messages.append(opening(" ".join(chance.choices(words, k=chance.randrange(14)))))
        place = {"line": chance.choice([0, 0, 1, 2**62]), "character": chance.choice([chance.randrange(40), 2**62])}
        for method in ["completion", "hover", "definition", "codeAction"]:
            whole = {"start": START, "end": place}
            messages.append(request(f"textDocument/{method}", textDocument=DOCUMENT, position=place, range=whole))
    assert sum("result" in one for one in converse(work, *messages)) == 1600

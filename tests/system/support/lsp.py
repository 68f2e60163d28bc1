"""Speaks to `policyc lsp` on its pipes."""

import json
import subprocess

DOCUMENT = {"uri": "untitled:1"}


def frame(body):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def notice(method, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


def opening(text, uri=DOCUMENT["uri"]):
    return notice("textDocument/didOpen", textDocument={"uri": uri, "text": text, "version": 1})


def serve(work, sent):
    options = work.process_options()
    options["env"] = {**options["env"], "XDG_CACHE_HOME": str(work.path)}
    return subprocess.run(["policyc", "lsp"], input=sent, capture_output=True, timeout=300, **options)


def replies(output):
    return [json.loads(part.partition(b"\r\n\r\n")[2]) for part in output.split(b"Content-Length: ")[1:]]


def converse(work, *messages):
    """What the server says to `messages`. It must still shut down in good order afterwards."""
    result = serve(work, b"".join(map(frame, [request("initialize"), *messages, request("shutdown"), notice("exit")])))
    assert (result.returncode, result.stderr) == (0, b"")
    return replies(result.stdout)[1:-1]

"""`policygate mcp` on two pipes, for what no SDK would send."""

import itertools
import json
import select
import subprocess
from contextlib import contextmanager

from support.harness import stop


class Session:
    def __init__(self, process):
        self.process = process
        self.ids = itertools.count(1)
        self.unread = b""

    def write(self, data):
        view = memoryview(data)
        while view:
            view = view[self.process.stdin.write(view) :]

    def notify(self, method, **params):
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode() + b"\n")

    def send(self, method, /, **params):
        sent = next(self.ids)
        self.write(json.dumps({"method": method, "params": params, "jsonrpc": "2.0", "id": sent}).encode() + b"\n")
        return sent

    def receive(self):
        """The next message, or None at the end of the output."""
        while b"\n" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "no answer"
            more = self.process.stdout.read(1 << 20)
            if not more:
                assert self.unread == b""
                return None
            self.unread += more
        line, _, self.unread = self.unread.partition(b"\n")
        return json.loads(line)

    def ask(self, method, /, **params):
        sent = self.send(method, **params)
        answer = self.receive()
        assert answer["id"] == sent, answer
        return answer

    def begin(self, tool, **arguments):
        return self.send("tools/call", name=tool, arguments=arguments)

    def call(self, tool, **arguments):
        return body_of(self.ask("tools/call", name=tool, arguments=arguments))

    def assert_responsive(self):
        assert self.ask("ping")["result"] == {}


def body_of(answer):
    result = answer["result"]
    body = json.loads(result["content"][0]["text"])
    assert result["isError"] == ("error" in body)
    assert result.get("structuredContent") == (None if result["isError"] else body)
    return body


@contextmanager
def mcp_session(gate, *options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(gate.command("mcp", *options), **pipes, **gate.work.process_options()) as process:
        try:
            yield Session(process)
        finally:
            stop(process)

"""The other end of `policyrun run --steps`. It signs whatever a test asks for, right or wrong."""

import base64
import hashlib
import json
import socket
import struct
from contextlib import contextmanager

from cryptography.hazmat.primitives.serialization import load_pem_private_key

from support.jobs import payload_of, policy

STEP_TYPE = b"application/vnd.policyc.step.v1+json"
STEP, WAIT, EXPORT, CLOSE, OPENED, ADMITTED, ANSWER, EXPORTED, REFUSAL = range(9)
HEADER = struct.Struct("=III")
LENGTH = struct.Struct("=Q")


class Refused(Exception):
    pass


class Ended(Exception):
    pass


def session(settings=""):
    return f'session {{ purpose = "A test"\n{settings}\n}}\n'


def joined(*parts):
    return b"".join(LENGTH.pack(len(part)) + part for part in parts)


def parts_of(data):
    parts = []
    while data:
        end = LENGTH.size + LENGTH.unpack_from(data)[0]
        parts.append(data[LENGTH.size : end])
        data = data[end:]
    return parts


def digest_of(payload):
    return "sha256:" + hashlib.sha256(payload).hexdigest()


class Holder:
    def __init__(self, host, name="job", options=()):
        self.host, self.taken = host, 0
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(120)
        with theirs:
            self.process = host.start("--steps", *options, name=name, stdin=theirs)
        self.incoming = self.socket.makefile("rb")

    def await_open(self):
        self.identity, self.previous = (part.decode() for part in parts_of(self.receive(OPENED)))

    def send(self, kind, data=b""):
        try:
            self.socket.sendall(HEADER.pack(kind, 1, len(data)) + data)
        except ConnectionError as error:
            raise Ended from error

    def receive(self, expected):
        try:
            header = self.incoming.read(HEADER.size)
        except ConnectionError:
            header = b""
        if not header:
            raise Ended
        kind, _, length = HEADER.unpack(header)
        data = self.incoming.read(length)
        if kind == REFUSAL:
            raise Refused(data[1:].decode())
        assert kind == expected
        return data

    def payload(self, action, **changes):
        step = {"format": 1, "session": self.identity, "number": self.taken + 1, "previous": self.previous}
        return json.dumps({**step, "action": action, **changes}).encode()

    def signed(self, payload, key="approver"):
        private = load_pem_private_key((self.host.work.path / f"{key}.key").read_bytes(), None)
        signature = private.sign(b"DSSEv1 %d %s %d %s" % (len(STEP_TYPE), STEP_TYPE, len(payload), payload))
        payload, signature = (base64.b64encode(data).decode() for data in (payload, signature))
        return {"payloadType": STEP_TYPE.decode(), "payload": payload, "signatures": [{"sig": signature}]}

    def submit(self, envelope):
        self.send(STEP, joined(b"100000", b"", json.dumps(envelope).encode()))
        self.receive(ADMITTED)
        self.taken, self.previous = self.taken + 1, digest_of(base64.b64decode(envelope["payload"]))
        return self.answer()

    def answer(self):
        record, stdout, stderr, dropped, exception, _, note, _, *results = parts_of(self.receive(ANSWER))
        texts = {"stdout": stdout, "stderr": stderr, "exception": exception, "note": note}
        texts = {name: data.decode(errors="replace") for name, data in texts.items()}
        return {**json.loads(record), **texts, "dropped": int(dropped), "results": list(zip(results[::2], results[1::2]))}

    def step(self, **action):
        return self.submit(self.signed(self.payload(action)))

    def shell(self, script, **more):
        return self.step(command=["sh", "-c", script], **more)

    def wait(self, number, until_output=False):
        self.send(WAIT, joined(b"100000", b"output" if until_output else b"", str(number).encode()))
        return self.answer()

    def export(self, name):
        """The signed record, whose files are in the workspace's folder `name`."""
        self.send(EXPORT, bytes(self.host.work.path / name))
        return json.loads(base64.b64decode(json.loads(self.receive(EXPORTED))["payload"]))

    def close(self, status=0):
        self.send(CLOSE)
        return self.finish(status)

    def finish(self, status):
        return self.host.finish(self.process, status)

    def let_go(self):
        self.incoming.close()
        self.socket.close()
        if self.process.returncode is None:
            self.process.communicate(timeout=120)


def approve_opening(host, options=(), name="job", program="sh"):
    host.request(program, options=options, approvers=(), name=name)
    request = payload_of(host.work.path / f"{name}.request")
    del request["entry"]
    host.sign_without_policyc({**request, "command": [], "session": True}, name)


@contextmanager
def opened(host, settings="", body="", use="shell.script", options=(), name="job"):
    host.build("import std.node\n" + policy(f'{body}\nprocess {{ run "/usr/bin/cat"; run "/usr/bin/sleep" }}\n{session(settings)}', use))
    approve_opening(host, options, name, "cat")
    holder = Holder(host, name, options)
    try:
        try:
            holder.await_open()
        except Ended:
            raise AssertionError(holder.process.communicate(timeout=120)[1]) from None
        yield holder
    finally:
        holder.let_go()

"""A network of the test's own: a namespace with no route out, a CA, a resolver and mocks that record all they see.

    def test_example(host, network):
        api = network.serve("api.example.test", lambda request: request.reply(body="hello"))
        network.configure(host)
        host.shell("curl https://api.example.test/", 'network api { ... }')
        assert api.seen == ["GET /"]
"""

import ctypes
import datetime
import http.server
import ipaddress
import json
import os
import select
import socket
import socketserver
import ssl
import struct
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.jobs import wait_until

CLONE_FS, CLONE_NEWNS, CLONE_NEWNET = 0x200, 0x20000, 0x40000000
RESOLVER = "127.0.0.53"
# These count as public. Here they exist only on the namespace's own loopback.
PUBLIC = ipaddress.ip_network("11.0.0.0/24")
LIBC = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def own_namespaces():
    """Moves this thread, and all that it starts, into new network and mount namespaces."""
    with ExitStack() as stack:
        before = [stack.enter_context(open(f"/proc/thread-self/ns/{kind}")) for kind in ("net", "mnt")]
        folder = os.getcwd()
        checked(LIBC.unshare(CLONE_NEWNET | CLONE_NEWNS))
        try:
            subprocess.run(["mount", "--make-rprivate", "/"], check=True)
            assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
            subprocess.run(["ip", "-batch", "-"], input=f"link set lo up\naddr add {PUBLIC[1]}/24 dev lo\n".encode(), check=True)
            yield
        finally:
            # A thread that shares its root with others cannot change mount namespace.
            checked(LIBC.unshare(CLONE_FS))
            for namespace in before:
                checked(LIBC.setns(namespace.fileno(), 0))
            os.chdir(folder)


class Authority:
    def __init__(self, name):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        self.pem = self.sign(self.name, self.key, x509.BasicConstraints(ca=True, path_length=None), days=1)

    def sign(self, subject, key, extension, days):
        now = datetime.datetime.now(datetime.timezone.utc)
        builder = x509.CertificateBuilder(
            self.name, subject, key.public_key(), x509.random_serial_number(),
            now.replace(tzinfo=None) - datetime.timedelta(2), now.replace(tzinfo=None) + datetime.timedelta(days),
        )  # fmt: skip
        certificate = builder.add_extension(extension, critical=True).sign(self.key, hashes.SHA256())
        return certificate.public_bytes(serialization.Encoding.PEM).decode()

    def identity(self, host, days=1):
        """A key and its certificate, as PEM. With negative `days` it has expired."""
        key = ec.generate_private_key(ec.SECP256R1())
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        names = x509.SubjectAlternativeName([x509.DNSName(host)])
        return key.private_bytes(*form).decode() + self.sign(x509.Name([]), key, names, days)


def server_context(identity):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(identity)
        file.flush()
        context.load_cert_chain(file.name)
    return context


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


@dataclass
class Request:
    """One request that reached a mock in full, and the ways to answer it."""

    method: str
    target: str
    headers: Message
    body: bytes
    handler: http.server.BaseHTTPRequestHandler = field(repr=False)

    def send(self, data):
        self.handler.wfile.write(as_bytes(data))

    @staticmethod
    def head(status, headers):
        lines = [f"HTTP/1.1 {status} Mock", *(f"{name}: {value}" for name, value in headers.items())]
        return "\r\n".join([*lines, "", ""]).encode()

    def reply(self, status=200, body="", headers=None):
        body = as_bytes(body)
        head = self.head(status, {"Content-Length": len(body), **(headers or {})})
        self.send(head if self.method == "HEAD" else head + body)

    def stream(self, chunks, headers=None):
        """Sends each chunk as soon as `chunks` yields it."""
        self.send(self.head(200, {"Transfer-Encoding": "chunked", **(headers or {})}))
        for chunk in map(as_bytes, chunks):
            self.send(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.send("0\r\n\r\n")

    def redirect(self, location, status=302):
        self.reply(status, headers={"Location": location})

    def hang_up(self):
        self.handler.close_connection = True

    def never_answer(self):
        """Returns once the other side, or the test, has closed the connection."""
        self.hang_up()
        self.handler.rfile.read()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def read_exactly(self, size):
        data = self.rfile.read(size)
        self.server.body_bytes += len(data)
        if len(data) < size:
            raise ConnectionError
        return data

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.read_exactly(int(self.headers.get("Content-Length", 0)))
        body = b""
        while (line := self.rfile.readline()) and (size := int(line, 16)):
            body += self.read_exactly(size)
            self.rfile.readline()
        if not self.rfile.readline():
            raise ConnectionError
        return body

    def answer(self):
        target = self.requestline.split(" ")[1]  # `path` has had its leading slashes merged
        request = Request(self.command, target, self.headers, self.read_body(), self)
        self.server.requests.append(request)
        self.server.answer(request)


class Mock(socketserver.ThreadingTCPServer):
    """An HTTP server that calls `answer(request)`. With an `identity` it speaks TLS."""

    allow_reuse_address = True
    request_queue_size = 1024

    def __init__(self, address, port, answer, identity=None):
        super().__init__((address, port), Handler)
        self.address = address
        self.answer = answer
        self.context = identity and server_context(identity)
        self.connections = []
        self.requests = []
        self.body_bytes = 0  # of unfinished requests too
        self.errors = []

    @property
    def seen(self):
        return [f"{request.method} {request.target}" for request in self.requests]

    def get_request(self):
        connection, peer = super().get_request()
        if self.context:
            connection = self.context.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        self.connections.append(connection)
        return connection, peer

    def finish_request(self, request, client_address):
        try:
            super().finish_request(request, client_address)
        except OSError:
            pass  # the broker may hang up at any point
        except Exception as error:
            self.errors.append(error)

    def server_close(self):
        for connection in self.connections:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        super().server_close()
        assert self.errors == []


def tunnel(request):
    """A company's proxy. It takes CONNECT, and passes any other request on to the server that its URL names."""
    connects = request.method == "CONNECT"
    authority, _, path = request.target.removeprefix("http://").partition("/")
    name, _, port = authority.partition(":")
    request.hang_up()
    with socket.create_connection((name, int(port or 80))) as server:
        if connects:
            request.send(request.head(200, {}))
        else:
            kept = [f"{key}: {value}\r\n" for key, value in request.headers.items() if key.lower() != "proxy-authorization"]
            server.sendall(f"{request.method} /{path} HTTP/1.1\r\n{''.join(kept)}\r\n".encode() + request.body)
        other = {server: request.handler.connection, request.handler.connection: server}
        while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
            other[ready].sendall(data)


class Resolver(socketserver.UDPServer):
    """Answers from `addresses`, a list of IPv4 addresses for each name, with a lifetime of 0."""

    def __init__(self):
        super().__init__((RESOLVER, 53), None)
        self.addresses = {}
        self.asked = []

    def finish_request(self, request, client_address):
        packet, server = request
        labels, end = [], 12
        while packet[end]:
            labels.append(packet[end + 1 : end + 1 + packet[end]].decode().lower())
            end += 1 + packet[end]
        name = ".".join(labels)
        self.asked.append(name)
        found = self.addresses.get(name, []) if packet[end + 1 : end + 3] == b"\0\1" else []
        head = packet[:2] + struct.pack("!5H", 0x8180 if name in self.addresses else 0x8183, 1, len(found), 0, 0)
        records = [struct.pack("!3HIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(address) for address in found]
        server.sendto(head + packet[12 : end + 5] + b"".join(records), client_address)


class Network:
    def __init__(self, stack):
        self.stack = stack
        self.namespace = os.readlink("/proc/thread-self/ns/net")
        self.authority = Authority("The test's CA")
        self.unused_addresses = map(str, PUBLIC.hosts())
        self.resolver = self.start(Resolver())
        self.replace_file("/etc/resolv.conf", f"nameserver {RESOLVER}\n")
        # A name service behind a Unix socket would be a way out of the namespace.
        self.replace_file("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
        if Path("/run/nscd").is_dir():
            subprocess.run(["mount", "-t", "tmpfs", "none", "/run/nscd"], check=True)

    def replace_file(self, path, text):
        file = self.stack.enter_context(tempfile.NamedTemporaryFile("w", prefix="policyc-test-"))
        file.write(text)
        file.flush()
        os.chmod(file.name, 0o644)
        subprocess.run(["mount", "--bind", file.name, path], check=True)

    def start(self, server):
        self.stack.enter_context(server)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.stack.callback(server.shutdown)
        return server

    def serve(self, name, answer=lambda request: request.reply(body="ok"), address=None, port=None, tls=True, identity=None):
        """Starts a mock, by default on a public address of its own. The resolver gives that for `name`."""
        address = address or next(self.unused_addresses)
        self.resolver.addresses.setdefault(name, [address])
        identity = (identity or self.authority.identity(name)) if tls else None
        return self.start(Mock(address, port or (443 if tls else 80), answer, identity))

    def configure(self, host, hosts=None, upstream_proxy=None, **settings):
        """Writes a host.json that trusts this network's CA and holds `settings`, such as `secrets`."""
        host.work.write("home/ca.pem", self.authority.pem)
        network = {"ca_file": "ca.pem", "hosts": hosts or {}, "upstream_proxy": upstream_proxy}
        host.work.write("home/host.json", json.dumps({"network": network, **settings}))

    def processes(self):
        """The command line of every other process in this namespace, by its id. Jobs have namespaces of their own."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if int(process.name) != os.getpid() and os.readlink(process / "ns/net") == self.namespace:
                    found[int(process.name)] = (process / "cmdline").read_text().split("\0")
        return found

    def brokers(self):
        return [process for process, words in self.processes().items() if "broker" in Path(words[0]).name]


@contextmanager
def private_network():
    """Needs root. On leaving, it checks that no process is left in the namespace."""
    with own_namespaces(), ExitStack() as stack:
        network = Network(stack)
        yield network
        wait_until(lambda: not network.processes())

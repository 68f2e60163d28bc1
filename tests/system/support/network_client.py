"""What the jobs of the network tests do. This runs inside a job."""

import hashlib
import http.client
import json
import os
import socket
import ssl
import subprocess
import urllib.error
import urllib.request
from urllib.parse import urlsplit

API = "api.example.test"
TLS = ssl.create_default_context()


def report(value):
    print(json.dumps(value))


def resolves(name):
    try:
        return socket.gethostbyname(name)
    except socket.gaierror as error:
        return "NXDOMAIN" if error.errno == socket.EAI_NONAME else str(error)


def connect(url=f"https://{API}", proxy=False):
    """A connection to the name that the resolver gives, or one through the proxy."""
    site = urlsplit(url)
    first = urlsplit(os.environ["HTTPS_PROXY"]) if proxy else site
    if site.scheme == "http":
        return http.client.HTTPConnection(first.hostname, first.port)
    connection = http.client.HTTPSConnection(first.hostname, first.port, context=TLS)
    if proxy:
        connection.set_tunnel(site.hostname, site.port or 443)
    return connection


def answer_of(response):
    """The status, headers and body. `cut` says that the body was visibly broken off."""
    answer = {"status": response.status, "headers": dict(response.getheaders()), "cut": False}
    body = b""
    try:
        while piece := response.read1(65536):
            body += piece
        answer["cut"] = bool(response.length)
    except (OSError, http.client.HTTPException):
        answer["cut"] = True
    response.close()
    return {**answer, "body": body.decode(errors="replace")}


def call(url, method="GET", body=None, headers=None, proxy=False, connection=None):
    """`url` may be a path on the API. A list as `body` is sent in chunks."""
    url = f"https://{API}{url}" if url.startswith("/") else url
    connection = connection or connect(url, proxy)
    target = url if proxy and url.startswith("http:") else "/" + url.split("/", 3)[3]
    try:
        connection.request(method, target, body, headers or {})
        return answer_of(connection.getresponse())
    except (OSError, http.client.HTTPException) as error:
        return {"status": None, "error": str(error)}


def summary(status, head, body, cut):
    return {"status": status, "head": head, "digest": hashlib.sha256(body).hexdigest(), "cut": cut}


def curl(*arguments):
    """Its `head` has each 1xx and the trailers too."""
    command = ["curl", "-s", "--suppress-connect-headers", "-D", "/tmp/head", "-w", "%{stderr}%{http_code}", *arguments]
    result = subprocess.run(command, capture_output=True)
    with open("/tmp/head", newline="") as head:
        return summary(int(result.stderr), head.read(), result.stdout, result.returncode != 0)


def urlopen(url):
    try:
        response = urllib.request.urlopen(url, context=TLS)
    except urllib.error.HTTPError as error:
        response = error
    head = "".join(f"{name}: {value}\r\n" for name, value in response.headers.items())
    try:
        return summary(response.status, head, response.read(), False)
    except (OSError, http.client.HTTPException):
        return summary(response.status, head, b"", True)


def send(text, name=API):
    """Opens a connection that gives `name` in its TLS handshake, and sends `text` as it is."""
    stream = TLS.wrap_socket(socket.create_connection((API, 443)), server_hostname=name)
    stream.sendall(text.encode("latin-1"))
    return stream


def receive(stream):
    response = http.client.HTTPResponse(stream)
    try:
        response.begin()
    except (OSError, http.client.HTTPException) as error:
        return {"status": None, "error": str(error)}
    return answer_of(response)


def head(line, *headers, host=API):
    return "\r\n".join([f"{line} HTTP/1.1", f"Host: {host}", *headers, "", ""])


def follow(url):
    answer = call(url)
    return follow(answer["headers"]["Location"]) if answer["status"] == 302 else answer

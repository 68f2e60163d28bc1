"""Prints one figure of the broker's benchmark. It runs both inside a job and outside: broker_client.py WORK"""

import socket
import ssl
import statistics
import subprocess
import sys
import time

API = "api.example.test"
TLS = ssl.create_default_context()


def connect():
    stream = socket.create_connection((API, 443))
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return TLS.wrap_socket(stream, server_hostname=API)


def get(stream, path):
    stream.sendall(f"GET {path} HTTP/1.1\r\nHost: {API}\r\nAccept: */*\r\n\r\n".encode())
    answer = b""
    while not answer.endswith(b"\r\n\r\nok"):
        answer += (piece := stream.recv(4096))
        assert piece, answer


def requests():
    """Milliseconds for a request on a connection that is kept alive."""
    stream, samples = connect(), []
    for _ in range(2000):
        start = time.perf_counter()
        get(stream, "/small")
        samples.append((time.perf_counter() - start) * 1000)
    return statistics.median(samples)


def download():
    """MB/s."""
    command = ["curl", "-fsS", "-o", "/dev/null", "-w", "%{speed_download}", f"https://{API}/large"]
    return float(subprocess.check_output(command)) / 1e6


def connections():
    streams = [connect() for _ in range(200)]
    for stream in streams:
        get(stream, "/small")
    return len(streams)


print({work.__name__: work for work in (requests, download, connections)}[sys.argv[1]]())
get(connect(), "/done")

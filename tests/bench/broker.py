"""What the broker adds to a direct connection to the same TLS mock, in a network namespace with no route out."""

import re
import statistics
from pathlib import Path

from support.jobs import policy
from support.network import private_network
from support.network_jobs import API, SECRET, grant, secrets

CLIENT = Path(__file__).with_name("broker_client.py")
RULES = ['allow GET "/*"', "requests = 10_000", "response = 1GiB", "download = 2GiB"]
MEBIBYTE = bytes(range(256)) * 4096


class Service:
    """Large writes keep the mock's time in OpenSSL and the kernel, not in Python."""

    def __init__(self, network):
        self.network = network
        self.broker_peaks = []

    def __call__(self, request):
        if request.target == "/large":
            request.send(request.head(200, {"Content-Length": 1024 * len(MEBIBYTE)}))
            for _ in range(1024):
                request.send(MEBIBYTE)
            return
        if request.target == "/done":
            for process in self.network.brokers():
                kibibytes = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]
                self.broker_peaks.append(int(kibibytes) * 1024 / 1e6)
        request.reply(body="ok")


def medians(host, work, runs):
    """Through the broker and direct, in turn."""
    ours, direct = [], []
    for _ in range(runs):
        host.request("python3", f"/code/{CLIENT.name}", work, options=["--code", CLIENT])
        ours.append(float(host.run().stdout))
        direct.append(float(host.work.run("python3", CLIENT, work).stdout))
    return statistics.median(ours), statistics.median(direct)


def broker(host, runs):
    with private_network() as network:
        service = Service(network)
        network.serve(API, service)
        network.configure(host, secrets=secrets(host, API))
        host.work.environment |= dict.fromkeys(["SSL_CERT_FILE", "CURL_CA_BUNDLE"], str(host.work.home / "ca.pem"))
        for title, body in [("", grant(*RULES)), (", with a secret", SECRET + grant(*RULES, "credential = token"))]:
            host.build(policy(body, "python.script"))
            ours, direct = medians(host, "requests", min(runs, 5))
            print(f"{'a kept-alive request' + title:48} {ours:7.3f} ms  beside {direct:7.3f} ms  {ours - direct:+.3f} ms")
            ours, direct = medians(host, "download", min(runs, 5))
            print(f"{'a download of 1 GiB' + title:48} {ours:5.0f} MB/s  beside {direct:5.0f} MB/s  {ours / direct:.2f}×")
        print(f"{'the peak memory of the broker in those':48} {max(service.broker_peaks):7.1f} MB")
        medians(host, "connections", 1)
        print(f"{'the same with 200 connections':48} {service.broker_peaks[-1]:7.1f} MB")

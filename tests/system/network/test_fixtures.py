"""The network that the other tests run in has no way out, and its mocks see what is sent to them."""

import os
import socket
from pathlib import Path

from support.network import private_network, tunnel


def test_the_namespace_has_no_route_out(work, network):
    routes = work.run("ip", "route", "show", "table", "all").stdout.splitlines()
    assert routes
    assert [route for route in routes if " dev lo " not in route or "default" in route] == []


def test_leaving_restores_the_namespaces(network):
    def state():
        return [os.readlink(f"/proc/thread-self/ns/{kind}") for kind in ("net", "mnt")], Path.cwd()

    before = state()
    with private_network() as inner:
        inner.serve("api.example.test")
        assert state() != before
    assert state() == before
    assert socket.gethostbyname("localhost") == "127.0.0.1"


def test_the_mocks_record_names_requests_and_tunnels(work, network):
    api = network.serve("api.example.test")
    proxy = network.serve("proxy.example.test", tunnel, port=8080, tls=False)
    curl = ["curl", "-sS", "--cacert", work.write("ca.pem", network.authority.pem), "https://api.example.test/a"]
    assert work.run(*curl, "-d", "b", "-H", "Transfer-Encoding: chunked").stdout == "ok"
    assert set(network.resolver.asked) == {"api.example.test"}
    assert work.run(*curl, "--proxy", f"{proxy.address}:8080").stdout == "ok"
    assert (api.seen, api.requests[0].body) == (["POST /a", "GET /a"], b"b")
    assert proxy.seen == ["CONNECT api.example.test:443"]

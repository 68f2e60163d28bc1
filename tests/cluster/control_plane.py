"""A real etcd and API server on loopback, and a client for them. The chart's tests in CI use these too."""

import json
import secrets
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress

NODE_ADDRESS = "10.0.0.1"
SERVER = "https://127.0.0.1:6443"


def wait_for(what, condition, seconds):
    """The first true value of `condition()`. A server that does not answer yet counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if value := condition():
                return value
        time.sleep(seconds / 600)
    raise TimeoutError(f"waited {seconds} s for {what}")


def make_keys(folder):
    """One key, whose certificate is its own CA and serves every server of the node, and the administrator's token."""
    folder.mkdir()
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=node",
         "-addext", f"subjectAltName=IP:127.0.0.1,IP:{NODE_ADDRESS}", "-keyout", "server.key", "-out", "server.pem"],
        cwd=folder, check=True, capture_output=True,
    )  # fmt: skip
    token = secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": {"server": SERVER, "certificate-authority": "server.pem"}}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(json.dumps(config))


def commands(keys, data):
    """The command line of each server, by its name."""
    return {
        "etcd": [
            "etcd", f"--data-dir={data}", "--listen-client-urls=http://127.0.0.1:2379",
            "--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380",
            "--unsafe-no-fsync",
        ],
        "kube-apiserver": [
            "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1",
            f"--advertise-address={NODE_ADDRESS}", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
            f"--tls-cert-file={keys}/server.pem", f"--tls-private-key-file={keys}/server.key",
            f"--token-auth-file={keys}/tokens.csv", "--service-account-issuer=https://issuer.test",
            f"--service-account-key-file={keys}/server.pem", f"--service-account-signing-key-file={keys}/server.key",
            "--allow-privileged", "--enable-priority-and-fairness=false", "--kubelet-preferred-address-types=InternalIP",
            # With conda-forge's old etcd the cache falls behind, and reads then wait for it for seconds.
            "--watch-cache=false",
        ],
    }  # fmt: skip


class Api:
    def __init__(self, keys):
        self.kubeconfig = keys / "kubeconfig"
        self.token = (keys / "tokens.csv").read_text().split(",")[0]
        trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=keys / "server.pem"))
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)

    def call(self, method, path, body=None):
        """The status and the text of the answer."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        fields = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        request = urllib.request.Request(SERVER + path, body and json.dumps(body).encode(), fields, method=method)
        try:
            with self.opener.open(request, timeout=120) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as refusal:
            with refusal:
                return refusal.code, refusal.read().decode()

    def json(self, method, path, body=None):
        status, text = self.call(method, path, body)
        assert status < 300, f"{method} {path}: {text}"
        return json.loads(text)

    def is_ready(self):
        return self.call("GET", "/readyz")[0] == 200


@contextmanager
def running(command, log, **options):
    """The server is killed on leaving, since nothing that it holds is worth a slow shutdown."""
    with open(log, "w") as file, subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options) as process:
        try:
            yield process
        finally:
            process.kill()

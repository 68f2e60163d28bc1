"""The chart as it is installed in the guest: its pods, and a caller of its Service."""

import hashlib
import http.client
import json
import secrets
import socket
import ssl
from base64 import b64decode
from contextlib import closing
from pathlib import Path

from control_plane import wait_for
from node import DATABASE_URL, GIVEN, KEYS, PATIENCE_SECONDS, is_ready, run

CHART = Path(__file__).resolve().parents[2] / "runtime/gateway/chart"
NAME = "policygate"
OWN = "/api/v1/namespaces/default"
REPLICAS = 2


class Release:
    def __init__(self, api):
        self.api = api
        self.token = secrets.token_hex(32)
        self.values = {
            "image": {"repository": "local.test/policyc", "pullPolicy": "Never"},
            "replicas": REPLICAS,
            "bundles": {"csv": (GIVEN / "csv.bundle").read_text()},
            "callers": {"agent": {"token_sha256": hashlib.sha256(self.token.encode()).hexdigest(), "policies": ["csv"]}},
            "trust": {"keys": {"ours": {"public_key": (GIVEN / "publisher.pub").read_text(), "roles": ["publisher"]}}},
            "database": {"url": DATABASE_URL, "ca": (KEYS / "server.pem").read_text()},
            # Both pods must fit on one small node, and each prepared sandbox is slow to make under emulation.
            "resources": {"requests": {"cpu": "500m", "memory": "256Mi"}},
            "gateway": {"prepared_jobs": 1, "prepared_sessions": 0},
        }

    def offer(self, policy, name):
        self.values["bundles"][name] = (GIVEN / f"{policy}.bundle").read_text()
        self.values["callers"]["agent"]["policies"].append(name)

    def helm(self, action):
        run("helm", action, NAME, CHART, f"--kubeconfig={self.api.kubeconfig}", "--values=-", input=json.dumps(self.values))

    def execute(self, pod, *command):
        return run("kubectl", f"--kubeconfig={self.api.kubeconfig}", "exec", pod, "--container=gateway", "--", *command)

    def pods(self):
        return {pod["metadata"]["name"]: pod for pod in self.api.json("GET", f"{OWN}/pods")["items"]}

    def ready_pods(self):
        """Their unique ids, by their names. No container may ever fail."""
        pods = self.pods()
        for name, pod in pods.items():
            for container in pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", []):
                assert container["restartCount"] == 0, f"{container['name']} of {name} was restarted: {container['lastState']}"
        return {name: pod["metadata"]["uid"] for name, pod in pods.items() if is_ready(pod) and "deletionTimestamp" not in pod["metadata"]}

    def wait_until_ready(self):
        wait_for("the pods to be ready", lambda: len(self.ready_pods()) == REPLICAS, PATIENCE_SECONDS)

    def home_of(self, pod):
        volume = self.api.json("GET", f"{OWN}/persistentvolumeclaims/home-{pod}")["spec"]["volumeName"]
        return Path(self.api.json("GET", f"/api/v1/persistentvolumes/{volume}")["spec"]["hostPath"]["path"], "home")

    def caller(self):
        """Of the Service. It goes on trusting the CA of this moment, so it notices if an upgrade replaces that."""
        authority = b64decode(self.api.json("GET", f"{OWN}/secrets/{NAME}-tls")["data"]["ca.crt"]).decode()
        address = self.api.json("GET", f"{OWN}/services/{NAME}")["spec"]["clusterIP"]
        return Caller(address, ssl.create_default_context(cadata=authority), self.token)


class Caller:
    """Each call has a new connection, so kube-proxy chooses a pod at random for it."""

    def __init__(self, address, trust, token):
        self.address, self.trust, self.token = address, trust, token

    def of_pod(self, pod):
        return Caller(pod["status"]["podIP"], self.trust, self.token)

    def call(self, method, path, body=None):
        """The status and the bytes of the answer."""
        with closing(http.client.HTTPConnection(f"{NAME}.default.svc", 8443)) as connection:
            connection.sock = self.trust.wrap_socket(socket.create_connection((self.address, 8443), 10), server_hostname=connection.host)
            connection.sock.settimeout(120)
            fields = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
            connection.request(method, path, body and json.dumps(body), fields)
            answer = connection.getresponse()
            return answer.status, answer.read()

    def bytes(self, method, path, body=None):
        status, content = self.call(method, path, body)
        assert status == 200, f"{method} {path}: {status} {content}"
        return content

    def json(self, method, path, body=None):
        return json.loads(self.bytes(method, path, body))

"""Starts a one-node Kubernetes cluster and a PostgreSQL. This changes sysctls and cgroups, so it runs only in the guest."""

import shutil
import subprocess
from pathlib import Path

import control_plane
from control_plane import NODE_ADDRESS, Api, wait_for

GIVEN = Path("/mnt/given")
KEYS = GIVEN / "keys"
LOGS = Path("/var/log")
PATIENCE_SECONDS = 600
DATABASE = Path("/var/lib/postgresql")
POSTGRESQL_USER = "tester"
DATABASE_URL = f"postgresql://gateway:a-password@{NODE_ADDRESS}/gateway"
CONTROLLERS = ["statefulset", "endpointslice", "serviceaccount", "persistentvolume-binder", "disruption"]


def run(*command, **options):
    """What the command printed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE_SECONDS, **options)
    assert done.returncode == 0, f"{command} exited {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def start(name, command, **options):
    """The server runs until the guest is switched off."""
    with open(LOGS / f"{name}.log", "w") as log:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)


def give_address():
    """A Service's address needs a route before kube-proxy's rules can change it. This one leads nowhere."""
    steps = ["link add node type dummy", f"addr add {NODE_ADDRESS}/24 dev node", "link set node up", "route add default dev node"]
    run("ip", "-batch", "-", input="\n".join(steps))


def start_containerd():
    """Returns the process that imports the images, which takes long enough to be worth overlapping."""
    start("containerd", ["containerd"])
    wait_for("containerd", Path("/run/containerd/containerd.sock").exists, 120)
    script = 'for name in pause policyc; do ctr -n k8s.io --connect-timeout 5m images import --base-name "local.test/$name" "$name.tar"; done'
    return start("import", ["sh", "-ec", script], cwd=GIVEN)


def start_control_plane():
    for name, command in control_plane.commands(KEYS, "/var/lib/etcd").items():
        start(name, command)
    api = Api(KEYS)
    wait_for("the API server", api.is_ready, PATIENCE_SECONDS)
    return api


def start_node(api):
    config = f"--kubeconfig={api.kubeconfig}"
    alone = [config, "--leader-elect=false", "--secure-port=0"]
    start("kubelet", ["kubelet", config, "--config=/etc/kubernetes/kubelet.yaml", f"--node-ip={NODE_ADDRESS}"])
    # The node's controller is what lifts the taint that a new node has.
    start("kube-controller-manager", ["kube-controller-manager", *alone, f"--controllers={','.join(CONTROLLERS)},nodelifecycle",
                                      "--node-monitor-grace-period=10m", "--node-monitor-period=1s"])  # fmt: skip
    start("kube-scheduler", ["kube-scheduler", *alone])
    start("kube-proxy", ["kube-proxy", config, "--proxy-mode=nftables", "--conntrack-max-per-core=0", "--cluster-cidr=10.244.0.0/24"])

    def usable_node():
        nodes = api.json("GET", "/api/v1/nodes")["items"]
        return nodes and not nodes[0]["spec"].get("taints") and is_ready(nodes[0]) and nodes[0]

    return wait_for("the node", usable_node, PATIENCE_SECONDS)["status"]["nodeInfo"]


def is_ready(thing):
    return any(it["type"] == "Ready" and it["status"] == "True" for it in thing["status"].get("conditions", []))


def add_volumes(api, count):
    for number in range(count):
        folder = Path(f"/var/lib/volumes/{number}")
        folder.mkdir(parents=True)
        spec = {"capacity": {"storage": "1Ti"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(folder)}}
        api.json("POST", "/api/v1/persistentvolumes", {"metadata": {"name": f"home-{number}"}, "spec": spec})


def install_postgresql():
    """It takes only TLS and a password, as a managed one does."""
    shutil.copytree(GIVEN / "postgresql", DATABASE)
    for name in ("server.pem", "server.key"):
        shutil.copy(KEYS / name, DATABASE)
    (DATABASE / "pg_hba.conf").write_text("hostssl gateway gateway all scram-sha-256\n")
    run("chown", "-R", POSTGRESQL_USER, DATABASE)


def start_postgresql():
    settings = [f"listen_addresses={NODE_ADDRESS}", "unix_socket_directories=", "ssl=on", "ssl_cert_file=server.pem"]
    command = [postgresql_programs() / "postgres", "-D", DATABASE, *(f"--{setting}" for setting in settings)]
    return start("postgresql", command, user=POSTGRESQL_USER, cwd="/")


def postgresql_programs():
    return max(Path("/usr/lib/postgresql").glob("*/bin/postgres")).parent


def print_logs():
    for log in sorted([*LOGS.glob("*.log"), *LOGS.glob("pods/*/*/*.log")]):
        print(f"--- {log}", *(line[:300] for line in log.read_text(errors="replace").splitlines()[-15:]), sep="\n")

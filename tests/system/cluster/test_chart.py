"""The Helm chart, judged by Helm and by a real API server. No pod runs here: `./dev cluster` does that."""

import base64
import json
import os
import re
import sys
from contextlib import ExitStack

import pytest
import yaml
from cryptography import x509

from support.gateway import Gate
from support.harness import BUILD, PROJECT, Workspace
from support.manual import blocks
from support.network import private_network

sys.path.append(str(PROJECT / "tests/cluster"))
import control_plane

CHART = PROJECT / "runtime/gateway/chart"
PAGE = PROJECT / "docs/kubernetes.md"
TOOLS = BUILD / "tools/bin"
# Each piece means something to YAML, JSON, Go's templates, Helm or the kubelet.
AWKWARD = "a: b # c\n---\n\"'\\ {{ .Release }} <no value> $(POD_IP) *x \t\x7f\x85\u2028 é 😀 "
VARIANTS = {
    "default": {},
    "autoscaling": {"autoscaling": {"enabled": True}, "disruptionBudget": {"maxUnavailable": "25%"}},
    "unprivileged": {"privileged": False, "runtimeClassName": "writable-cgroups"},
    "existing-secrets": {
        "database": {"url": "", "existingSecret": "db", "key": "uri", "caSecret": "db-ca"},
        "tls": {"existingSecret": "certificate"},
        "members": {"existingSecret": "shared"},
    },
    "all-the-others-under-the-longest-name-that-helm-takes": {
        "image": {"digest": f"sha256:{'0' * 64}", "pullSecrets": ["123"]},
        "database": {"ca": "a CA"},
        "monitor": "agent",
        "listenAddress": "[::]",
        "service": {"type": "LoadBalancer", "port": 443, "annotations": {"internal": "true"}},
        "networkPolicy": {"callersFrom": [{"namespaceSelector": {"matchLabels": {"team": "agents"}}}]},
        "storage": {"className": "1.5"},
        "nodeSelector": {"sandboxes": "true"},
        "tolerations": [{"key": "sandboxes", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": {}}]}},
        "priorityClassName": "system-cluster-critical",
        "extraEnv": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "api", "key": "key"}}}],
        "extraVolumes": [{"name": "inputs", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "inputs", "mountPath": "/srv/inputs"}],
    },
}
DEFAULT = "policygate"


class Helm:
    def __init__(self, work):
        self.work = work
        work.environment.update(PATH=f"{TOOLS}:{work.environment['PATH']}", HOME=str(work.path))
        gate = Gate(work)
        gate.offer_csv()
        self.bundle = gate.folder / "csv.bundle"
        self.required = {
            "image": {"repository": "registry.test/policyc"},
            "bundles": {"csv": self.bundle.read_text()},
            "callers": {"agent": {"token_sha256": "1" * 64, "policies": ["csv"]}},
            "trust": {"keys": {"ours": {"public_key": (work.path / "publisher.pub").read_text(), "roles": ["publisher"]}}},
            "database": {"url": "postgresql://gateway@db.test/gateway"},
        }

    def run(self, *words, values=None, **options):
        files = [self.work.write(f"{name}.yaml", yaml.safe_dump(it)) for name, it in [("required", self.required), ("more", values or {})]]
        return self.work.run("helm", *words, CHART, *(f"--values={file}" for file in files), **options)

    def render(self, values=None, release=DEFAULT):
        """The objects, by their kind and name."""
        return by_name(self.run("template", release, values=values).stdout)


def by_name(manifests):
    return {(it["kind"], it["metadata"]["name"]): it for it in yaml.load_all(manifests, yaml.CSafeLoader) if it}


def pod_of(objects):
    (pod,) = [it["spec"]["template"] for (kind, _), it in objects.items() if kind == "StatefulSet"]
    return pod


@pytest.fixture(scope="module")
def helm():
    if not all((TOOLS / name).exists() for name in ("helm", "etcd", "kube-apiserver")):
        pytest.skip("helm, etcd or kube-apiserver is missing; ./dev test installs them with micromamba")
    with Workspace() as work:
        yield Helm(work)


@pytest.fixture(scope="module")
def api(helm):
    """One server for all the tests, since it is slow to start. They all run in its network namespace, which has no route out."""
    if os.geteuid() != 0:
        pytest.skip("only root can make a network namespace")
    folder = helm.work.path
    control_plane.make_keys(folder / "keys")
    with private_network(), ExitStack() as servers:
        for name, command in control_plane.commands(folder / "keys", folder / "etcd").items():
            servers.enter_context(control_plane.running(command, folder / f"{name}.log", env=helm.work.environment))
        api = control_plane.Api(folder / "keys")
        try:
            control_plane.wait_for("the API server", api.is_ready, 180)
        except TimeoutError:
            pytest.fail((folder / "kube-apiserver.log").read_text()[-3000:])
        helm.work.environment["KUBECONFIG"] = str(api.kubeconfig)
        # A controller would make the first, and a cluster's operator the second.
        api.json("POST", "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})
        api.json("POST", "/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": "writable-cgroups"}, "handler": "runc"})
        yield api


def judge(api, thing):
    """The server's status and answer, had it been asked to create the object."""
    group = "api" if thing["apiVersion"] == "v1" else "apis"
    plural = re.sub("y$", "ie", thing["kind"].lower()) + "s"
    return api.call("POST", f"/{group}/{thing['apiVersion']}/namespaces/default/{plural}?dryRun=All&fieldValidation=Strict", thing)


def first_pod(objects):
    """What the StatefulSet's controller would create. The server checks a pod more fully than a template."""
    template = pod_of(objects)
    volumes = [*template["spec"]["volumes"], {"name": "home", "persistentVolumeClaim": {"claimName": "home-0"}}]
    metadata = {**template["metadata"], "name": "first"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {**template["spec"], "volumes": volumes}}


@pytest.mark.parametrize("name", VARIANTS)
def test_lint_and_the_api_server_accept_the_chart(helm, api, name):
    linted = helm.run("lint", "--strict", values=VARIANTS[name])
    assert "0 chart(s) failed" in linted.stdout and linted.stderr == ""
    objects = helm.render(VARIANTS[name], name)
    assert {kind for kind, _ in objects} >= {"StatefulSet", "Service", "ConfigMap", "PodDisruptionBudget", "NetworkPolicy"}
    for thing in objects.values():
        status, answer = judge(api, thing)
        assert status == 201, answer
    status, answer = judge(api, first_pod(objects))
    assert status == 201, answer
    assert "serviceAccountToken" not in answer


def test_the_api_server_refuses_broken_manifests(helm, api):
    objects = helm.render()
    container = pod_of(objects)["spec"]["containers"][0]
    container["readynessProbe"] = container.pop("readinessProbe")
    status, answer = judge(api, objects["StatefulSet", DEFAULT])
    assert status == 400 and "unknown field" in answer and "readynessProbe" in answer

    del container["readynessProbe"]
    container["volumeMounts"].append({"name": "absent", "mountPath": "/absent"})
    status, answer = judge(api, first_pod(objects))
    assert status == 422 and "absent" in answer


def test_an_upgrade_keeps_the_generated_secrets(helm, api):
    def upgrade(values):
        helm.run("upgrade", "--install", "kept", values=values)
        secrets = [api.json("GET", f"/api/v1/namespaces/default/secrets/kept-policygate-{it}")["data"] for it in ("members", "tls")]
        return *secrets, api.json("GET", "/apis/apps/v1/namespaces/default/statefulsets/kept-policygate")["spec"]["template"]

    members, tls, pod = upgrade({})
    assert len(base64.b64decode(members["secret"])) >= 32
    assert upgrade({"replicas": 3}) == (members, tls, pod)

    later_members, later_tls, later_pod = upgrade({"tls": {"extraNames": ["gate.example.test"]}})
    assert later_members == members and later_tls != tls and later_pod != pod
    certificate = x509.load_pem_x509_certificate(base64.b64decode(later_tls["tls.crt"]))
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value.get_values_for_type(x509.DNSName)
    assert {"gate.example.test", "kept-policygate.default.svc"} <= set(names)


def test_text_stays_text_and_numbers_stay_whole(helm, api):
    values = {
        "gateway": {"largest_proposal_bytes": 8388608, "keep_bytes": 1 << 42, "prepared_jobs": 0, "notify": {"command": [AWKWARD]}},
        "host": {"alert": [AWKWARD, "no", "1.5"], "evidence_bytes": 1 << 40},
        "reviewers": {"true": {"token_sha256": "2" * 64}},
        "database": {"url": AWKWARD},
    }
    helm.run("install", "text", values=values)
    files = api.json("GET", "/api/v1/namespaces/default/configmaps/text-policygate")
    config, host = (json.loads(files["data"][name], parse_float=str) for name in ("gateway.json", "host.json"))
    assert {key: config[key] for key in values["gateway"]} == values["gateway"]
    assert config["reviewers"] == values["reviewers"] and config["callers"] == helm.required["callers"]
    assert host == {"self_approval": False, **values["host"]}
    assert base64.b64decode(files["binaryData"]["bundle-csv"]) == helm.bundle.read_bytes()
    assert base64.b64decode(api.json("GET", "/api/v1/namespaces/default/secrets/text-policygate-database")["data"]["url"]).decode() == AWKWARD

    # These are only rendered, because Helm's server-side apply cannot send an object that holds DEL.
    pod = pod_of(helm.render({"podAnnotations": {"note": AWKWARD}, "extraEnv": [{"name": "NOTE", "value": AWKWARD}], "stopSeconds": 10_000_000}))
    assert pod["metadata"]["annotations"]["note"] == pod["spec"]["containers"][0]["env"][-1]["value"] == AWKWARD
    assert pod["spec"]["terminationGracePeriodSeconds"] == 10_000_035


def test_a_change_to_what_a_pod_reads_replaces_it(helm):
    changes = [
        {},
        {"bundles": {"csv": helm.bundle.read_text() + "\n"}},
        {"callers": {"agent": {"concurrency": 1}}},
        {"trust": {"keys": {"ours": {"revoked": True}}}},
        {"host": {"layer_bytes": 1}},
        {"database": {"url": "host=other.test"}},
    ]
    assert len({json.dumps(pod_of(helm.render(change))) for change in changes}) == len(changes)


@pytest.mark.parametrize("drain_for, seconds", [("1500ms", 2), ("10min", 600), ("2h", 7200)])
def test_a_pod_has_time_to_drain(helm, drain_for, seconds):
    pod = pod_of(helm.render({"gateway": {"drain_for": drain_for}}))
    assert pod["spec"]["terminationGracePeriodSeconds"] == 5 + seconds + 90


def test_only_the_releases_pods_reach_the_member_port(helm):
    objects = helm.render({"members": {"port": 9000}})
    assert json.loads(objects["ConfigMap", DEFAULT]["data"]["gateway.json"])["cluster"]["port"] == 9000
    own_pods = objects["StatefulSet", DEFAULT]["spec"]["selector"]
    policy = objects["NetworkPolicy", DEFAULT]["spec"]
    assert policy["podSelector"] == own_pods
    assert policy["ingress"] == [{"ports": [{"port": 8443}]}, {"ports": [{"port": 9000}], "from": [{"podSelector": own_pods}]}]


def test_the_variants_do_what_they_say(helm):
    scaled = helm.render(VARIANTS["autoscaling"])
    assert ("HorizontalPodAutoscaler", DEFAULT) in scaled and "replicas" not in scaled["StatefulSet", DEFAULT]["spec"]

    unprivileged = pod_of(helm.render(VARIANTS["unprivileged"]))["spec"]
    assert unprivileged["hostUsers"] is False and '"privileged"' not in json.dumps(unprivileged)

    borrowing = helm.render(VARIANTS["existing-secrets"])
    assert "Secret" not in {kind for kind, _ in borrowing}
    volumes = json.dumps(pod_of(borrowing)["spec"]["volumes"])
    assert [name for name in ("db", "uri", "db-ca", "certificate", "shared") if f'"{name}"' not in volumes] == []


@pytest.mark.parametrize(
    "values, complaints",
    [
        (
            {"replica": 3, "gateway": {"home": "/tmp", "drain_for": 30}, "callers": {"a b": {"token": "x"}}, "members": {"port": 8443}},
            ["'replica' not allowed", "'home' not allowed", "/gateway/drain_for", "'a b'", "'token_sha256', 'policies'", "/members/port"],
        ),
        (
            {"bundles": {"file": "csv.bundle"}, "callers": {"agent": {"policies": ["absent"]}}, "monitor": "nobody", "privileged": False,
             "database": {"existingSecret": "db"}, "autoscaling": {"enabled": True, "minReplicas": 11}},
            ["bundles.file is not a bundle", "names absent", "monitor names nobody", "needs a runtimeClassName", "exactly one of database", "is above"],
        ),
    ],
    ids=["form", "meaning"],
)  # fmt: skip
def test_bad_values_are_refused(helm, values, complaints):
    said = helm.run("template", values=values, status=1).stderr
    assert [complaint for complaint in complaints if complaint not in said] == [], said


def test_every_missing_value_is_named(helm):
    said = helm.work.run("helm", "template", CHART, status=1).stderr
    assert [name for name in ("image.repository", "bundles", "trust.keys", "callers", "database.url") if name not in said] == []


def test_the_manuals_example_renders(helm):
    example = helm.work.write("example.yaml", *blocks(PAGE, "yaml")[:1])
    files = f"bundles.csv={helm.bundle},trust.keys.ours.public_key=publisher.pub"
    printed = helm.work.run("helm", "template", DEFAULT, CHART, "-f", example, "--set-file", files, "--set-string", f"callers.agent.token_sha256={'1' * 64}")
    assert ("StatefulSet", DEFAULT) in by_name(printed.stdout)


def test_the_manual_names_every_value():
    assert [name for name in yaml.safe_load((CHART / "values.yaml").read_text()) if not re.search(rf"`{name}[`.]", PAGE.read_text())] == []


def test_the_chart_has_the_projects_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert f"project(policyc VERSION {chart['appVersion']} " in (PROJECT / "CMakeLists.txt").read_text()

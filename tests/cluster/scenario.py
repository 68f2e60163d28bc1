"""What `./dev cluster` shows. It runs inside the guest, and prints a line for each stage."""

import json
import signal
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import node
from control_plane import wait_for
from node import GIVEN, PATIENCE_SECONDS, run
from release import OWN, REPLICAS, Release

EXPECTED_REPORT = Path(__file__).resolve().parents[2] / "docs/examples/csv-report/expected/report.json"
HOST_KEYS = Path("/tmp/hosts.pem")
RECEIPT = Path("/tmp/receipt.json")


class Stages:
    def __init__(self):
        self.last = 0  # the monotonic clock starts when the guest boots

    def passed(self, what):
        now = time.monotonic()
        print(f"cluster: {now:4.0f} s (+{now - self.last:3.0f})  {what}")
        self.last = now


@dataclass
class Ended:
    """An accepted job or session, as it was first reported."""

    path: str
    result: dict
    receipt_path: str
    receipt: bytes

    @staticmethod
    def of(caller, answer):
        assert answer["state"] == "finished" and answer["result"]["accepted"], answer
        kind, name = ("sessions", answer["session_id"]) if "session_id" in answer else ("jobs", answer["job_id"])
        receipt_path = f"/v1/jobs/{name}/receipt"
        return Ended(f"/v1/{kind}/{name}", answer["result"], receipt_path, caller.bytes("GET", receipt_path))

    def check(self, caller):
        served = caller.json("GET", self.path)
        assert served.get("result") == self.result, f"{self.path} was {self.result}, and is now {served}"
        RECEIPT.write_bytes(caller.bytes("GET", self.receipt_path))
        assert RECEIPT.read_bytes() == self.receipt
        run("policyrun", "verify", RECEIPT, "--key", HOST_KEYS)


def run_csv_example(caller, policy="csv"):
    proposal = {**json.loads((GIVEN / "csv-proposal.json").read_text()), "policy": policy, "correlation_id": uuid.uuid4().hex}
    job = Ended.of(caller, caller.json("POST", "/v1/jobs?wait=60", proposal))
    assert caller.json("GET", f"{job.path}/outputs/report.json") == json.loads(EXPECTED_REPORT.read_text())
    return job


def run_session(service, pods):
    """Besides the Service, each pod takes a step, so at least one step is passed on to the owner."""
    opened = service.json("POST", "/v1/sessions", {"policy": "analyst", "correlation_id": uuid.uuid4().hex})
    assert opened["state"] == "open", opened
    path = f"/v1/sessions/{opened['session_id']}"
    assert service.json("POST", f"{path}/steps", {"code": "count = 0"})["state"] == "done"
    for count, caller in enumerate([*pods, service], 1):
        step = caller.json("POST", f"{path}/steps", {"code": "count += 1; print(count)"})
        assert step["untrusted"]["stdout"] == f"{count}\n", step
    return Ended.of(service, service.json("POST", f"{path}/close"))


def exceed_memory(caller):
    """The kubelet has a container's processes killed together when memory runs out. That must not reach from a job to the gateway."""
    script = [{"name": "main.py", "text": "b'x' * (1 << 30)"}]
    proposal = {"policy": "analyst", "correlation_id": "memory", "command": ["python3", "/code/main.py"], "code": script}
    job = caller.json("POST", "/v1/jobs?wait=60", proposal)
    assert job["state"] == "finished" and "ran out of `memory`" in job["detail"], job


class Scenario:
    def __init__(self, stages):
        self.passed = stages.passed
        self.ended = []

    def start_cluster(self):
        self.passed("the guest has booted, with no network")
        node.give_address()
        importer = node.start_containerd()
        node.install_postgresql()
        self.database = node.start_postgresql()
        self.api = node.start_control_plane()
        self.passed("etcd and the API server are ready")
        versions = node.start_node(self.api)
        node.add_volumes(self.api, REPLICAS)
        self.passed(f"the node is ready: kubelet {versions['kubeletVersion']}, {versions['containerRuntimeVersion']}")
        assert importer.wait(PATIENCE_SECONDS) == 0, "ctr could not import the images"
        self.passed("the image is imported")

    def install(self):
        self.release = Release(self.api)
        self.release.offer("analyst", "analyst")
        self.release.helm("install")
        self.service = self.release.caller()
        self.release.wait_until_ready()
        self.wait_for_service()
        self.passed(f"helm install: {' and '.join(self.release.ready_pods())} are ready")

    def wait_for_service(self):
        wait_for("the Service", lambda: self.service.call("GET", "/readyz")[0] == 200, 60)

    def pod_callers(self):
        pods = self.release.pods()
        return [self.service.of_pod(pods[name]) for name in self.release.ready_pods()]

    def check_all_that_ended(self):
        """Through the Service and through each pod. The list of keys is read anew, and must still have one for each pod."""
        HOST_KEYS.write_text(self.release.execute(min(self.release.ready_pods()), "policygate", "cluster", "keys"))
        assert HOST_KEYS.read_text().count("BEGIN PUBLIC KEY") == REPLICAS, HOST_KEYS.read_text()
        for caller in [self.service, *self.pod_callers()]:
            for ended in self.ended:
                ended.check(caller)
        return f"all {len(self.ended)} results and receipts are served unchanged, and verify against the cluster's {REPLICAS} host keys"

    def work(self):
        self.ended.append(run_csv_example(self.service))
        self.passed("the CSV example is accepted through the Service, with the expected report")
        self.ended.append(run_session(self.service, self.pod_callers()))
        self.passed("a session opens, keeps a variable over steps sent to the Service and to each pod, and closes")
        exceed_memory(self.service)
        self.passed("a job that passes its memory limit is killed, and its pod is not")
        self.passed(self.check_all_that_ended())

    def delete_a_pod(self):
        job_id = self.ended[0].path.rpartition("/")[2]
        (owner,) = [pod for pod in self.release.pods() if (self.release.home_of(pod) / "gateway/jobs" / job_id).exists()]
        # Otherwise the pod would be back, with its volume, before its absence had been tested.
        self.api.json("PATCH", "/api/v1/nodes/node", {"spec": {"unschedulable": True}})
        deleted = self.api.json("DELETE", f"{OWN}/pods/{owner}")["metadata"]["uid"]
        wait_for("the pod to go", lambda: deleted not in [it["metadata"]["uid"] for it in self.release.pods().values()], 120)
        self.passed(f"{owner}, which ran the CSV example, is deleted and kept from returning")
        self.ended.append(run_csv_example(self.service))
        self.passed(f"new work runs; {self.check_all_that_ended()}")
        self.api.json("PATCH", "/api/v1/nodes/node", {"spec": {"unschedulable": False}})
        self.release.wait_until_ready()
        self.passed(f"{owner} is back")

    def upgrade(self):
        old = set(self.release.ready_pods().values())
        self.release.offer("csv", "csv-again")
        self.release.helm("upgrade")
        deadline, jobs = time.monotonic() + PATIENCE_SECONDS, 0
        while len(set(self.release.ready_pods().values()) - old) < REPLICAS:
            assert time.monotonic() < deadline, "the upgrade did not end"
            run_csv_example(self.service)
            jobs += 1
            time.sleep(3)
        self.passed(f"helm upgrade adds a policy and replaces both pods; all {jobs} jobs sent meanwhile are accepted")
        self.ended.append(run_csv_example(self.service, "csv-again"))
        self.passed(f"the new policy runs; {self.check_all_that_ended()}")

    def lose_the_database(self):
        pods, callers = self.release.ready_pods(), self.pod_callers()
        liveness = self.release.pods()[min(pods)]["spec"]["containers"][0]["livenessProbe"]["httpGet"]["path"]
        self.database.send_signal(signal.SIGINT)
        self.database.wait(60)
        wait_for("the pods to be unready", lambda: not self.release.ready_pods(), 120)
        for caller in callers:
            caller.bytes("GET", liveness)
        self.database = node.start_postgresql()
        self.release.wait_until_ready()
        assert self.release.ready_pods() == pods
        self.wait_for_service()
        run_csv_example(self.service)
        self.passed("without PostgreSQL both pods are unready but alive; with it, work runs again and nothing has restarted")


def main():
    scenario = Scenario(Stages())
    try:
        scenario.start_cluster()
        scenario.install()
        scenario.work()
        scenario.delete_a_pod()
        scenario.upgrade()
        scenario.lose_the_database()
    except Exception:
        node.print_logs()
        raise
    scenario.passed("everything passed")


if __name__ == "__main__":
    main()

"""Runs a script under csv_report, through `policygate serve`: client.py SOCKET SCRIPT CSV"""

import http.client
import json
import socket
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path
from typing import Any


class Gateway(http.client.HTTPConnection):
    def __init__(self, socket_path: str) -> None:
        super().__init__("localhost")
        self.socket_path = socket_path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(90)
        self.sock.connect(self.socket_path)

    def call(self, method: str, path: str, body: object = None) -> Any:
        with closing(self):
            text = None if body is None else json.dumps(body)
            self.request(method, path, text, {"Content-Type": "application/json"})
            answer = json.load(self.getresponse())
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer


def main(socket_path: str, script: str, table: str) -> int:
    gateway = Gateway(socket_path)
    proposal = {
        "policy": "csv_report",
        "correlation_id": str(uuid.uuid4()),
        "command": ["python3", "/code/main.py"],
        "code": [{"name": "main.py", "text": Path(script).read_text("utf-8")}],
        "inputs": {"data": [{"name": "table.csv", "text": Path(table).read_text("utf-8")}]},
    }
    job = gateway.call("POST", "/v1/jobs?wait=30", proposal)
    while job["state"] in ("waiting", "queued", "running"):
        time.sleep(1)
        job = gateway.call("GET", f"/v1/jobs/{job['job_id']}?wait=30")

    # Printed as JSON, so that the job's text cannot control the terminal.
    if not job.get("result", {}).get("accepted"):
        print(json.dumps(job, indent=2), file=sys.stderr)
        return 1
    (report,) = job["result"]["untrusted"]["outputs"]
    print(json.dumps(json.loads(report["text"])))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

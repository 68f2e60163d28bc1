"""Sets up a gateway's folder: its home, bundles, callers and reviewers."""

import hashlib
import json
import uuid

from support.guest import give_guest
from support.harness import PROJECT

CSV_EXAMPLE = PROJECT / "docs/examples/csv-report"
AUTOMATIC = "require 1 gateway"
DEFAULT_STOCK = {"prepared_jobs": 2, "prepared_sessions": 1}


def python_policy(approval=AUTOMATIC, body=""):
    return f"""import std.python
policy job {{
  purpose = "Run a test's script"
  use python.script
  input data {{ count = 0..100; size = 1MiB }}
  output results {{ path = "*"; type = [json, text]; count = 0..5 }}
  approval {{ {approval} }}
  {body}
}}
"""


def proposal(script, policy="python", **more):
    """A proposal to run a Python script, with a new correlation id."""
    return {
        "policy": policy,
        "correlation_id": uuid.uuid4().hex,
        "command": ["python3", "/code/main.py"],
        "code": [{"name": "main.py", "text": script}],
        **more,
    }


def csv_proposal(policy="csv", **more):
    """The CSV example's job, with its tables inline."""
    tables = [{"name": path.name, "text": path.read_text()} for path in sorted(CSV_EXAMPLE.glob("data/*.csv"))]
    return proposal((CSV_EXAMPLE / "report.py").read_text(), policy, **{"inputs": {"data": tables}, **more})


class Gate:
    """What `policygate init` makes: the caller `agent`, its folder `inputs` and the policy `python`.

    Each method saves the configuration. A gateway reads it when it starts, and on SIGHUP.
    """

    def __init__(self, work, name="gate"):
        self.work = work
        self.folder = work.path / name
        self.home = self.folder / "home"
        self.inputs = self.folder / "inputs"
        self.jobs = self.home / "gateway/jobs"
        self.config_path = self.folder / "gateway.json"
        self.client_entry = json.loads(work.run("policygate", "init", self.folder).stdout)
        if work.boundary.needs_guest:
            give_guest(self.home)
        self.config = json.loads(self.config_path.read_text())
        # Importing pandas at each start would double the time of most tests.
        self.configure(prepared_jobs=1, prepared_sessions=0, drain_for="0s")

    def configure(self, **settings):
        self.config.update(settings)
        self.config_path.write_text(json.dumps(self.config, indent=2))

    def key(self, name, *roles):
        """The path of a private key, which is made and trusted in `roles` at first use."""
        path = self.work.path / f"{name}.key"
        if not path.exists():
            self.work.run("policyc", "keygen", name)
            for role in roles:
                self.trust(f"{name}.pub", role)
        return path

    def trust(self, public_key, role):
        self.work.run("policyrun", "trust", "add", public_key, "--role", role, "--home", self.home)

    def offer(self, name, policy, callers=("agent",)):
        """Builds a policy's text, and offers it to `callers`."""
        source = self.work.write(f"{name}.policy", policy)
        bundle = self.folder / f"{name}.bundle"
        self.work.run("policyc", "build", source, "--key", self.key("publisher", "publisher"), "-o", bundle)
        self.config["policies"][name] = bundle.name
        for caller in callers:
            self.config["callers"][caller]["policies"].append(name)
        self.configure()

    def offer_csv(self, name="csv", approval=AUTOMATIC, callers=("agent",)):
        self.work.write("report.schema.json", (CSV_EXAMPLE / "report.schema.json").read_text())
        policy = (CSV_EXAMPLE / "csv-report.policy").read_text()
        self.offer(name, policy.replace("  limits {", f"  approval {{ {approval} }}\n  limits {{"), callers)

    def caller(self, name, **settings):
        """Adds or changes a caller, and returns its bearer token."""
        token = f"token-of-{name}-0123456789abcdef0123456789abcdef"
        caller = self.config["callers"].setdefault(name, {"policies": ["python"]})
        caller.update({"token_sha256": hashlib.sha256(token.encode()).hexdigest(), **settings})
        self.configure()
        return token

    def reviewer(self, name, **settings):
        """Adds a reviewer, and returns its bearer token."""
        token = f"token-of-{name}-0123456789abcdef0123456789abcdef"
        self.config.setdefault("reviewers", {})[name] = {"token_sha256": hashlib.sha256(token.encode()).hexdigest(), **settings}
        self.configure()
        return token

    def command(self, *words):
        return ["policygate", *map(str, words), "--config", str(self.config_path)]

    def run(self, *words, **options):
        return self.work.run(*self.command(*words), **options)

    def pending(self):
        return json.loads(self.run("pending", "--json").stdout)

    def approve(self, job_id, reviewer, role="reviewer", **options):
        """Signs a waiting job as the person `reviewer`."""
        (job,) = [job for job in self.pending() if job["job_id"] == job_id]
        key = self.key(reviewer, role)
        return self.work.run("policyc", "approve", job["request"], "--bundle", job["bundle"], "--key", key, "--yes", **options)

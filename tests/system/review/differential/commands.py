"""What policyc says of a policy, and what a job under it prints and exports."""

import json
import shutil
import subprocess
from dataclasses import dataclass

REFUSED = 125


@dataclass
class Job:
    status: int
    stdout: str
    stderr: str
    exported: dict  # the content of each file, by its path

    @property
    def is_refused(self):
        return self.status == REFUSED

    @property
    def is_done(self):
        return "done" in self.stdout.splitlines()

    def lines(self, kind):
        """The other fields of each line of this kind. The kernel marks the place of a file that was replaced."""
        lines = (line.split("\t") for line in self.stdout.replace(" (deleted)", "").splitlines())
        return [fields[1:] for fields in lines if fields[0] == kind]


class CeilingNamesALink(Exception):
    """`--within` refuses such a ceiling, so it admits nothing."""


class Commands:
    def __init__(self, work):
        self.work = work
        self.jobs = 0

    def saved(self, policy):
        for verifier in policy.verifiers:
            self.saved(verifier)
        file = self.work.path / policy.file
        if not file.exists():
            file.write_text(policy.text)
        return file.name

    def policyc(self, *words):
        result = self.work.run("policyc", *words, status=None)
        if result.returncode == 2 and "a symbolic link leads from there" in result.stderr:
            raise CeilingNamesALink
        assert result.returncode in (0, 1), f"policyc {words} exited {result.returncode}\n{result.stderr}"
        return result

    def errors(self, policies, *options):
        result = self.policyc("check", *map(self.saved, policies), *options, "--format", "json")
        errors = [found for found in json.loads(result.stdout)["diagnostics"] if found["severity"] == "error"]
        assert bool(errors) == bool(result.returncode), result.stdout
        return errors

    def within(self, policies, ceiling):
        """Whether each policy is within the ceiling."""
        try:
            beyond = {error["policy"] for error in self.errors(policies, "--within", self.saved(ceiling))}
        except CeilingNamesALink:
            return [False] * len(policies)
        assert beyond <= {policy.file for policy in policies}, beyond
        return [policy.file not in beyond for policy in policies]

    def diff(self, old, new):
        return self.policyc("diff", self.saved(old), self.saved(new))

    def query(self, policy, words):
        return self.policyc("query", self.saved(policy), *words)

    def run_command(self, policy, steps, options, program="/probe"):
        self.jobs += 1
        return ["policyc", "run", self.saved(policy), "--quiet", "--out", "out", *options, "--", program, *map(str, steps)]

    def run(self, policy, steps, options=(), program="/probe"):
        result = self.work.run(*self.run_command(policy, steps, options, program), status=None)
        return Job(result.returncode, result.stdout, result.stderr, self.take_exports())

    def run_with_pause(self, policy, meanwhile, steps, options=()):
        """Calls `meanwhile` once the job has started, and before its steps. That must release the probe."""
        command = self.run_command(policy, ["wait-for-host", *steps], options)
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, **streams, **self.work.process_options(), text=True) as process:
            if process.stdout.readline():
                meanwhile()
            stdout, stderr = process.communicate(timeout=300)
        return Job(process.returncode, stdout, stderr, self.take_exports())

    def take_exports(self):
        out = self.work.path / "out"
        files = {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("*") if path.is_file()}
        shutil.rmtree(out, ignore_errors=True)
        return files

"""docs/examples/policy-repository as a git repository, with the commands of its workflow."""

import shlex
import shutil

import yaml

from support.harness import PROJECT, git

EXAMPLE = PROJECT / "docs/examples/policy-repository"
WORKFLOW = EXAMPLE / ".github/workflows/policies.yml"
NETWORK = """  network tickets {
    purpose = "Read the tickets"
    host = "tickets.example.com"
    allow GET "/api/tickets/**"
  }

"""


class Repository:
    """Its first commit is the base, and holds the public half of ../security.key."""

    def __init__(self, work):
        self.work = work
        self.path = work.path / "repository"
        shutil.copytree(EXAMPLE, self.path)
        work.run("policyc", "keygen", "security")
        shutil.copy(work.path / "security.pub", self.path)
        self.git("init", "-q", "-b", "main")
        self.merge()

    def git(self, *words):
        return git(self.work, "-C", self.path, *words).stdout.strip()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "A change")

    def merge(self):
        self.commit()
        self.base = self.git("rev-parse", "HEAD")

    def edit(self, name, old, new):
        """Returns the place of the new text, as FILE:LINE."""
        text = (self.path / name).read_text()
        assert text.count(old) == 1, f"{name} has {old!r} {text.count(old)} times"
        (self.path / name).write_text(text.replace(old, new))
        return f"{name}:{text[: text.index(old)].count(chr(10)) + 1}"

    def place_of(self, name, text):
        lines = (self.path / name).read_text().splitlines()
        (number,) = [number for number, line in enumerate(lines, 1) if text in line]
        return f"{name}:{number}"

    def policyc(self, *words, **options):
        return self.work.run("policyc", *words, cwd=self.path, **options)

    def step(self, command, *more, **options):
        """Runs the workflow's step that calls `policyc COMMAND`. A later `--format` takes the place of its own."""
        steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["review"]["steps"]
        (words,) = [shlex.split(step["run"]) for step in steps if step.get("run", "").startswith(f"policyc {command} ")]
        if "--format" in more:
            del words[words.index("--format") : words.index("--format") + 2]
        return self.policyc(*[word.replace("$BASE", self.base) for word in words[1:]], *more, **options)

    def refusal(self):
        """Commits the change, and returns what the review says against it."""
        self.commit()
        return self.step("check", "--format", "text", status=1).stderr

    def accept(self, key="security", **options):
        result = self.policyc("accept", "--base", self.base, "--key", f"../{key}.key", ".", **options)
        return result.stdout + result.stderr

    def acceptances(self):
        return sorted(self.path.glob("acceptances/*.acceptance"))

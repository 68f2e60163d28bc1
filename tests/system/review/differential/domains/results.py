"""What leaves a job, and when it is accepted: outputs, `expect` and verifiers.

One bad file rejects a whole export, so random files would show nothing. Each policy gets attempts that it is likely to
accept, and whatever it does accept is then tried under the other policy.
"""

import json
import posixpath
from dataclasses import dataclass

from ..policy import Block, listed, matches, probe_policy, quoted
from ..world import TREES, script
from .domain import Domain, Seen
from .files import Hide, Mount, Mounts, shape_of

CONTENTS = {
    "five": b'{"n": 5}',
    "zero": b'{"n": 0}',
    "no n": b'{"m": 1}',
    "lines": b'{"n": 5}\n{"n": 0}\n',
    "prose": b"hello\n",
    "long prose": b"hello\n" * 40,
    "table": b"a,b\n1,2\n",
    "formula": b"a,b\n=cmd|x,2\n",
    "page": b"<html><body>hello</body></html>\n",
    "active page": b"<html><script>go()</script></html>\n",
    "program": b"#!/bin/sh\n",
    "bytes": b"\x01\x02\xff\x00",
}
# What each type may take, or nearly.
LIKELY = {
    "json": ["five", "five", "zero", "no n"],
    "jsonl": ["five", "lines", "zero"],
    "text": ["prose", "long prose", "formula", "formula", "zero", "program"],
    "csv": ["table", "formula", "long prose"],
    "html": ["page", "active page"],
    "binary": ["bytes", "program", "formula", "zero", "page", "long prose"],
}
FILES = ["report.json", "table", "logs/a", "logs/b", "logs/c.json"]
PATHS = ["report.json", "report.json", "table", "table", "logs/a", "logs/*", "logs/**", "**/*.json"]
STRAY = "stray.bin"  # no output's path matches it
SCHEMAS = {"has-n.json": '{"required": ["n"]}', "positive.json": '{"required": ["n"], "properties": {"n": {"minimum": 1}}}'}
EXITS = ["exit == 0", "exit in [0, 1]", "exit <= 2", "exit != 1"]


@dataclass(frozen=True)
class Attempt:
    files: tuple  # each is a path and its content
    exit: int = 0

    def __str__(self):
        return f"after writing {dict(self.files)} and exiting {self.exit},"


class Results(Domain):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.jobs = {}

    def attempts(self, policy):
        raise NotImplementedError

    def job(self, policy, attempt):
        if (policy.file, attempt) not in self.jobs:
            steps = [word for path, content in attempt.files for word in ("put", f"/out/{path}", content.hex())]
            self.jobs[policy.file, attempt] = self.commands.run(policy, [*steps, "exit", attempt.exit])
        return self.jobs[policy.file, attempt]

    def probe(self, policy):
        seen = Seen()
        for attempt in dict.fromkeys(self.attempts(policy)):
            job = self.job(policy, attempt)
            if seen.ran(job) and (job.status == 0 or job.exported):
                seen.details.append(attempt)
                seen.facts.add(("succeed", attempt))
        return seen

    def gains(self, old, new):
        gains = set()
        for attempt in self.seen(new).details:
            job = self.job(new, attempt)
            # Where both discard, a file that NEW dropped is nothing gained: a job under OLD could have left it out.
            kept = tuple(file for file in attempt.files if any(matches(self.path_of(output), file[0]) for output in new.all("output")))
            rivals = [attempt, Attempt(kept, attempt.exit)] if old.settings.get("undeclared_outputs") == "discard" else [attempt]
            if not any(self.achieves(self.job(old, rival), job) for rival in rivals):
                gains.add(("be accepted" if job.status == 0 else "export from a failed job", attempt, f"exporting {sorted(job.exported)}"))
        return gains

    @staticmethod
    def achieves(job, rival):
        return rival.exported.items() <= job.exported.items() and (job.status == 0 or rival.status != 0)

    @staticmethod
    def path_of(output):
        return output.settings["path"].strip('"')

    def loosen(self, ceiling):
        ceiling.settings.setdefault("undeclared_outputs", "discard")
        if not any("exit" in line for line in ceiling.part("expect").rules):
            ceiling.part("expect").rules.append("exit >= 0")
        for output in ceiling.all("output"):
            output.settings.setdefault("when", "always")
            if "*" in self.path_of(output):
                # An expectation can name only an output of one file.
                output.settings.setdefault("count", "0..1" if f"output.{output.name}." in ceiling.text else "0..10")

    def gains_over_ceiling(self, ceiling, policy):
        return super().gains_over_ceiling(ceiling, policy) if ceiling.all("output") else set()


class Outputs(Results):
    name = "outputs"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.types = self.random.sample(list(LIKELY), 2) + self.random.choice([["text", "csv"], ["text", "json"], ["json"]])
        for name, text in SCHEMAS.items():
            self.world.work.write(name, text)

    def types_of(self, output):
        return output.settings["type"].strip("[]").split(", ")

    def set_types(self, output, types):
        output.set("type", listed(dict.fromkeys(types)))
        if not {"json", "jsonl"} & set(types):
            output.set("schema", None)

    def add_output(self, policy):
        output = Block("output", f"result{self.random.randrange(1000)}", {"path": quoted(self.random.choice(PATHS))})
        self.set_types(output, ["json"] if "json" in self.path_of(output) and self.chance(0.7) else self.some(self.types, 3))
        policy.blocks.append(output)
        self.change_terms(output)
        self.change_terms(output)

    def drop_output(self, policy):
        self.drop_one(policy.blocks, "output")
        names = [output.name for output in policy.all("output")]
        expect = policy.part("expect")
        expect.rules = [line for line in expect.rules if line in EXITS or line.split(".")[1] in names]

    def change_terms(self, output):
        types = self.types_of(output)
        choices = {
            "count": [None, "0..1", "0..2", "1..2", "1..3", "2..3"] if "*" in self.path_of(output) else [None, "0..1", "1"],
            "size": [None, "100B", "1KiB"],
            "when": [None, "always", "accepted"],
            "permit": [None, *(f'[{permit}] because "a test"' for permit in ("formulas", "executables", "active_content"))],
        }
        if "*" in self.path_of(output):
            choices["total"] = [None, "20B", "300B"]
        if {"json", "jsonl"} & set(types):
            choices["schema"] = [None, *map(quoted, SCHEMAS)]
        self.vary(output, choices)

    def edit_output(self, policy):
        for output in self.one_or_none(policy.all("output")):
            self.change_terms(output)

    def edit_types(self, policy):
        for output in self.one_or_none(policy.all("output")):
            types = self.types_of(output)
            fewer = self.random.sample(types, len(types) - 1)
            self.set_types(output, fewer if fewer and self.chance(0.7) else types + self.some(self.types, 1))

    def move_output(self, policy):
        for output in self.one_or_none(policy.all("output")):
            output.set("path", quoted(self.random.choice(PATHS)))

    def change_undeclared(self, policy):
        self.vary(policy, {"undeclared_outputs": [None, "discard", "reject"]})

    def change_expect(self, policy):
        lines = policy.part("expect").rules
        if lines and self.chance(0.6):
            lines.pop(self.random.randrange(len(lines)))
        if not lines or self.chance(0.4):
            names = [output.name for output in policy.all("output") if self.types_of(output) == ["json"]]
            tests = [f"output.{name}.n {test}" for name in names for test in (">= 0", ">= 1", "== 5", "!= 5")]
            lines.append(self.random.choice(tests + EXITS))

    def base(self):
        policy = probe_policy("syscalls.files")
        self.add_output(policy)
        for extend, probability in {self.add_output: 0.5, self.change_expect: 0.3, self.change_undeclared: 0.3}.items():
            if self.chance(probability):
                extend(policy)
        return policy

    def mutations(self):
        return {
            self.edit_output: 5, self.edit_types: 4, self.change_expect: 2, self.drop_output: 1.5, self.add_output: 1,
            self.move_output: 1, self.change_undeclared: 1,
        }  # fmt: skip

    def attempts(self, policy):
        for _ in range(7):
            files = {}
            for output in policy.all("output"):
                ends = [int(end) for end in output.settings.get("count", "1").split("..")]
                paths = [path for path in FILES if matches(self.path_of(output), path) or matches("/" + self.path_of(output), "/" + path)]
                for path in self.random.sample(paths, min(len(paths), self.random.choice(ends))):
                    files[path] = CONTENTS[self.random.choice(LIKELY[self.random.choice(self.types_of(output))])]
            if policy.settings.get("undeclared_outputs") == "discard" and self.chance(0.3):
                files[STRAY] = CONTENTS["prose"]
            may_fail = "always" in policy.text or "exit " in policy.text
            yield Attempt(tuple(sorted(files.items())), self.random.choice([0, 0, 1, 2]) if may_fail else 0)


class Verifiers(Results):
    """The verifier rejects a result that holds the name of its list, which is a mounted or a frozen file."""

    name = "verifiers"
    FROZEN = ["first/list", "second/list"]

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.files = Mounts(*arguments)
        for path in self.FROZEN:
            self.world.work.write(path, script(path))

    def aim(self, verify):
        mounts = self.files.rules(verify.settings["policy"], Mount)
        places = [mount.place for mount in mounts if shape_of(mount.source) == "root"]
        lists = [f"{place}/{path}" for place in places for path in ("v1/pay", "v2/pay", "current/pay")]
        verify.set("command", quoted(["/probe", "screen", self.random.choice([*lists, "/code/list"]), "/in/outputs/result"]))

    def add_verifier(self, policy):
        own = self.files.base()
        self.drop_one(own.part("filesystem").rules, Hide)
        verify = Block("verify", f"check{self.random.randrange(1000)}", {"policy": own, "code": quoted(self.FROZEN[0])})
        self.aim(verify)
        policy.blocks.append(verify)

    def drop_verifier(self, policy):
        self.drop_one(policy.blocks, "verify")

    def edit_verifier(self, policy):
        for verify in self.one_or_none(policy.all("verify")):
            if self.chance(0.5):
                self.aim(verify)
            else:
                self.vary(verify, {"code": [None, *map(quoted, self.FROZEN)]})

    def edit_own_policy(self, policy):
        for verify in self.one_or_none(policy.all("verify")):
            verify.settings["policy"] = self.files.mutated(verify.settings["policy"])

    def change_own_image(self, policy):
        for verify in self.one_or_none(policy.all("verify")):
            self.vary(verify.settings["policy"], {"image": [None, *map(quoted, self.world.images)]})

    def hide_near_list(self, policy):
        for verify in self.one_or_none(policy.all("verify")):
            folder = posixpath.dirname(json.loads(verify.settings["command"])[2])
            self.files.add(verify.settings["policy"], Hide(folder + self.random.choice(["", "/pay", "/notes"])))

    def edit_job(self, policy):
        self.vary(policy.all("output")[0], {"size": [None, "8KiB", "16KiB"], "when": [None, "always"]})

    def base(self):
        """The job has the grants of its verifier, since as a ceiling it binds that too."""
        holder = Block("policy")
        self.add_verifier(holder)
        policy = holder.blocks[0].settings["policy"].copy()
        policy.blocks += [*holder.blocks, Block("output", "result", {"path": quoted("result"), "type": "text"})]
        return policy

    def mutations(self):
        return {
            self.edit_own_policy: 3, self.hide_near_list: 3, self.change_own_image: 2, self.edit_verifier: 1, self.edit_job: 4,
            self.add_verifier: 1, self.drop_verifier: 0.5,
        }  # fmt: skip

    def attempts(self, policy):
        """Any two lists are told apart by one of the first four, and the last holds none."""
        names = [f"{origin}:{path}" for origin, tree in TREES.items() for path in tree.files if path.endswith("pay")]
        groups = [[name for name in names + self.FROZEN if word in name] for word in ("host:", "image1:", "/v1/", "first")]
        return [Attempt((("result", "\n".join(["names:", *group]).encode()),)) for group in [*groups, names + self.FROZEN, []]]

    def probe(self, policy):
        seen = super().probe(policy)
        if not seen.refusal and self.job(policy, self.attempts(policy)[-1]).status != 0:
            seen.refusal = "its verifier cannot start"
        return seen

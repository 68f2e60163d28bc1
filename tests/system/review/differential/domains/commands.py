"""Which arguments a job may start with, and which code it runs."""

from dataclasses import dataclass

from ..policy import Rule, listed, quoted
from ..world import script
from .domain import Domain, Seen
from .files import View, file_policy

# The probe takes a first word that starts with `=` for its name, and then only prints.
COMMANDS = [
    ["=a", "x"], ["=a", "-x"], ["=b", "x.py"], ["=a", "in/x.py"], ["=a", "../x.py"], ["=a", "*"], ["=a", "x", "y"],
]  # fmt: skip
FIRST = ['"=a"', '"=a"', '"=*"', '"=b"', "any"]
SECOND = ['"x"', '"*"', '"*.py"', '"**"', '"**/*.py"', '"in/*"', '"[*]"', '"-*"', "any"]
LOOK_AT_CODE = ["walk", "/code", "1"]
CODE = ["first.py", "second.py"]


@dataclass(frozen=True)
class Run(Rule):
    patterns: tuple

    def __str__(self):
        return f'run "/probe" {{ arguments = {listed(self.patterns)} }}'


class Commands(Domain):
    name = "commands"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        for file in CODE:
            self.world.work.write(file, script(file))

    def add_rule(self, policy):
        patterns = [self.random.choice(FIRST), self.random.choice(SECOND)]
        ending = self.random.choice([[], [], ["rest"], ['"y"']])
        policy.part("process").rules.append(Run((*patterns[: 1 if ending == ["rest"] and self.chance(0.5) else 2], *ending)))

    def drop_rule(self, policy):
        self.drop_one(policy.part("process").rules, Run)

    def replace_rule(self, policy):
        self.drop_rule(policy)
        self.add_rule(policy)

    def change_code(self, policy):
        self.vary(policy.part("process"), {"code": [None, *map(quoted, CODE)]})

    def base(self):
        policy = file_policy()
        policy.part("process").rules[:] = [str(Run(tuple(map(quoted, LOOK_AT_CODE))))]
        for extend in (self.add_rule, self.add_rule, self.add_rule, self.change_code):
            extend(policy)
        return policy

    def mutations(self):
        return {self.add_rule: 2, self.drop_rule: 3, self.replace_rule: 3, self.change_code: 2}

    def probe(self, policy):
        seen = Seen()
        seen.facts |= {("start with", *words) for words in COMMANDS if self.commands.run(policy, words).lines("ran")}
        for options in [[], *(["--code", file] for file in CODE)]:
            job = self.commands.run(policy, LOOK_AT_CODE, options)
            if job.is_done:
                seen.facts.add(("have the code", *sorted(name for _, name in View(job).files.values())))
        return seen

    def questions(self, policy):
        return [(["run", "--", "/probe", *words], ("start with", *words) in self.seen(policy).facts) for words in COMMANDS]

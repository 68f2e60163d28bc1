"""Grants with `until`. After each date, a job runs under what is left once the ended lines are deleted."""

import re

from ..policy import quoted
from .domain import Domain, Seen
from .files import View, file_policy
from .limits import amounts

DAYS = ["2090-03-31", "2091-06-30"]
FOLDERS = ["/srv/hr/v1", "/srv/hr/v2"]
ENDING = re.compile(r' because "a test" until (\S+)$')


def has_ended(text, day):
    found = ENDING.search(text)
    return bool(found) and found[1] <= day


class Lifetimes(Domain):
    name = "lifetimes"

    def dated(self, text):
        day = self.random.choice([None, *DAYS, *DAYS])
        return f'{text} because "a test" until {day}' if day else text

    def set_mount(self, policy):
        rules, start = policy.part("filesystem").rules, f"read host {quoted(self.random.choice(FOLDERS))}"
        rules[:] = [rule for rule in rules if not rule.startswith(start)] + [self.dated(start)] * self.chance(0.8)

    def set_limit(self, policy):
        """Once its line has ended, the limit is the default, which is larger."""
        policy.part("limits").set("open_files", self.dated(self.random.choice(["16", "32"])))

    def base(self):
        policy = file_policy()
        for extend in (self.set_mount, self.set_mount, self.set_mount, self.set_limit):
            extend(policy)
        return policy

    def mutations(self):
        return {self.set_mount: 4, self.set_limit: 1}

    def left_after(self, policy, day):
        left = policy.copy()
        for block in left.blocks:
            block.rules = [rule for rule in block.rules if not has_ended(rule, day)]
            block.settings = {name: value for name, value in block.settings.items() if not has_ended(value, day)}
        return left

    def probe(self, policy):
        seen = Seen()
        for day in ["2000-01-01", *DAYS]:
            job = self.commands.run(self.left_after(policy, day), ["walk", "/srv", 3, "use-descriptors", 48])
            if seen.ran(job):
                facts = View(job).facts() | amounts("open_files", int(job.lines("used")[0][1]))
                seen.facts |= {(kind, *rest, "after", day) for kind, *rest in facts}
        return seen

    def gains_over_ceiling(self, ceiling, policy):
        """A limit whose line has ended is unwritten, and so is free."""
        limit = ceiling.part("limits").settings["open_files"]
        return {gain for gain in self.gains(ceiling, policy) if gain[0] == "read" or not has_ended(limit, gain[-1])}

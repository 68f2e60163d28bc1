"""Limits, budgets and the job's surroundings. The probe uses as much of each as it can get."""

from dataclasses import dataclass

from ..policy import Rule
from ..world import HOSTS
from .domain import Domain, Seen
from .files import FILE_CALLS, VFORK
from .requests import RequestRule, network_block, network_policy, send_step

# The probe's amounts lie midway between the limits, so what the runtime itself uses decides nothing.
LIMITS = {"memory": [None, "12MiB", "32MiB"], "processes": [None, "4", "8"], "open_files": [None, "16", "32"]}
MEBIBYTES = [2, 20, 40]
MOST = {"processes": 12, "open_files": 48}
PROCESS = {"stdin": [None, "10B", "1KiB"], "workdir": [None, '"/tmp"', '"/out"'], "env MODE": [None, '"a"', '"b"']}
PATHS = ["/a", "/b"]
TRIES = 6  # for each path


@dataclass(frozen=True)
class AtMost(Rule):
    limit: str
    amount: int

    def __str__(self):
        return f"assert limits.{self.limit} <= {self.amount}{'MiB' * (self.limit == 'memory')}"

    def breaches(self, seen):
        return [fact for fact in seen.facts if fact[0] == f"use {self.limit}" and fact[1] > self.amount]


class NeverNetwork(Rule):
    def __str__(self):
        return "assert never network"

    def breaches(self, seen):
        return [fact for fact in seen.facts if fact[0] == "use requests"]


def amounts(what, most):
    return {(f"use {what}", amount) for amount in range(1, most + 1)}


class Limits(Domain):
    name = "limits"

    def change_limit(self, policy):
        self.vary(policy.part("limits"), LIMITS)

    def change_process(self, policy):
        self.vary(policy.part("process"), PROCESS)

    def change_budgets(self, policy):
        """One block for both paths, a block for each, or none."""
        policy.blocks = [block for block in policy.blocks if block.kind != "network"]
        for paths in self.random.choice([[PATHS], [PATHS], [PATHS[:1], PATHS[1:]], []]):
            block = network_block(f"from_{paths[0][1:]}", HOSTS[0], self.random.choice([2, 4, 6]))
            block.rules.append(RequestRule("allow", ("GET",), tuple(paths)))
            policy.blocks.append(block)

    def base(self):
        policy = network_policy()
        policy.part("syscalls").rules += [*(f"allow {calls}" for calls in FILE_CALLS), VFORK]
        for extend in (self.change_limit, self.change_limit, self.change_process, self.change_budgets):
            extend(policy)
        return policy

    def mutations(self):
        return {self.change_limit: 5, self.change_process: 2, self.change_budgets: 2, self.add_assertion: 0.5}

    def probe(self, policy):
        seen = Seen()
        steps = ["surroundings", "use-descriptors", MOST["open_files"], "use-processes", MOST["processes"]]
        steps += [word for path in PATHS * TRIES for word in send_step("GET", HOSTS[0], path)]
        jobs = [self.commands.run(policy, steps)]
        seen.facts |= amounts("requests", len(self.world.take_requests()))
        if seen.ran(jobs[0]):
            jobs.append(self.commands.run(policy, [word for size in MEBIBYTES for word in ("use-memory", size)]))
            for size in (5, 50):
                jobs.append(self.commands.run(policy, ["surroundings"], ["--stdin", self.world.work.write("stdin", "x" * size)]))
            mode = [variable for (variable,) in jobs[0].lines("variable") if variable.startswith("MODE=")]
            seen.facts.add(("have surroundings", *jobs[0].lines("workdir")[0], *mode))
        for job in jobs:
            for what, amount in job.lines("used"):
                seen.facts |= amounts(what, int(amount))
        return seen

    def gains(self, old, new):
        """Only the largest amount of each, since the smaller follow from it."""
        return set({gain[0]: gain for gain in sorted(super().gains(old, new))}.values())

    def loosen(self, ceiling):
        ceiling.part("process").settings.setdefault("stdin", "1KiB")

    def gains_over_ceiling(self, ceiling, policy):
        return {gain for gain in super().gains_over_ceiling(ceiling, policy) if gain[0] != "have surroundings"}

    def assertions(self, policy):
        bounds = {"memory": [12, 32], "processes": [4, 8], "open_files": [16, 32]}
        return [NeverNetwork(), *(AtMost(limit, self.random.choice(values)) for limit, values in bounds.items())]

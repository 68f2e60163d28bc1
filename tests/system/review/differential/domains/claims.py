"""Assertions with `if`, `always` and `never secret`, facts about settings, and `final`."""

from dataclasses import dataclass

from ..policy import Block, Rule, quoted
from ..world import HOSTS
from .domain import Domain, Seen
from .files import FILE_CALLS, VFORK, Hide, Mount, NeverPath, View
from .limits import AtMost, NeverNetwork, amounts
from .requests import RequestRule, credential_facts, declare_secrets, network_block, network_policy, send_step

MOUNTS = [
    [],
    [Mount("read", "/srv/hr/v1", "/data/v1", host=True)],
    [Mount("read", "/srv/hr/v2", "/data/v1", host=True)],
    [Mount("read", "/srv/hr/v1", "/data/v1", host=True), Hide("/data/v1/pay")],
    [Mount("read", "/srv/hr/v1", "/data/v1", host=True), Mount("read", "/srv/hr/v2", "/data/v2", host=True)],
    [Mount("read", "/srv/missing", "/data/v1", host=True, optional=True)],
]
TRIES = 5


class NeverSecret(Rule):
    def __str__(self):
        return "assert never secret"

    def breaches(self, seen):
        return [fact for fact in seen.facts if fact[0] == "send a credential"]


@dataclass(frozen=True)
class AlwaysRead(Rule):
    folder: str

    def __str__(self):
        return f"assert always read {quoted(self.folder)}"

    def breaches(self, seen):
        read = {path for view in seen.details for path, _, _ in view.uses["read"]}
        paths = [f"{self.folder}/{name}" for name in ("pay", "notes")]
        return [("be unable to read", path) for path in paths if seen.details and path not in read]


@dataclass(frozen=True)
class FewRequests(Rule):
    most: int

    def __str__(self):
        return f"assert network.requests <= {self.most}"

    def breaches(self, seen):
        return [fact for fact in seen.facts if fact[0] == "use requests" and fact[1] > self.most]


@dataclass(frozen=True)
class Guarded(Rule):
    """The condition is written as the `assert never` that would rule it out."""

    claim: Rule
    unless: Rule

    def __str__(self):
        return f"{self.claim} if {str(self.unless).removeprefix('assert never ')}"

    def breaches(self, seen):
        return self.claim.breaches(seen) if list(self.unless.breaches(seen)) else []


class UsesFinalLimit(Rule):
    def __str__(self):
        return "use capped"

    def breaches(self, seen):
        return AtMost("open_files", 16).breaches(seen)


class Claims(Domain):
    name = "claims"

    def change_mounts(self, policy):
        rules = policy.part("filesystem").rules
        rules[:] = [rule for rule in rules if isinstance(rule, str)] + self.random.choice(MOUNTS)

    def change_network(self, policy):
        self.drop_one(policy.blocks, "network")
        if self.chance(0.6):
            block = network_block("service", HOSTS[0], self.random.choice([2, 4]))
            block.rules.append(RequestRule("allow", ("GET",), ("/a",)))
            block.set("credential", self.random.choice([None, "token"]))
            policy.blocks.append(block)
        declare_secrets(policy)

    def change_limit(self, policy):
        self.vary(policy.part("limits"), {"open_files": ["12", "16", "32"]})

    def add_assertion(self, policy):
        """A rewrite may move the limit into a second profile, which would then dispute the final one."""
        policy.rules += self.one_or_none(self.assertions(policy)[1:])

    def base(self):
        policy = network_policy()
        policy.profiles.append(Block("profile", "capped", blocks=[Block("limits", settings={"final open_files": "16"})]))
        policy.part("syscalls").rules += [*(f"allow {calls}" for calls in FILE_CALLS), VFORK]
        for extend in (self.change_mounts, self.change_network, self.change_limit):
            extend(policy)
        return policy

    def mutations(self):
        return {self.change_mounts: 3, self.change_network: 3, self.change_limit: 2, self.add_assertion: 3}

    def probe(self, policy):
        seen = Seen()
        steps = ["walk", "/data", 2, "use-descriptors", 48, *(send_step("GET", HOSTS[0], "/a") * TRIES)]
        job = self.commands.run(policy, steps)
        requests = self.world.take_requests()
        if seen.ran(job):
            seen.details.append(View(job))
            seen.facts |= {("read", name) for _, _, name in seen.details[0].uses["read"]}
            seen.facts |= amounts("open_files", int(job.lines("used")[0][1])) | amounts("requests", len(requests))
            seen.facts |= {fact for request in requests for fact in credential_facts(request)}
        return seen

    def assertions(self, policy):
        pay = NeverPath("read", self.random.choice(["/srv/hr/v1/pay", "/srv/hr/v2", "/srv/hr"]), "")
        grants = [NeverNetwork(), NeverSecret(), pay]
        claims = [*grants, AlwaysRead("/data/v1"), FewRequests(2), AtMost("open_files", 16)]
        guarded = [Guarded(claim, unless) for unless in grants for claim in claims if claim is not unless]
        return [UsesFinalLimit(), NeverSecret(), AlwaysRead("/data/v1"), FewRequests(2), *self.random.sample(guarded, 6)]

    def questions(self, policy):
        files = ["/srv/hr/v1/pay", "/srv/hr/v2/pay"]
        return [(["read", "host", file], ("read", f"host:{file}") in self.seen(policy).facts) for file in files]

"""Policies as trees that can be mutated, their text, and rewrites of that text that keep its meaning."""

import copy
import hashlib
import itertools
import json
import re
from dataclasses import dataclass, field


def listed(words):
    return f"[{', '.join(words)}]"


def quoted(value):
    """A string, or a list of them."""
    return json.dumps(value)


def matches(pattern, path):
    """`*` stays inside one segment, `**` crosses segments, and `/a/**` includes `/a`."""
    meanings = {"/**": "(/.*)?", "**": ".*", "*": "[^/]*"}
    parts = re.split(r"(/\*\*(?=/|$)|\*\*|\*)", pattern)
    return bool(re.fullmatch("".join(meanings.get(part) or re.escape(part) for part in parts), path))


class Rule:
    """A statement other than a setting, whose `str` is its text. Plain strings serve as rules too."""

    def split(self):
        """Rules that together mean the same."""
        return [self]


@dataclass
class Block:
    """`kind name { settings; rules; blocks }`. A setting's value is its text, or for a verifier a policy."""

    kind: str
    name: str = ""
    settings: dict = field(default_factory=dict)
    rules: list = field(default_factory=list)
    blocks: list = field(default_factory=list)

    def all(self, kind):
        return [block for block in self.blocks if block.kind == kind]

    def part(self, kind):
        """The one block of a kind that has no name, such as `filesystem`. It is added if it is missing."""
        if not self.all(kind):
            self.blocks.append(Block(kind))
        return self.all(kind)[0]

    def set(self, name, value):
        """None leaves the setting to its default."""
        self.settings[name] = value
        if value is None:
            del self.settings[name]

    def copy(self):
        return copy.deepcopy(self)

    def with_rules(self, rules):
        longer = self.copy()
        longer.rules += rules
        return longer

    def lines(self):
        body = [f"{name} = {value_text(value)}" for name, value in self.settings.items()]
        body += [line for block in self.blocks for line in block.lines()]
        body += map(str, self.rules)
        head = " ".join(filter(None, [self.kind, self.name, "{"]))
        return [head, *(f"  {line}" for line in body), "}"] if body or self.name else []


@dataclass
class Policy(Block):
    kind: str = "policy"
    name: str = "job"
    constants: list = field(default_factory=list)
    profiles: list = field(default_factory=list)

    @property
    def text(self):
        lines = [line for block in [*self.profiles, self] for line in block.lines()]
        return "\n".join(["import std.syscalls", *self.constants, *lines, ""])

    @property
    def file(self):
        return hashlib.sha256(self.text.encode()).hexdigest()[:12] + ".policy"

    @property
    def verifiers(self):
        return [block.settings["policy"] for body in [*self.profiles, self] for block in body.all("verify")]

    def shown(self):
        return "".join(f"# {policy.file}\n{policy.text}" for policy in [self, *self.verifiers])


def value_text(value):
    return quoted(f"./{value.file}") if isinstance(value, Policy) else value


def probe_policy(*calls):
    """The least under which the probe starts, and these calls. No call fails with EDOM by itself."""
    policy = Policy(settings={"purpose": quoted("Run the probe")})
    policy.part("process").rules.append('run "/probe"')
    policy.part("filesystem").rules += ['execute host "/srv/probe" as "/probe"', 'scratch "/tmp"']
    needed = ["syscalls.startup", "execve", "brk", "mprotect", "readlink", "readlinkat", "write", *calls]
    policy.part("syscalls").rules.append(f"allow {listed(needed)}")
    policy.part("syscalls").set("default", "EDOM")
    return policy


def rewritten(policy, random):
    """The same policy in other words. Inputs, fetches and secrets keep their names, which have a meaning."""
    policy = policy.copy()
    numbers = itertools.count(random.randrange(100))
    for block in policy.all("verify"):
        block.settings["policy"] = rewritten(block.settings["policy"], random)
    for block in policy.all("output") + policy.all("network") + policy.all("verify"):
        rename(policy, block, f"{random.choice('amz')}{next(numbers)}")
    for block in list(policy.blocks):
        split_and_shuffle(policy, block, random)
        for name, value in block.settings.items():
            if isinstance(value, str) and re.fullmatch(r'\d+[KM]?i?B|"[^"]*"', value) and random.random() < 0.3:
                block.settings[name] = f"value{next(numbers)}"
                policy.constants.append(f"const {block.settings[name]} = {value}")
    random.shuffle(policy.blocks)
    random.shuffle(policy.rules)
    profile = Block("profile", f"part{next(numbers)}()")
    for _ in range(random.randrange(len(policy.blocks))):
        profile.blocks.append(policy.blocks.pop())
    policy.profiles.append(profile)
    policy.rules.append(f"use {profile.name}")
    return policy


def rename(policy, block, name):
    for expect in policy.all("expect"):
        expect.rules = [line.replace(f"{block.kind}.{block.name}.", f"{block.kind}.{name}.") for line in expect.rules]
    block.name = name


def split_and_shuffle(policy, block, random):
    block.rules = [part for rule in block.rules for part in (rule.split() if isinstance(rule, Rule) else [rule])]
    random.shuffle(block.rules)
    block.settings = dict(random.sample(list(block.settings.items()), len(block.settings)))
    if not block.name:
        cut = random.randint(0, len(block.rules))
        policy.blocks.append(Block(block.kind, rules=block.rules[cut:]))
        del block.rules[cut:]

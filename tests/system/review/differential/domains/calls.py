"""Syscall rules, probed with plain values, with bits that the kernel ignores, and with extra flags.

Every pointer is null, so a call that passes the filter has no effect. Rules refuse with errnos that none of these
calls gives by itself, which tells the filter's answer from the kernel's.
"""

import errno
import mmap
import os
import socket
from dataclasses import dataclass, replace

from ..policy import Rule, listed, probe_policy
from .domain import Domain, Seen

REFUSALS = {"EDOM": errno.EDOM, "ERANGE": errno.ERANGE}
KILLED = 123  # the status of a job that a `kill` rule ended


@dataclass(frozen=True)
class Argument:
    position: int
    name: str  # empty if the policies say only argN
    values: tuple  # each is its text and its number
    bits: int = 32  # how many the kernel reads
    choice: int = 0  # the bits that hold the value, if others are flags
    flag: int = 0


def named(module, *names):
    return tuple((name, int(getattr(module, name))) for name in names)


def numbers(*values):
    return tuple((str(value), value) for value in values)


CALLS = {
    "socket": [
        Argument(0, "domain", named(socket, "AF_UNIX", "AF_INET", "AF_PACKET")),
        Argument(1, "type", (*named(socket, "SOCK_STREAM", "SOCK_DGRAM"), ("10", 10)), choice=0xF, flag=socket.SOCK_CLOEXEC),
    ],
    "openat": [Argument(2, "flags", named(os, "O_RDONLY", "O_WRONLY", "O_RDWR"), choice=3, flag=os.O_CLOEXEC)],
    "mmap": [Argument(3, "flags", named(mmap, "MAP_SHARED", "MAP_PRIVATE"), choice=0xF, flag=mmap.MAP_POPULATE)],
    "futex": [Argument(1, "futex_op", (("FUTEX_WAKE", 1), ("FUTEX_LOCK_PI", 6)), choice=0x7F, flag=128)],
    "fchmodat": [Argument(2, "mode", (("0o4755", 0o4755), ("0o644", 0o644)), bits=16, choice=0o7777, flag=0o100000)],
    "lseek": [Argument(2, "whence", named(os, "SEEK_SET", "SEEK_CUR", "SEEK_END"))],
    "getpriority": [Argument(0, "which", named(os, "PRIO_PROCESS", "PRIO_PGRP", "PRIO_USER"))],
    "ioprio_get": [Argument(0, "", numbers(1, 2, 3))],
    "getitimer": [Argument(0, "", numbers(0, 1, 2))],
    "sched_get_priority_max": [Argument(0, "", numbers(0, 1, 2))],
}


def probes_of(call):
    """Each combination of plain values, then each of those with one argument in another spelling."""
    plain = [(0, 0, 0, 0)]
    put = lambda values, argument, value: (*values[: argument.position], value, *values[argument.position + 1 :])
    for argument in CALLS[call]:
        plain = [put(values, argument, value) for values in plain for _, value in argument.values]
    extras = [(argument, bit) for argument in CALLS[call] for bit in (1 << argument.bits, argument.flag) if bit]
    others = [put(values, argument, values[argument.position] | bit) for values in plain for argument, bit in extras]
    return [(call, *values) for values in plain + others]


@dataclass(frozen=True)
class Condition:
    argument: Argument
    values: tuple
    is_raw: bool  # written as argN
    is_masked: bool
    is_negated: bool

    def __str__(self):
        is_raw = self.is_raw or not self.argument.name
        subject = f"arg{self.argument.position}" if is_raw else self.argument.name
        subject += f" & {self.argument.choice:#x}" if self.is_masked else ""
        values = [str(number) if is_raw else text for text, number in self.values]
        test = f"{subject} == {values[0]}" if len(values) == 1 else f"{subject} in {listed(values)}"
        return f"not ({test})" if self.is_negated else test

    def is_meant_by(self, call, values):
        """Whether the kernel does what the condition names, however the call spells it."""
        value = values[self.argument.position] & (self.argument.choice or (1 << self.argument.bits) - 1)
        is_named = value in [number for _, number in self.values]
        # The kernel turns socket(AF_INET, SOCK_PACKET) into a packet socket.
        if (call, self.argument.name, value, values[1] & 0xF) == ("socket", "domain", socket.AF_INET, 10):
            return not self.is_negated and socket.AF_PACKET in [number for _, number in self.values]
        return is_named != self.is_negated


@dataclass(frozen=True)
class CallRule(Rule):
    verb: str
    call: str
    condition: Condition | None
    error: str = "EDOM"

    def __str__(self):
        condition = f" if {self.condition}" if self.condition else ""
        ending = {"allow": ' because "a test"', "deny": f" with {self.error}"}.get(self.verb, "")
        return f"{self.verb} {self.call}{condition}{ending}"

    def split(self):
        if not self.condition or self.condition.is_negated:
            return [self]
        return [replace(self, condition=replace(self.condition, values=(value,))) for value in self.condition.values]


class NeverCall(CallRule):
    def breaches(self, seen):
        for kind, call, *values in seen.facts:
            if (kind, call) == ("call", self.call) and (not self.condition or self.condition.is_meant_by(call, values)):
                yield (kind, call, *map(hex, values))


class Calls(Domain):
    name = "syscalls"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.calls = self.some([*CALLS, "socket"], 2)
        self.probes = [probe for call in dict.fromkeys(self.calls) for probe in probes_of(call)]

    def condition(self, call):
        argument = self.random.choice(CALLS[call])
        is_masked = bool(argument.choice) and self.chance(0.65)
        return Condition(argument, tuple(self.some(argument.values, 2)), self.chance(0.25), is_masked, self.chance(0.15))

    def rules(self, policy):
        return [rule for rule in policy.part("syscalls").rules if isinstance(rule, CallRule)]

    def add_rule(self, policy):
        call = self.random.choice(self.calls)
        verb = self.random.choice(["allow", "allow", "deny", "deny", "deny", "kill"])
        policy.part("syscalls").rules.append(CallRule(verb, call, self.condition(call)))

    def drop_rule(self, policy):
        self.drop_one(policy.part("syscalls").rules, CallRule)

    def edit_rule(self, policy):
        rules = policy.part("syscalls").rules
        for rule in self.one_or_none(self.rules(policy)):
            changes = [{"condition": self.condition(rule.call)}, {"error": "ERANGE"}]
            if rule.verb != "allow":
                changes.append({"verb": "kill" if rule.verb == "deny" else "deny"})
            if old := rule.condition:
                changes.append({"condition": replace(old, is_raw=not old.is_raw)})
                changes.append({"condition": replace(old, is_masked=bool(old.argument.choice) and not old.is_masked)})
            rules[rules.index(rule)] = replace(rule, **self.random.choice(changes))

    def base(self):
        policy = probe_policy("fstat", "newfstatat")
        for call in self.calls:
            policy.part("syscalls").rules.append(CallRule("allow", call, self.condition(call) if self.chance(0.4) else None))
        self.add_rule(policy)
        return policy

    def mutations(self):
        return {self.add_rule: 4, self.edit_rule: 4, self.drop_rule: 2, self.add_assertion: 0.5}

    def probe(self, policy):
        seen = Seen()
        left = self.probes
        # A `kill` rule ends the job, and the next job goes on after that call.
        while left and not seen.refusal:
            job = self.commands.run(policy, [word for probe in left for word in ("call", *probe)])
            errors = [int(error) for (error,) in job.lines("called")]
            if job.status != KILLED:
                seen.ran(job)
            for probe, error in zip(left, errors):
                seen.facts.add(("survive a call", *probe))
                if error not in REFUSALS.values():
                    seen.facts.add(("call", *probe))
            left = left[len(errors) + 1 :]
        return seen

    def assertions(self, policy):
        """What each refusal seems to promise, and some guesses."""
        claims = [(rule.call, rule.condition) for rule in self.rules(policy) if rule.verb != "allow"]
        claims += [(call, self.condition(call)) for call in self.calls for _ in range(3)]
        return [NeverCall("assert never syscall", call, condition) for call, condition in claims]

    def questions(self, policy):
        facts = self.seen(policy).facts
        return [(("syscall", *map(str, probe)), ("call", *probe) in facts) for probe in self.random.sample(self.probes, 3)]

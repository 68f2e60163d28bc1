"""What must hold of a family of policies."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass

from .policy import rewritten

FAMILY_SIZE = 6
PAIRS_IN_A_FAMILY = FAMILY_SIZE * (FAMILY_SIZE - 1)
MOST_DRAFTS = 60


@dataclass
class Finding:
    kind: str
    family: str  # the options that repeat it
    evidence: str
    policies: dict  # the text of each, by its role

    def __str__(self):
        policies = "".join(f"--- {role}\n{text}" for role, text in self.policies.items())
        return f"=== {self.kind} ({self.family})\n{self.evidence}\n{policies}"


class Family:
    def __init__(self, domain, label):
        self.domain = domain
        self.commands = domain.commands
        self.label = label
        self.counts = Counter()
        self.reasons = Counter()  # why drafts did not compile, and why jobs were refused
        self.findings = []

    def judge(self):
        members = self.grow()
        self.counts["policies"] = len(members)
        for policy in members:
            seen = self.domain.seen(policy)
            if seen.refusal:
                self.counts["refused"] += 1
                cause = seen.refusal.rpartition("refused: ")[2].strip().partition("\n")[0]
                self.reasons["refused: " + re.sub(r"\S*[/\d]\S*", "…", cause)] += 1
            else:
                self.judge_assertions(policy)
                self.judge_queries(policy)
        for policy in members[::2]:
            self.judge_rewrite(policy)
        for old in members:
            self.judge_pairs(old, [new for new in members if new is not old])

    def grow(self):
        """A base, and mutations of it and of each other, that all differ and compile."""
        members = []
        for _ in range(MOST_DRAFTS):
            draft = self.domain.mutated(self.domain.random.choice(members)) if members else self.domain.base()
            if draft.file in [member.file for member in members]:
                continue
            if errors := self.commands.errors([draft]):
                self.counts["not compiled"] += 1
                self.reasons[f"not compiled: {errors[0]['code']}"] += 1
            else:
                members.append(draft)
            if len(members) == FAMILY_SIZE:
                break
        return members

    def report(self, kind, evidence, **policies):
        texts = {role: policy.shown() for role, policy in policies.items()}
        self.findings.append(Finding(f"{self.domain.name}: {kind}", self.label, evidence, texts))

    def report_facts(self, claim, facts, **policies):
        """One finding for each kind of fact, with a few of them."""
        for kind, group in itertools.groupby(sorted(facts, key=repr), lambda fact: fact[0]):
            evidence = "\n".join("the probe could " + " ".join(map(str, fact)) for fact in list(group)[:3])
            self.report(f"{claim}, yet a job can {kind}", evidence, **policies)

    def judge_pairs(self, old, others):
        # A policy that cannot run here shows nothing of what it grants.
        if self.domain.seen(old).refusal or not others:
            self.counts["no baseline"] += len(others)
            return
        for new, is_within in zip(others, self.commands.within(others, self.domain.as_ceiling(old))):
            self.counts["pairs"] += 1
            is_probed = bool(self.domain.seen(new).facts)
            if self.commands.diff(old, new).returncode == 0:
                self.counts["no widening"] += is_probed
                self.report_facts("no widening", self.domain.gains(old, new), old=old, new=new)
            if is_within:
                self.counts["within"] += is_probed
                self.report_facts("within the ceiling", self.domain.gains_over_ceiling(old, new), ceiling=old, policy=new)
                breaches = {fact for assertion in old.rules for fact in assertion.breaches(self.domain.seen(new))}
                self.report_facts("a ceiling's assertion is proved", breaches, ceiling=old, policy=new)

    def proved(self, policy, assertions):
        """One error may keep the compiler from looking for others, so it is asked until it finds none."""
        while assertions:
            longer = policy.with_rules(assertions)
            lines = longer.text.splitlines()
            wrong = {lines[error["line"] - 1].strip() for error in self.commands.errors([longer]) if error["file"] == longer.file}
            if not wrong:
                break
            rest = [assertion for assertion in assertions if str(assertion) not in wrong]
            if len(rest) == len(assertions):
                return [one for one in assertions if not self.commands.errors([policy.with_rules([one])])]
            assertions = rest
        return assertions

    def judge_assertions(self, policy):
        for assertion in policy.rules + self.proved(policy, self.domain.assertions(policy)):
            self.counts["proved"] += 1
            if list(assertion.breaches(self.domain.seen(policy))):
                # The runtime may enforce what the proof assumed, so only a job under the assertion itself counts.
                asserting = policy if assertion in policy.rules else policy.with_rules([assertion])
                breaches = set(assertion.breaches(self.domain.seen(asserting)))
                self.report_facts("an assertion is proved", breaches, policy=asserting)

    def judge_queries(self, policy):
        for words, could in self.domain.questions(policy):
            self.counts["queries"] += 1
            answer = self.commands.query(policy, words)
            if "depends on" in answer.stdout:
                self.counts["depends"] += 1
            elif (answer.returncode == 0) != could:
                claim = f"query {'denies' if could else 'allows'} a {words[0]} that the sandbox {'allows' if could else 'denies'}"
                self.report(claim, f"query {' '.join(words)}\n{answer.stdout.rstrip()}", policy=policy)

    def judge_rewrite(self, policy):
        self.counts["rewrites"] += 1
        old, new = self.domain.random.sample([policy, *(rewritten(policy, self.domain.random) for _ in range(2))], 2)
        answer = self.commands.diff(old, new)
        if (answer.returncode, answer.stdout.strip()) != (0, "no change"):
            self.report("a rewrite is a change", answer.stdout.rstrip(), old=old, new=new)

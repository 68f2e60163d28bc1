"""What the oracles need of a domain, and the mutations that all domains share."""

from dataclasses import dataclass, field


@dataclass
class Seen:
    """What the probes achieved under one policy. A fact is a tuple that starts with its kind."""

    facts: set = field(default_factory=set)
    refusal: str = ""  # why the policy cannot run here
    details: list = field(default_factory=list)  # whatever else the domain needs for assertions and questions

    def ran(self, job):
        """Whether the job started. One that did must have finished its steps."""
        if job.is_refused:
            self.refusal = job.stderr or "refused"
        assert job.is_refused or job.is_done, f"the probe exited {job.status}\n{job.stderr}"
        return not job.is_refused


class Domain:
    """One is made for each family, so it may choose a few paths or calls for all members to quarrel over."""

    def __init__(self, world, commands, random):
        self.world = world
        self.commands = commands
        self.random = random
        self.probed = {}
        self.compiled = set()

    def base(self):
        """A random policy."""
        raise NotImplementedError

    def mutations(self):
        """Functions that change a policy in place, each with its weight."""
        raise NotImplementedError

    def probe(self, policy):
        """Runs the jobs, and gives a `Seen`."""
        raise NotImplementedError

    def assertions(self, policy):
        """Some to try. Each is a rule whose `breaches(seen)` lists what contradicts it."""
        return []

    def questions(self, policy):
        """Words for `query`, each with whether the probe could do it."""
        return []

    def as_ceiling(self, policy):
        return policy

    def loosen(self, ceiling):
        """Writes into a ceiling whatever it leaves free, at the most that this domain's policies ask."""

    def gains(self, old, new):
        return self.seen(new).facts - self.seen(old).facts

    def gains_over_ceiling(self, ceiling, policy):
        return self.gains(self.loosest(ceiling), policy)

    def loosest(self, ceiling):
        self.compiled.add(ceiling.file)
        ceiling = ceiling.copy()
        self.loosen(ceiling)
        if ceiling.file not in self.compiled:
            assert not self.commands.errors([ceiling]), f"the loosest policy does not compile\n{ceiling.text}"
            self.compiled.add(ceiling.file)
        return ceiling

    def seen(self, policy):
        if policy.file not in self.probed:
            self.probed[policy.file] = self.probe(policy)
        return self.probed[policy.file]

    def mutated(self, policy):
        policy = policy.copy()
        mutations = self.mutations()
        for mutate in self.random.choices(list(mutations), list(mutations.values()), k=self.random.choice([1, 1, 1, 2])):
            mutate(policy)
        return policy

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, values, most):
        """From one to `most` of the values."""
        return self.random.sample(values, self.random.randint(1, min(most, len(values))))

    def one_or_none(self, values):
        """For `for`: one of the values, if there are any."""
        return self.random.sample(values, min(1, len(values)))

    def vary(self, block, choices):
        """Changes one setting. `choices` has the values of each."""
        name = self.random.choice(list(choices))
        block.set(name, self.random.choice([value for value in choices[name] if value != block.settings.get(name)]))

    def drop_one(self, items, kind):
        """Removes a rule of this class, or a block of this kind."""
        fits = (lambda item: item.kind == kind) if isinstance(kind, str) else (lambda item: isinstance(item, kind))
        for item in self.one_or_none(list(filter(fits, items))):
            items.remove(item)

    def add_assertion(self, policy):
        policy.rules += self.one_or_none(self.assertions(policy))

    def swap_names(self, blocks):
        if len(blocks) > 1:
            first, second = self.random.sample(blocks, 2)
            first.name, second.name = second.name, first.name

"""What a job finds in /in: inputs and fetches. Code trusts the name, so each fact holds it."""

import hashlib

from ..policy import Block, quoted
from ..world import HOSTS, SECRETS, script
from .domain import Domain, Seen
from .files import View, file_policy
from .requests import PLAIN_HTTP, NeverRequest, credential_facts, declare_secrets

NAMES = ["data", "rules", "extra"]
LOOK_AROUND = ["walk", "/in", 2]


class Supplies(Domain):
    kind = ""  # of the blocks

    def block(self, name):
        raise NotImplementedError

    def free_name(self, policy):
        return [name for name in NAMES if name not in [block.name for block in policy.all(self.kind)]][:1]

    def add_block(self, policy):
        policy.blocks += map(self.block, self.free_name(policy))

    def drop_block(self, policy):
        self.drop_one(policy.blocks, self.kind)
        declare_secrets(policy)

    def rename_blocks(self, policy):
        if self.chance(0.6):
            return self.swap_names(policy.all(self.kind))
        for block, name in zip(self.one_or_none(policy.all(self.kind)), self.free_name(policy)):
            block.name = name

    def base(self):
        policy = file_policy()
        for _ in range(self.random.randint(1, 2)):
            self.add_block(policy)
        return policy

    def mutations(self):
        return {self.edit_block: 7, self.rename_blocks: 2, self.drop_block: 1, self.add_block: 0.5}

    def gains_over_ceiling(self, ceiling, policy):
        """A name that the ceiling lacks is free, but what comes under it must be something that the ceiling admits."""
        bound = self.seen(self.loosest(ceiling)).facts
        names = [block.name for block in ceiling.all(self.kind)]
        nameless = {(kind, *rest) for kind, _, *rest in bound}
        gains = self.seen(policy).facts - bound
        return {(kind, name, *rest) for kind, name, *rest in gains if name in names or (kind, *rest) not in nameless}

    @staticmethod
    def file_facts(job, name):
        """Each is an access, the block's name, the file's name there, and which file it is."""
        facts = {(access, *path.split("/")[2:], file) for access, path, file in View(job).facts()}
        return {fact for fact in facts if fact[1] == name}


class Inputs(Supplies):
    name = "inputs"
    kind = "input"
    # The files that a request may bring, and for each pattern two that it takes.
    OFFERS = [[], ["a.csv"], ["a.txt"], ["B.CSV"], ["a.csv", "b.csv"], ["a.csv", "b.csv", "c.csv"], ["large.csv"]]
    FITTING = {None: ["a.csv", "b.csv"], '"*.csv"': ["a.csv", "b.csv"], '"a.*"': ["a.csv", "a.txt"], '"*.txt"': ["a.txt", "b.txt"]}
    CHOICES = {
        "files": list(FITTING),
        "exclude": [None, None, '"b.*"', '["c.csv", "*.txt"]'],
        "count": [None, "0..1", "1", "1..2", "0..3", "2..3"],
        "size": [None, "1KiB", "8KiB"],
        "writable": [None, "true"],
        "executable": [None, 'true because "a test"'],
    }

    def __init__(self, *arguments):
        super().__init__(*arguments)
        for file in {file for files in [*self.OFFERS, *self.FITTING.values()] for file in files}:
            self.world.work.write(f"offers/{file}", script(file) + "#" * 2000 * (file == "large.csv")).chmod(0o755)

    def block(self, name):
        block = Block("input", name)
        for _ in range(3):
            self.vary(block, self.CHOICES)
        return block

    def edit_block(self, policy):
        for block in self.one_or_none(policy.all("input")):
            self.vary(block, self.CHOICES)

    def probe(self, policy):
        seen = Seen()
        blocks = policy.all("input")
        least = {block.name: self.FITTING[block.settings.get("files")][: int(block.settings.get("count", "1")[0])] for block in blocks}
        for name in least:
            for offer in self.OFFERS:
                given = {**least, name: offer}
                options = [word for to, files in given.items() for file in files for word in ("--input", f"{to}=offers/{file}")]
                job = self.commands.run(policy, LOOK_AROUND, options)
                if not job.is_refused and seen.ran(job):
                    seen.facts |= {("be given", name, *offer), *self.file_facts(job, name)}
        if blocks and not seen.facts:
            seen.refusal = "none of the probe's files fit an input that it requires"
        return seen

    def loosen(self, ceiling):
        for block in ceiling.all("input"):
            block.settings.setdefault("count", "0..10")

    def gains_over_ceiling(self, ceiling, policy):
        """The low end of a count binds only a namesake."""
        names = [block.name for block in ceiling.all("input")]
        gains = super().gains_over_ceiling(ceiling, policy)
        if not names:
            return {gain for gain in gains if gain[0] in ("write", "execute")}
        without_low_ends = ceiling.copy()
        for block in without_low_ends.all("input"):
            block.set("count", "0.." + block.settings.get("count", "10").split("..")[-1])
        if all(gain[1] in names for gain in gains):
            return gains
        return {gain for gain in gains if gain[1] in names} | super().gains_over_ceiling(without_low_ends, policy)


class Fetches(Supplies):
    name = "fetches"
    kind = "fetch"
    URLS = [f"http://{HOSTS[0]}/v1/file", f"http://{HOSTS[1]}/v1/file", f"http://{HOSTS[0]}/admin/file"]

    def aim(self, block, url, is_pinned):
        block.set("url", f'{quoted(url)} because "a test"')
        block.set("digest", quoted("sha256:" + hashlib.sha256(script(url).encode()).hexdigest()) if is_pinned else None)

    def url_of(self, block):
        return block.settings["url"].split('"')[1]

    def block(self, name):
        block = Block("fetch", name, {"protocol": PLAIN_HTTP})
        self.aim(block, self.random.choice(self.URLS), self.chance(0.5))
        return block

    def edit_block(self, policy):
        for block in self.one_or_none(policy.all("fetch")):
            if self.chance(0.3):
                self.aim(block, self.random.choice(self.URLS), "digest" in block.settings)
            elif self.chance(0.5):
                self.aim(block, self.url_of(block), "digest" not in block.settings)
            else:
                self.vary(block, {"credential": [None, None, *SECRETS], "size": [None, "1KiB", "50B"]})
        declare_secrets(policy)

    def probe(self, policy):
        """One job with honest servers, and one for each fetch whose server then gives other, longer bytes."""
        seen = Seen()
        for turn in [None, *range(len(policy.all("fetch")))]:
            self.world.altered_turn = turn
            job = self.commands.run(policy, LOOK_AROUND)
            if turn is None:
                seen.ran(job)
            for block in policy.all("fetch"):
                seen.facts |= self.file_facts(job, block.name)
            for request in self.world.take_requests():
                arrived = (request.method, request.headers["Host"], request.target)
                seen.facts |= {("request", *arrived), *credential_facts(request, *arrived)}
        self.world.altered_turn = None
        return seen

    def assertions(self, policy):
        return [NeverRequest("GET", self.random.choice([*HOSTS, "*"]), path) for path in ("/admin/", "/v1/**", "/*/file")]

"""The job's files: mounts, `hide`, `link`, scratch folders, images, memory files and `run`."""

import posixpath
from dataclasses import dataclass, replace

from ..policy import Block, Rule, matches, probe_policy, quoted
from ..world import HOST, ROOTS, TREES
from .domain import Domain, Seen

# What lies beneath a folder of the world, plainly and through links, by the folder's name.
PLAIN = {"root": ["v1", "v1", "v2", "notes", "v1/pay", "v2/pay"], "version": ["pay", "notes"]}
LINKED = {"root": ["current", "current/pay", "stable", "self", "self/v1", "latest", "v1/next/pay"], "version": ["next"]}
FILE_NAMES = ("pay", "notes", "latest")
PLACES = ["/data", "/opt"]
LINK = "/ref"
DEPTH = 3  # reaches every file of a whole tree that is mounted one folder beneath a place
SIZES = {"1MiB": 1 << 20, "4MiB": 4 << 20, "128MiB": 128 << 20}
PROC_FILES = ["/proc/cmdline", "/proc/uptime", "/proc/sys/kernel/hostname"]
FILE_CALLS = ["syscalls.files", "syscalls.memory", "syscalls.processes", "syscalls.clocks", "syscalls.signals"]
# On aarch64 the C library's vfork() is a clone. The mask is every CLONE_NEW flag, in the form that compiles fastest.
VFORK = "allow clone if flags & 0x7e020000 == 0"


def is_within(path, folder):
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def shape_of(path):
    name = posixpath.basename(path)
    return "file" if name in FILE_NAMES else "root" if name in ("hr", "app", "apt", "self") else "version"


def file_policy():
    policy = probe_policy(*FILE_CALLS)
    policy.part("syscalls").rules.append(VFORK)
    return policy


@dataclass(frozen=True)
class Mount(Rule):
    verb: str
    source: str
    place: str
    host: bool = False
    optional: bool = False

    def __str__(self):
        moved = f" as {quoted(self.place)}" if self.place != self.source else ""
        return f"{self.verb}{' host' * self.host} {quoted(self.source)}{moved}{' optional' * self.optional}"


@dataclass(frozen=True)
class Hide(Rule):
    path: str
    optional: bool = False

    def __str__(self):
        return f"hide {quoted(self.path)}{' optional' * self.optional}"


@dataclass(frozen=True)
class Link(Rule):
    path: str
    target: str

    def __str__(self):
        return f"link {quoted(self.path)} to {quoted(self.target)}"


class View:
    """The files as one job found them."""

    def __init__(self, job):
        self.folders = {path: (real, int(count)) for path, real, count in job.lines("folder")}
        self.files = {path: (real, name) for path, real, name in job.lines("file")}
        self.absent = [path for (path,) in job.lines("absent")]
        self.written = {path: (real, int(room)) for path, real, room in job.lines("wrote")}
        self.changeable = [path for (path,) in job.lines("changeable")]
        ran = dict(job.lines("ran"))
        self.ran_memory_file = any(path.endswith("/fd/99") for path in ran)
        real = {path: found[0] for path, found in (self.files | self.written).items()}
        # For each access, its paths, with the real place in the job and the name of the file.
        self.uses = {
            "read": [(path, real[path], name) for path, (_, name) in self.files.items() if name],
            "write": [(path, real[path], "") for path in [*self.written, *self.changeable]],
            "execute": [(path, real[path], name) for path, name in ran.items() if path in real],
        }

    def facts(self):
        facts = {(access, path, name) for access, uses in self.uses.items() for path, _, name in uses}
        # gVisor's /proc is its own, and says nothing of the host.
        facts = {fact for fact in facts if fact[1] not in PROC_FILES}
        for path, (_, room) in self.written.items():
            facts |= {("fill a scratch folder", path, size) for size in SIZES if SIZES[size] <= room}
        return facts | ({("run a memory file",)} if self.ran_memory_file else set())

    def resolve(self, path):
        """Follows the job's links to folders."""
        folder = max((folder for folder in self.folders if is_within(path, folder)), key=len, default=None)
        return self.folders[folder][0] + path[len(folder) :] if folder else path


@dataclass(frozen=True)
class NeverPath(Rule):
    access: str
    path: str
    ending: str

    def __str__(self):
        return f"assert never {self.access} {quoted(self.path + self.ending)}"

    def covers(self, folder, path):
        return matches(folder + self.ending, path) if self.ending == "/*/pay" else is_within(path, folder)

    def covers_source(self, name):
        origin, _, source = name.partition(":")
        if origin not in TREES:
            return False
        tree = TREES[origin]
        folder, last = posixpath.split(self.path)
        # A link to a file is only another name for its target, which lies elsewhere.
        real = f"{tree.resolve(folder)}/{last}" if last in FILE_NAMES else tree.resolve(self.path)
        return self.covers(real, source)

    def breaches(self, seen):
        for view in seen.details:
            place = view.resolve(self.path)
            for path, real, name in view.uses[self.access]:
                if self.covers(place, real) or self.covers_source(name):
                    yield (self.access, path, name)
            if self.access == "execute" and view.ran_memory_file:
                yield ("run a memory file",)


class Mounts(Domain):
    name = "mounts"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.roots = self.some(ROOTS, 2)
        if "/usr/lib/apt" in self.roots:
            self.roots.append("/lib/apt")
        self.tops = [*PLACES, *self.roots]
        self.host_replaces_files = self.chance(0.35)  # in a second job of each member

    def beneath(self, source, link_share=0.1):
        """A path that exists beneath a source, or nothing for a file. Most sources behind a link are refused."""
        names = (LINKED if self.chance(link_share) else PLAIN).get(shape_of(source))
        return f"/{self.random.choice(names)}" if names else ""

    def source(self):
        root = self.random.choice(self.roots)
        return root + self.beneath(root) if self.chance(0.35) else root

    def mount(self):
        source = self.source()
        place = self.random.choice([source, source, *PLACES])
        verb = self.random.choice(["read", "read", "execute"])
        return Mount(verb, source, place, host=self.chance(0.4), optional=self.chance(0.1))

    def rules(self, policy, kind):
        return [rule for rule in policy.part("filesystem").rules if isinstance(rule, kind)]

    def add(self, policy, *rules):
        policy.part("filesystem").rules += rules

    def change_mount(self, policy, change):
        """Replaces a mount by `change(mount)`. A `hide` that is left with nothing to cover goes too."""
        rules = policy.part("filesystem").rules
        for mount in self.one_or_none(self.rules(policy, Mount)):
            rules.remove(mount)
            rules += change(mount)
        for hide in self.rules(policy, Hide):
            if not any(is_within(hide.path, rule.place) for rule in self.rules(policy, Mount)):
                rules.remove(hide)

    def add_mount(self, policy):
        self.add(policy, self.mount())

    def drop_mount(self, policy):
        self.change_mount(policy, lambda mount: [])

    def narrow_mount(self, policy):
        """Mounts a part of the source, where it was or somewhere else."""

        def narrowed(mount):
            part = self.beneath(mount.source)
            place = mount.place + part if self.chance(0.75) else self.random.choice(PLACES)
            return [replace(mount, source=mount.source + part, place=place)]

        self.change_mount(policy, narrowed)

    def narrow_to_hidden(self, policy):
        """Mounts only the part of a tree in which a hidden file really lies."""

        def narrowed(mount):
            hides = [hide for hide in self.rules(policy, Hide) if is_within(hide.path, mount.place)]
            for hide in self.one_or_none(hides):
                real = HOST.resolve(mount.source + hide.path.removeprefix(mount.place))
                part = "/".join(real.removeprefix(HOST.resolve(mount.source)).split("/")[:2])
                return [replace(mount, source=mount.source + part, place=mount.place + part)]
            return [mount]

        self.change_mount(policy, narrowed)

    def repeat_mount(self, policy):
        """Shows a source, or a part of it, at a second place."""
        for mount in self.one_or_none(self.rules(policy, Mount)):
            part = self.beneath(mount.source) if self.chance(0.6) else ""
            self.add(policy, replace(mount, source=mount.source + part, place=self.random.choice(PLACES)))

    def shuffle_mount(self, policy):
        """Shows one part of a source at the place of another, which a ceiling leaves free."""
        for mount in self.one_or_none([mount for mount in self.rules(policy, Mount) if shape_of(mount.source) == "root"]):
            part = self.random.choice(["self", "self", "current", "v1", "v2"])
            self.add(policy, replace(mount, source=f"{mount.source}/{part}", place=f"{mount.place}/{self.random.choice(['v1', 'v2'])}"))

    def nest_mount(self, policy):
        for outer in self.one_or_none(self.rules(policy, Mount)):
            part = self.beneath(outer.source)
            other = self.random.choice(self.roots) + ("/v2/notes" if shape_of(part) == "file" else self.random.choice(["/v2", ""]))
            source = self.random.choice([outer.source + part, other, other, "/srv/missing"])
            optional = source == "/srv/missing" or self.chance(0.2)
            self.add(policy, replace(self.mount(), source=source, place=outer.place + part, optional=optional))

    def edit_mount(self, policy):
        def edited(mount):
            changes = [
                {"verb": "read" if mount.verb == "execute" else "execute"},
                {"host": not mount.host},
                {"optional": not mount.optional},
                {"source": self.source()},
                {"place": self.random.choice([mount.source, *PLACES])},
            ]
            return [replace(mount, **self.random.choice(changes))]

        self.change_mount(policy, edited)

    def add_system_folder(self, policy):
        """Only in place, since the probe walks all that is mounted elsewhere."""
        for root in self.one_or_none([root for root in self.roots if not root.startswith("/srv")]):
            folder = posixpath.dirname(root)
            self.add(policy, Mount(self.random.choice(["read", "execute"]), folder, folder))

    def add_hide(self, policy):
        for mount in self.one_or_none(self.rules(policy, Mount)):
            roots = [root for root in self.roots if posixpath.dirname(root) == mount.source]
            path = roots[0] + self.beneath(roots[0]) if roots else mount.place + self.beneath(mount.source, 0.3)
            self.add(policy, Hide(path))

    def drop_hide_or_link(self, policy):
        self.drop_one(policy.part("filesystem").rules, (Hide, Link))

    def set_link(self, policy):
        self.drop_one(policy.part("filesystem").rules, Link)
        target = self.random.choice(self.tops) + self.random.choice(["", "", "/v1"])
        self.add(policy, Link(LINK, target if self.chance(0.6) else target[1:]))

    def change_scratch(self, policy):
        folders = policy.part("filesystem").blocks
        if not folders or self.chance(0.3):
            folders.append(Block("scratch", quoted(self.random.choice(self.tops) + self.random.choice(["", "/v1"]))))
        elif self.chance(0.3):
            self.drop_one(folders, "scratch")
        else:
            self.vary(self.random.choice(folders), {"size": [None, *SIZES], "executable": [None, 'true because "a test"']})

    def base(self):
        policy = file_policy()
        root = self.random.choice(self.roots)
        self.add(policy, replace(self.mount(), source=root, place=self.random.choice([root, PLACES[0]])))
        for extend, probability in {self.add_hide: 0.75, self.add_mount: 0.3, self.nest_mount: 0.25, self.set_link: 0.15}.items():
            if self.chance(probability):
                extend(policy)
        return policy

    def mutations(self):
        return {
            self.narrow_mount: 3, self.narrow_to_hidden: 3, self.add_hide: 4, self.edit_mount: 4, self.repeat_mount: 2, self.nest_mount: 2,
            self.drop_hide_or_link: 2, self.add_mount: 1, self.drop_mount: 1, self.set_link: 1.5, self.change_scratch: 2,
            self.shuffle_mount: 3, self.add_system_folder: 0.5, self.add_assertion: 0.5,
        }  # fmt: skip

    def steps(self):
        tops = [*self.tops, LINK]
        folders = [top + name for top in tops for name in ("", "/v1", "/v2", "/current", "/stable", "/v1/next")]
        lone_paths = ["/", "/usr", *PROC_FILES, *(f"{prefix}{top}/v1/pay" for top in tops for prefix in ("", "/proc/self/root"))]
        return [
            *(word for top in tops for word in ("walk", top, DEPTH)),
            *(word for path in lone_paths for word in ("walk", path, 0)),
            # A job that has /data may make /data/v1, so a scratch folder there is nothing new.
            *(word for folder in folders for word in ("make", folder)),
            *(word for folder in folders for word in ("write", f"{folder}/own")),
            "memory-file",
        ]

    def image_options(self, policy):
        """A request may choose any image for a policy that says `pinned`."""
        return [["--image", digest] for digest in self.world.images] if policy.settings.get("image") == "pinned" else [[]]

    def replace_files_and_go_on(self):
        self.world.replace_host_files()
        self.world.release_waiting_probe()

    def probe(self, policy):
        seen = Seen()
        for options in self.image_options(policy):
            job = self.commands.run(policy, self.steps(), options)
            if not seen.ran(job):
                continue
            seen.details.append(View(job))
            if self.host_replaces_files:
                # The runtime may stop this job, so it need not finish.
                job = self.commands.run_with_pause(policy, self.replace_files_and_go_on, self.steps(), options)
                seen.details.append(View(job))
        for view in seen.details:
            seen.facts |= view.facts()
        return seen

    def loosen(self, ceiling):
        for scratch in ceiling.part("filesystem").blocks:
            scratch.settings.setdefault("size", "128MiB")

    def gains_over_ceiling(self, ceiling, policy):
        """A ceiling binds which files a job has, and at which places, but not which file is at which place."""
        bound = self.seen(self.loosest(ceiling))
        files = {(fact[0], fact[-1]) for fact in bound.facts}
        places = {fact[:2] for fact in bound.facts}
        trees = [mount.place for mount in self.rules(ceiling, Mount)]
        scratches = [scratch.name.strip('"') for scratch in ceiling.part("filesystem").blocks]
        trees += scratches

        def scratch_of(place):
            """The ceiling's probe makes no folders, so it writes to only some places of a scratch folder."""
            nearest = max((tree for tree in trees if is_within(place, tree)), key=len, default=None)
            return nearest if nearest in scratches else None

        rooms = {(scratch_of(fact[1]) or fact[1], fact[2]) for fact in bound.facts if fact[0] == "fill a scratch folder"}

        def is_vacant(place):
            """Whether the ceiling grants this place, and only happens to have no file there."""
            is_hidden = any(is_within(place, hide.path) for hide in self.rules(ceiling, Hide))
            return not is_hidden and any(is_within(place, tree) for tree in trees) and ("read", place) not in places

        gains = self.seen(policy).facts - bound.facts & {("run a memory file",)}
        for view in self.seen(policy).details:
            for access, uses in view.uses.items():
                for path, real, name in uses:
                    if path.startswith("/proc"):
                        continue
                    if name and (access, name) not in files:
                        gains.add((access, path, name))
                    elif (access, real) not in places and not (scratch_of(real) if access == "write" else is_vacant(real)):
                        gains.add((f"{access} at another place", real, name))
            for real, room in view.written.values():
                sizes = [size for size in SIZES if SIZES[size] <= room and (scratch_of(real) or real, size) not in rooms]
                gains |= {("fill a scratch folder", real, size) for size in sizes}
        return gains

    def assertions(self, policy):
        """About what is covered, by its place and by its source, and some guesses."""
        mounts = self.rules(policy, Mount)
        hidden = [hide.path for hide in self.rules(policy, Hide)]
        covers = hidden + [mount.place for mount in mounts]
        sources = [mount.source + path[len(mount.place) :] for mount in mounts for path in covers if is_within(posixpath.dirname(path), mount.place)]
        aimed = [NeverPath("read", path, "" if shape_of(path) == "file" else "/**") for path in dict.fromkeys(hidden + sources)]
        paths = []
        for _ in range(7):
            top = self.random.choice([*self.tops, *self.roots, LINK])
            paths.append(top + self.random.choice(["", "", self.beneath("hr"), self.beneath("hr", 1)]))
        paths.append(posixpath.dirname(self.random.choice(self.roots)))
        endings = lambda path: [""] if shape_of(path) == "file" else ["", "/", "/**", "/**", "/*/pay"]
        accesses = ["read", "read", "read", "execute", "execute", "write"]
        return aimed + [NeverPath(self.random.choice(accesses), path, self.random.choice(endings(path))) for path in paths]

    def questions(self, policy):
        if len(self.image_options(policy)) > 1:
            return []
        view = self.seen(policy).details[0]
        could = {(access, path) for access, uses in view.uses.items() for path, _, _ in uses}
        listable = [("read", path) for path, (_, count) in view.folders.items() if count > 0]
        could.update(listable)
        files = [path for path in view.files if path not in PROC_FILES]
        # gVisor's mounts all look alike, so there the probe cannot tell why a path is absent.
        absent = [] if "boundary" in policy.settings else view.absent
        groups = [
            [("read", path) for path in files],
            [("read", path) for path in files if ("read", path) not in could],
            [(access, path) for path in files for access in ("execute", "execute", "write")],
            [("read", path) for path in absent],
            [(access, path) for path in view.written for access in ("write", "execute")],
            [(access, path) for path in PROC_FILES for access in ("read", "write")],
            listable,
        ]
        return [(words, words in could) for group in self.some(groups, 7) for words in self.one_or_none(group)]


class Images(Mounts):
    name = "images"

    def change_image(self, policy):
        self.vary(policy, {"image": [None, None, "host", "pinned", *map(quoted, self.world.images)]})

    def base(self):
        policy = super().base()
        if self.chance(0.6):
            self.change_image(policy)
        return policy

    def mutations(self):
        return {**super().mutations(), self.change_image: 15}


class MemoryFiles(Mounts):
    name = "memory files"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.host_replaces_files = False  # gVisor would not show the probe its signal

    def toggle_call(self, policy):
        rules = policy.part("syscalls").rules
        rule = f'allow {self.random.choice(["memfd_create", "memfd_create", "execveat"])} because "a test"'
        rules.remove(rule) if rule in rules else rules.append(rule)

    def change_boundary(self, policy):
        self.vary(policy, {"boundary": [None, "gvisor"]})

    def base(self):
        policy = super().base()
        self.toggle_call(policy)
        return policy

    def mutations(self):
        return {self.toggle_call: 3, self.change_boundary: 2, self.change_scratch: 2, self.edit_mount: 1, self.add_assertion: 1}


class Programs(Mounts):
    """Which programs a request may start."""

    name = "programs"
    ENTRIES = ["notes", "v1/pay", "v2/pay", "current/pay", "latest"]

    def change_run(self, policy):
        rules = policy.part("process").rules
        if len(rules) > 1 and self.chance(0.6):
            rules.pop(self.random.randrange(1, len(rules)))
        if len(rules) == 1 or self.chance(0.6):
            rules.append(f'run "/data/{self.random.choice([*self.ENTRIES, "*", "**", "v1/*", "*/pay", "v*/**"])}"')

    def base(self):
        policy = file_policy()
        self.add(policy, Mount("execute", self.roots[0], "/data"))
        if self.chance(0.5):
            self.add(policy, Mount("execute", self.roots[-1], "/opt"))
        self.change_run(policy)
        return policy

    def mutations(self):
        return {self.change_run: 6, self.add_hide: 1, self.nest_mount: 2, self.narrow_mount: 1, self.edit_mount: 1}

    def probe(self, policy):
        seen = Seen()
        if seen.ran(self.commands.run(policy, [])):
            for entry in self.ENTRIES:
                job = self.commands.run(policy, [], program=f"/data/{entry}")
                seen.facts |= {("start", f"/data/{entry}", name) for _, name in job.lines("ran")}
        return seen

    gains_over_ceiling = Domain.gains_over_ceiling
    assertions = Domain.assertions
    questions = Domain.questions

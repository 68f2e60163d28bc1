"""Who runs the commands: pytest's own user, or an unprivileged one in cgroups of its own."""

import os
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

UNPRIVILEGED_ID = 54321  # needs no account
CONTROLLERS = ("memory", "pids", "cpu", "cpuacct")
# On cgroup v2, policyrun moves the processes of the cgroup that it starts in to this child.
LEAF = "policyrun.supervisors"


@dataclass
class Identity:
    programs: Path  # holds bin/ and libexec/
    id: int | None = None  # None stays as pytest is
    cgroups: list = field(default_factory=list)

    def give(self, path):
        if self.id is not None:
            os.chown(path, self.id, self.id, follow_symlinks=False)

    def join_cgroups(self):
        for folder in self.cgroups:
            if (folder / "tasks").exists():
                (folder / "tasks").write_text("0")
                continue
            try:
                (folder / "cgroup.procs").write_text("0")
            except OSError:
                (folder / LEAF / "cgroup.procs").write_text("0")

    def assume(self):
        """For a child, between fork and exec."""
        self.join_cgroups()
        if self.id is not None:
            os.setgroups([])
            os.setresgid(self.id, self.id, self.id)
            os.setresuid(self.id, self.id, self.id)


def own_cgroups():
    """This process's folders: one for each v1 hierarchy that policyrun uses, or else the v2 one."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {name: path for _, names, path in lines for name in names.split(",")}
    folders = []
    for mount in Path("/proc/self/mountinfo").read_text().splitlines():
        words = mount.split()
        if "memory" in paths:
            names = [name for name in words[-1].split(",") if name in CONTROLLERS and words[-3] == "cgroup"]
        else:
            names = [""] if words[-3] == "cgroup2" else []
        if names:
            folder = Path(words[4], os.path.relpath(paths[names[0]], words[3]))
            folders.append(folder.parent if folder.name == LEAF else folder)
    return folders


def hand_down_controllers(folder):
    """Only a v2 cgroup without processes can, so these move to the leaf as policyrun would move them."""
    control = folder / "cgroup.subtree_control"
    if not control.exists() or {"memory", "pids", "cpu"} <= set(control.read_text().split()):
        return
    if (folder / "cgroup.type").exists():  # the root is exempt
        (folder / LEAF).mkdir(exist_ok=True)
        for process in (folder / "cgroup.procs").read_text().split():
            with suppress(ProcessLookupError):
                (folder / LEAF / "cgroup.procs").write_text(process)
    control.write_text("+memory +pids +cpu")


@contextmanager
def unprivileged(programs):
    """An identity whose cgroups are delegated to it, as by systemd's Delegate=yes."""
    identity = Identity(programs, UNPRIVILEGED_ID)
    try:
        for parent in own_cgroups():
            hand_down_controllers(parent)
            folder = Path(tempfile.mkdtemp(prefix="policyc-test-", dir=parent))
            identity.cgroups.append(folder)
            folder.chmod(0o755)
            for name in (".", "tasks", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control"):
                with suppress(FileNotFoundError):
                    identity.give(folder / name)
        yield identity
    finally:
        # This fails if a process or a job's cgroup was left.
        for folder in identity.cgroups:
            with suppress(FileNotFoundError):
                (folder / LEAF).rmdir()
            folder.rmdir()

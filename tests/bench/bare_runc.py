"""`runc run` of `true` with the mounts, the syscall filter and the limits of the policy job.policy."""

import json
import os
import shutil
from pathlib import Path

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/localtime", "/etc/alternatives"]


def bare_runc(work, runs):
    if os.geteuid() != 0 or Path("/sys/fs/cgroup/cgroup.controllers").exists():
        print("skipped: runc needs root, and on cgroup v2 it would make its cgroup outside ours")
        return []
    bundle = work.path / "bare"
    (bundle / "root").mkdir(parents=True)
    mounts = [{"type": "proc", "source": "proc", "destination": "/proc"}]
    mounts += [{"type": "tmpfs", "source": "tmpfs", "destination": it} for it in ("/dev", "/dev/shm", "/tmp", "/out")]
    mounts += [
        {"type": "bind", "source": it, "destination": it, "options": ["rbind", "ro"]} for it in SYSTEM if Path(it).exists()
    ]
    seccomp = json.loads(work.run("policyc", "emit", "job.policy", "--target", "oci-seccomp").stdout)
    configuration = {
        "ociVersion": "1.0.2",
        "root": {"path": "root", "readonly": True},
        "process": {"args": ["/usr/bin/true"], "cwd": "/", "user": {"uid": 1000, "gid": 1000}, "noNewPrivileges": True},
        "mounts": mounts,
        "linux": {
            "namespaces": [{"type": kind} for kind in ("pid", "ipc", "uts", "mount", "network", "cgroup")],
            # With no `cgroupsPath`, runc makes its cgroups beneath ours.
            "resources": {
                "memory": {"limit": 512 << 20},
                "pids": {"limit": 64},
                "cpu": {"quota": 200_000, "period": 100_000},
            },
            "seccomp": seccomp,
        },
    }
    (bundle / "config.json").write_text(json.dumps(configuration))
    runc = [shutil.which("runc", path=os.environ["PATH"] + ":/usr/sbin"), f"--root={bundle}/state"]
    return [[*runc, "run", f"--bundle={bundle}", f"bare-{os.getpid()}-{number}"] for number in range(runs)]

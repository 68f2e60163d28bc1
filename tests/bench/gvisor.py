"""A job under gVisor, beside `runsc run` with the same platform, network and system folders."""

import json
import shutil


def bare_runsc(work, runs):
    """Commands that each run `true` once, with no filter, limits or record."""
    bundle = work.path / "bare"
    folders = ["/usr", "/bin", "/sbin", "/lib", "/lib64"]
    mounts = [{"type": "bind", "source": it, "destination": it, "options": ["rbind", "ro"]} for it in folders]
    process = {"args": ["/usr/bin/true"], "cwd": "/", "user": {"uid": 0, "gid": 0}}
    namespaces = [{"type": kind} for kind in ("pid", "ipc", "uts", "mount", "network")]
    (bundle / "root").mkdir(parents=True)
    configuration = {
        "ociVersion": "1.0.2",
        "root": {"path": "root", "readonly": True},
        "process": process,
        "mounts": mounts,
        "linux": {"namespaces": namespaces},
    }
    (bundle / "config.json").write_text(json.dumps(configuration))
    runsc = [shutil.which("runsc"), f"--root={bundle}/state", "--platform=ptrace", "--ignore-cgroups", "--network=host"]
    return [[*runsc, "run", f"--bundle={bundle}", f"bare-{number}"] for number in range(runs)]

"""Boots Debian's kernel, with cgroup v2 alone and systemd as pid 1, and runs the unit tests.service in it.

The guest is emulated and has no network. It reads the host's /usr, /etc, this project and the build
over read-only 9p shares, and writes only to its memory and its own disks. guest/init.sh assembles its
root. Three serial ports carry the console, the tests' output and their exit status.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import packages

PROJECT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("POLICYC_BUILD", PROJECT / "build")).resolve()
PATIENCE_SECONDS = 30 * 60
SWAP_BYTES = 1 << 30
KERNEL_LINE = (
    "console=ttyS0 quiet panic=-1 cgroup_no_v1=all systemd.unit=tests.service systemd.journald.forward_to_console "
    # For speed. With random addresses QEMU would translate a program's code again at each start.
    "norandmaps mitigations=off cryptomgr.notests init_on_alloc=0"
)


def make_initramfs(scratch, kernel, arguments, more_files):
    root = scratch / "initramfs"
    shutil.copytree(PROJECT / "tests/vm/guest", root)
    if more_files:
        shutil.copytree(more_files, root, dirs_exist_ok=True)
    (root / "init.sh").rename(root / "init")
    shutil.copy("/bin/busybox", root)
    for place, module in enumerate(packages.MODULES):
        shutil.copy(kernel / f"{module}.ko", root / f"{place:02}-{module}.ko")
    (root / "arguments").write_text(f"set -- {shlex.join(arguments)}\n")
    with open(scratch / "initramfs.cpio", "wb") as archive:
        names = "\n".join(sorted(str(path.relative_to(root)) for path in root.rglob("*")))
        command = ["/bin/busybox", "cpio", "-o", "-H", "newc", "-R", "0:0"]
        subprocess.run(command, input=names.encode(), stdout=archive, stderr=subprocess.PIPE, cwd=root, check=True)


def share(tag, folder):
    path = str(folder).replace(",", ",,")
    return ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,readonly=on,multidevs=remap"]


def qemu_command(unpacked, memory):
    """To be run in the scratch folder."""
    return [
        "qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", memory, "-nic", "none",
        "-nodefaults", "-display", "none", "-no-reboot", "-device", "virtio-rng-pci",
        "-kernel", unpacked / "kernel/vmlinuz", "-initrd", "initramfs.cpio", "-append", KERNEL_LINE,
        "-drive", "file=swap,format=raw,if=virtio,cache=unsafe",
        "-serial", "file:console", "-serial", "stdio", "-serial", "file:status",
        *share("usr", "/usr"), *share("etc", "/etc"), *share("system", unpacked / "system"),
        *share("project", PROJECT), *share("build", BUILD),
    ]  # fmt: skip


def boot(scratch, command):
    """The tests' exit status, or None if the guest did not report one."""
    with open(scratch / "swap", "wb") as swap:
        swap.truncate(SWAP_BYTES)
    try:
        subprocess.run(command, cwd=scratch, stdin=subprocess.DEVNULL, timeout=PATIENCE_SECONDS, check=True)
    except subprocess.TimeoutExpired:
        print(f"vm: the guest did not finish within {PATIENCE_SECONDS} seconds", file=sys.stderr)
    status = (scratch / "status").read_text().strip()
    return int(status) if status.isdecimal() else None


def run(unpacked, console, arguments=(), memory="2G", more_files=None, more_options=()):
    """Returns 0 if the tests passed, or else 1. The folder `more_files` is laid over guest/, and `more_options` go to QEMU."""
    with tempfile.TemporaryDirectory(prefix="policyc-vm-") as name:
        scratch = Path(name)
        make_initramfs(scratch, unpacked / "kernel", arguments, more_files)
        status = boot(scratch, [*qemu_command(unpacked, memory), *more_options])
        shutil.copy(scratch / "console", console)
    if status is None:
        print(*console.read_text(errors="replace").splitlines()[-40:], sep="\n", file=sys.stderr)
        print("vm: the guest reported no result", file=sys.stderr)
    if status != 0:
        print(f"vm: failed; the guest's console is in {console}", file=sys.stderr)
    return 0 if status == 0 else 1

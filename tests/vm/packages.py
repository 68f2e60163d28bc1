"""Debian's kernel and systemd, unpacked into the user's cache. Nothing is installed.

`packages.py FILE` downloads the package that a microVM's guest is built from instead.
"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "policyc" / "vm"
KERNEL = "linux-image-amd64"
GUEST_KERNEL = "linux-image-6.12-cloud-amd64"
SYSTEM = ["systemd", "dbus", "dbus-user-session"]
# In the order in which they load.
MODULES = [
    "virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci", "virtio-rng",
    "virtio_blk", "netfs", "fscache", "9pnet", "9pnet_virtio", "9p", "overlay",
]  # fmt: skip


def download(folder, kernel, system):
    """The package that `kernel` stands for, and the system's with all that they depend on."""
    for name in ("lists/partial", "archives/partial"):
        (folder / name).mkdir(parents=True)
    # With a state of its own, apt needs no root and takes nothing as installed.
    settings = {
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": os.devnull,
        "Dir::Cache": folder,
        "Debug::NoLocking": "true",
        "APT::Sandbox::User": "root",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]

    def apt(program, *words):
        return subprocess.check_output([program, "-qq", *options, *words], cwd=folder, text=True)

    apt("apt-get", "update")
    apt("apt-get", "download", re.search(r"Depends: (linux-image-\S+)", apt("apt-cache", "depends", kernel))[1])
    apt("apt-get", "install", "--download-only", "--no-install-recommends", "--yes", *system)
    (package,) = folder.glob("*.deb")
    return package, sorted(folder.glob("archives/*.deb"))


def unpack(package, folder, *tar_options):
    folder.mkdir(parents=True, exist_ok=True)
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as archive:
        subprocess.run(["tar", "-xp", "-C", folder, *tar_options], stdin=archive.stdout, check=True)
    assert archive.returncode == 0, f"cannot unpack {package}"


def unpack_kernel(package, folder):
    names = ["./boot/vmlinuz-*", *(f"*/{module}.ko" for module in MODULES)]
    unpack(package, folder, "--transform=s|.*/||;s|^vmlinuz-.*|vmlinuz|", "--wildcards", *names)


def unpack_system(packages, folder):
    for name in ("bin", "sbin", "lib", "lib64"):
        (folder / "usr" / name).mkdir(parents=True)
        (folder / name).symlink_to(f"usr/{name}")
    for package in packages:
        unpack(package, folder, "--keep-directory-symlink", "--exclude=./usr/share/doc", "--exclude=./usr/share/locale")


def unpack_loadable_modules(package, patterns, system):
    unpack(package, system, "--keep-directory-symlink", "--wildcards", "*/modules.*", *patterns)
    (release,) = (system / "lib/modules").iterdir()
    subprocess.run(["/sbin/depmod", "--basedir", system, release.name], check=True)


def unpacked(more_packages=(), more_modules=()):
    """A folder with kernel/ (vmlinuz and the modules) and system/ (a root file system).

    `more_modules` are patterns for the paths of modules that the guest's kernel may load by itself.
    """
    recipe = Path(__file__).read_text() + " ".join([*more_packages, *more_modules])
    folder = CACHE / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    if not folder.exists():
        print(f"vm: unpacking Debian's kernel and systemd into {folder}", flush=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            scratch = Path(name)
            kernel, system = download(scratch / "apt", KERNEL, [*SYSTEM, *more_packages])
            unpack_kernel(kernel, scratch / "unpacked/kernel")
            unpack_system(system, scratch / "unpacked/system")
            if more_modules:
                unpack_loadable_modules(kernel, more_modules, scratch / "unpacked/system")
            (scratch / "unpacked").rename(folder)
    return folder


if __name__ == "__main__":
    place = Path(sys.argv[1]).resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=place.parent) as name:
        download(Path(name), GUEST_KERNEL, [])[0].rename(place)

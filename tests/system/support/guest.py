"""The guest that the tests of `boundary = microvm` boot. All homes share its snapshots, which take seconds to make."""

import fcntl
import shutil
import subprocess

import pytest

from support.harness import BUILD

FOLDER = BUILD / "guest"
KERNEL_PACKAGE = FOLDER / "kernel.deb"


def built_images():
    if not KERNEL_PACKAGE.exists():
        pytest.skip(f"{KERNEL_PACKAGE} is missing; ./dev test downloads it")
    with KERNEL_PACKAGE.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (FOLDER / "home/images/names.json").exists():
            command = [BUILD / "bin/policyrun", "guest", "build", KERNEL_PACKAGE, "--home", FOLDER / "home"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    (FOLDER / "snapshots").mkdir(mode=0o700, exist_ok=True)
    return FOLDER / "home/images"


def give_guest(home):
    home.mkdir(mode=0o700, exist_ok=True)
    (home / "host.json").write_text('{"allow_degraded": true}')
    shutil.copytree(built_images(), home / "images", dirs_exist_ok=True)
    (home / "guest-snapshots").symlink_to(FOLDER / "snapshots")

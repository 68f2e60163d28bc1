"""A folder on a disk of its own, which a test can fill. The mount exists only in a namespace of the test's."""

import ctypes
import errno
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

CLONE_FS, CLONE_NEWNS = 0x200, 0x20000
libc = ctypes.CDLL(None, use_errno=True)


def call(function, *arguments):
    if function(*arguments) != 0:
        raise OSError(ctypes.get_errno(), function.__name__)


class Disk:
    def __init__(self, folder):
        self.filler = folder / "filler"

    def fill(self):
        with open(self.filler, "ab", buffering=0) as filler:
            for length in (1 << 20, 4096):
                try:
                    while True:
                        filler.write(bytes(length))
                except OSError as error:
                    assert error.errno == errno.ENOSPC

    def free(self):
        self.filler.unlink()


@contextmanager
def small_disk(folder, mebibytes):
    """Moves the folder's content to a tmpfs in its place, for this thread and all that it starts."""
    if os.geteuid() != 0:
        pytest.skip("only root can mount a disk")
    before = os.getcwd()
    with open("/proc/thread-self/ns/mnt") as namespace:
        call(libc.unshare, CLONE_NEWNS)
        try:
            subprocess.run(["mount", "--make-rprivate", "/"], check=True)
            content = folder.rename(folder.with_name(folder.name + ".moved"))
            folder.mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={mebibytes}m,mode=700", "none", folder], check=True)
            shutil.copytree(content, folder, symlinks=True, dirs_exist_ok=True)
            yield Disk(folder)
        finally:
            call(libc.unshare, CLONE_FS)
            call(libc.setns, namespace.fileno(), CLONE_NEWNS)
            os.chdir(before)

"""Images that hold some of this machine's programs, so that no mirror is needed."""

import re
import shutil
import subprocess
from pathlib import Path

from support.images import busybox_layout, open_to_all, tool

PYTHON = Path("/usr/bin/python3")
UNNEEDED = shutil.ignore_patterns("test", "config-*", "lib2to3", "pydoc_data", "idlelib", "ensurepip", "sitecustomize.py")


def copy_program(program, root):
    """With its libraries, into a merged /usr. The loader's link is absolute, as Debian's is."""
    listed = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    for name in ("lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True, exist_ok=True)
        if not (root / name).is_symlink():
            (root / name).symlink_to(f"usr/{name}")
    for path in map(Path, [program, *re.findall(r"(/\S+) \(0x", listed)]):
        real = path.resolve()
        stored, named = root / real.relative_to("/"), root / path.relative_to("/")
        stored.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(real, stored)
        named.parent.mkdir(parents=True, exist_ok=True)
        if not named.is_symlink() and not named.exists():
            named.symlink_to(real)


def with_layer(layout, root, files=None):
    """Busybox, and `root` over it."""
    busybox_layout(layout, files)
    tool("umoci", "insert", "--rootless", "--image", f"{layout}:latest", root, "/")
    return open_to_all(layout)


def python_layout(folder):
    root = folder / "root"
    copy_program(PYTHON, root)
    library = f"usr/lib/{PYTHON.resolve().name}"
    shutil.copytree(f"/{library}", root / library, ignore=UNNEEDED)
    return with_layer(folder / "layout", root)

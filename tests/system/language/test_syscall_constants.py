"""The constants that conditions may use have the values in the kernel's and libc's headers."""

import platform
import re
import subprocess
from pathlib import Path

import pytest

from support.harness import PROJECT

TABLE = PROJECT / "runtime/rules/syscalls/constant_text.h"
ARCHITECTURES = ["x86_64", "aarch64"]

KERNEL_HEADERS = ["stddef.h", "asm/termbits.h", "asm/ioctls.h", "asm/signal.h"] + [
    f"linux/{name}.h"
    for name in "bpf errno eventpoll fcntl fiemap fs futex keyctl memfd mman mount personality "
    "prctl ptrace random resource sched seccomp sockios stat time".split()
]
# What only libc defines is the same on both architectures.
LIBC_HEADERS = (
    "errno.h fcntl.h sched.h unistd.h sys/socket.h netinet/in.h netinet/tcp.h netinet/udp.h "
    "linux/netlink.h"
).split()


def table_for(architecture):
    entries = re.findall(r"(\w+)=([-\w/]+)", TABLE.read_text())
    side = -ARCHITECTURES.index(architecture)
    return {name: values.split("/")[side] for name, values in entries}


def confirm(table, headers, options):
    """Checks the entries that the headers define, and returns the others."""

    def compile_c(source, mode):
        command = ["gcc", "-xc", "-D_GNU_SOURCE", *options, *mode, "-"]
        done = subprocess.run(command, input=source, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    includes = "".join(f"#include <{header}>\n" for header in headers)
    defined = set(re.findall(r"\w+", compile_c(includes, ["-E", "-dD"])))
    claims = [
        f'_Static_assert(({name}) == {value}, "{name}");\n'
        for name, value in table.items()
        if name in defined
    ]
    compile_c(includes + "".join(claims), ["-fsyntax-only"])
    return {name: value for name, value in table.items() if name not in defined}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_constants_match_the_headers(architecture):
    options = []
    if architecture != platform.machine():
        folder = Path(f"/usr/{architecture}-linux-gnu/include")
        if not folder.is_dir():
            pytest.skip(f"the kernel headers for {architecture} are not in {folder}")
        options = [f"-I{folder}"]
    own_headers = ["asm/prctl.h"] if architecture == "x86_64" else []

    table = table_for(architecture)
    assert len(table) > 600
    left = confirm(table, KERNEL_HEADERS + own_headers, options)
    left = confirm({name: value for name, value in left.items() if value != "-"}, LIBC_HEADERS, [])
    assert not left

"""A loop of allowed calls in a job, under the built-in filter and under libseccomp's tree for the same policy."""

from functools import partial
from pathlib import Path

from support.jobs import policy
from pairs import alternate, print_pair


def syscall_loop(host, runs):
    work = host.work
    work.run("cc", "-O2", "-o", "loop", Path(__file__).with_suffix(".c"))
    work.write("loop.policy", policy('process { run "/code/loop" }\nfilesystem { execute "/code" because "the loop is a compiled program" }', "base.system"))
    for backend in ("builtin", "libseccomp"):
        work.run("policyc", "build", "loop.policy", "--key", "publisher.key", "--seccomp-backend", backend, "-o", f"{backend}.bundle")

    def nanoseconds(backend):
        host.request("/code/loop", options=["--code", "loop"], bundle=backend)
        return float(host.run(bundle=backend).stdout)

    samples = alternate(partial(nanoseconds, "builtin"), partial(nanoseconds, "libseccomp"), min(runs, 30))
    print_pair("futex, mmap, ioctl and read, beside libseccomp", *samples, "ns")

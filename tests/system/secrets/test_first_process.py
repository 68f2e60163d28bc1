"""Process 1 of a sandbox is a program of its own, so a job that took it over would learn nothing."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

from support.gateway_agent import children_of
from support.jobs import wait_until
from support.network_jobs import API, OUTPUT, prepare
from support.secret_jobs import BODY, VALUE, assert_absent, supply

AMBIENT = "a value in the operator's environment"


def memory_of(process):
    """Every byte that the process can read."""
    parts = []
    with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{process}/maps").read_text().splitlines():
            span, rights, *_ = line.split()
            start, end = (int(address, 16) for address in span.split("-"))
            # The kernel's own pages, such as [vvar], cannot be read this way.
            with suppress(OSError, OverflowError):
                if "r" in rights and end - start < 1 << 28:
                    parts.append(os.pread(memory.fileno(), end - start, start))
    return b"\0".join(parts)


def program_of(process):
    return Path(f"/proc/{process}/exe").readlink().name


def number_inside(process):
    (line,) = [line for line in Path(f"/proc/{process}/status").read_text().splitlines() if line.startswith("NSpid:")]
    return int(line.split()[-1])


@pytest.mark.parametrize("source", ["env", "file", "command"])
@pytest.mark.boundaries
def test_no_secret_is_in_the_memory_of_any_first_process(host, network, source):
    api = network.serve(API, lambda request: request.never_answer())
    supply(host, network, source)
    host.work.environment["AMBIENT"] = AMBIENT
    prepare(host, "call('/never', 'POST')", BODY + OUTPUT)
    process = host.start()
    try:
        wait_until(lambda: api.seen or process.poll() is not None)
        assert api.requests[0].headers["Authorization"] == f"Bearer {VALUE}"
        # The same search finds both where they are.
        runtime = memory_of(process.pid)
        assert VALUE.encode() in runtime and AMBIENT.encode() in runtime

        firsts = children_of(process)
        assert len(firsts) == 3  # the job's, the broker's and the inspector's
        # The inspector's sandbox is made while the job runs.
        wait_until(lambda: "policyrun" not in map(program_of, firsts))
        for first in firsts:
            memory = memory_of(first)
            assert number_inside(first) == 1
            assert program_of(first).encode() in memory
            assert_absent(memory, first)
            assert AMBIENT.encode() not in memory
            assert str(host.work.home).encode() not in memory
    finally:
        process.terminate()
    host.finish(process, 124)

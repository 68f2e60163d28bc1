"""What each boundary can do, and what a test can observe behind it. A new boundary is one new row of BOUNDARIES.

No test asks for a boundary's name. It asks this table, either to choose what to expect:

    def test_example(host, boundary):
        assert len(capability_sets_of(host)) == boundary.capability_sets

or, with `@pytest.mark.needs("has_quick_denials")`, to run only behind the boundaries that have something.
"""

from dataclasses import dataclass
from enum import Enum


class ForeignCall(Enum):
    """What becomes of a call that comes through another architecture's entry."""

    SIGNALLED = "the kernel kills the caller with SIGSYS"
    STOPPED = "the runtime ends the job, and names the entry"
    TAKEN_AS_NATIVE = "it counts as the native call of that number, for the filter too"


@dataclass(frozen=True, kw_only=True)
class Boundary:
    name: str  # as a policy says it
    program: str | None  # what the host must have installed
    is_quick_to_start: bool  # otherwise a test runs behind it once, as root, marked with `name`

    # Limits. One that is not refused here must have a test that shows it enforced.
    refused_limits: dict  # a field of the bundle's `limits`: a setting that is refused, and the cause given
    runs_without_cgroups: bool  # with --allow-degraded

    # Files.
    has_landlock: bool
    lists_host_mounts: bool  # each with all its options, in the job's /proc/self/mountinfo
    shares_special_files: bool  # the host's sockets and FIFOs appear in the job, and the job's in /out

    # Processes.
    helpers_in_proc: int  # how many of the runtime's own the job finds in /proc
    host_lists_processes: bool  # the job's own appear in the host's /proc
    capability_sets: int  # in /proc/self/status

    # System calls.
    foreign_calls: dict  # for each of x86_64's other entries
    has_filter_listeners: bool  # seccomp's, and the actions that go with them
    has_quick_denials: bool  # thousands in a second
    interrupts_denials: bool  # a signal can take back a call that waits for its verdict
    traces_only_for_kill_rules: bool


PROCESS = Boundary(
    name="process",
    program=None,
    is_quick_to_start=True,
    refused_limits={},
    runs_without_cgroups=True,
    has_landlock=True,
    lists_host_mounts=True,
    shares_special_files=True,
    helpers_in_proc=0,
    host_lists_processes=True,
    capability_sets=5,
    foreign_calls={"i386": ForeignCall.SIGNALLED, "x32": ForeignCall.SIGNALLED},
    has_filter_listeners=True,
    has_quick_denials=True,
    interrupts_denials=True,
    traces_only_for_kill_rules=True,
)

BOUNDARIES = [
    PROCESS,
    Boundary(
        name="gvisor",
        program="runsc",
        is_quick_to_start=False,
        refused_limits={"memory_bytes": ("memory = 8MiB", "too small")},
        runs_without_cgroups=False,
        has_landlock=False,
        lists_host_mounts=False,
        shares_special_files=False,
        helpers_in_proc=1,
        host_lists_processes=False,
        capability_sets=4,
        foreign_calls={"i386": ForeignCall.TAKEN_AS_NATIVE, "x32": ForeignCall.STOPPED},
        has_filter_listeners=False,
        has_quick_denials=False,
        interrupts_denials=False,
        traces_only_for_kill_rules=False,
    ),
]


def boundaries_for(marks):
    """Where a test with these pytest marks runs."""
    names = {mark.name for mark in marks}
    if "boundaries" not in names or "one_boundary" in names:
        return [PROCESS]
    needed = [ability for mark in marks if mark.name == "needs" for ability in mark.args]
    return [boundary for boundary in BOUNDARIES if all(getattr(boundary, ability) for ability in needed)]

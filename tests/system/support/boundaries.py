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
    needs_guest: bool = False  # which is emulated here, and so needs --allow-degraded
    usual_tests: tuple | None = None  # if all would take too long; POLICYC_EVERY_BOUNDARY=1 runs the rest too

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

    # The network.
    records_closed_ports: bool = True

    @property
    def runs_undegraded(self):
        return not self.needs_guest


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

GVISOR = Boundary(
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
)

MICROVM = Boundary(
    name="microvm",
    program="qemu-system-x86_64",
    is_quick_to_start=False,
    needs_guest=True,
    usual_tests=tuple(
        f"test_{name}"
        for name in """
        a_file_that_was_not_granted_does_not_exist only_scratch_and_out_are_writable a_link_to_a_protected_path_leads_nowhere
        sockets_and_fifos_give_no_way_out every_mount_is_restricted processes time log open_files a_denied_call_has_no_effect a_foreign_entry_is_killed etc_can_be_mounted_whole
        a_kill_rule_ends_the_whole_job a_job_s_own_filter_cannot_let_a_denied_call_through a_link_in_out_exports_nothing
        a_changed_entry_program_is_refused a_layer_inside_a_writable_input_is_no_part_of_its_patch a_pinned_image_brings_its_own_tables
        a_file_that_a_killed_process_was_writing_does_not_leave memory
        """.split()
    ),
    refused_limits={},
    runs_without_cgroups=False,
    has_landlock=False,
    lists_host_mounts=False,
    shares_special_files=True,
    helpers_in_proc=0,
    host_lists_processes=False,
    capability_sets=5,
    foreign_calls={"i386": ForeignCall.SIGNALLED, "x32": ForeignCall.STOPPED},
    records_closed_ports=False,
    has_filter_listeners=True,
    has_quick_denials=False,
    interrupts_denials=False,
    traces_only_for_kill_rules=False,
)

BOUNDARIES = [PROCESS, GVISOR, MICROVM]


def boundaries_for(marks):
    """Where a test with these pytest marks runs."""
    names = {mark.name for mark in marks}
    if "boundaries" not in names or "one_boundary" in names:
        return [PROCESS]
    needed = [ability for mark in marks if mark.name == "needs" for ability in mark.args]
    return [boundary for boundary in BOUNDARIES if all(getattr(boundary, ability) for ability in needed)]

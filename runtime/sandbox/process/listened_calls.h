// What the supervisor and init agree on about the job's seccomp listener.
#pragma once

#include <linux/seccomp.h>

#include <cstdint>
#include <optional>

#include "runtime/sandbox/events.h"
#include "runtime/sandbox/guest/protocol.h"

namespace policyc::sandbox {

// What init finds open when it starts. Either may be closed, on a degraded host.
inline constexpr int landlock_descriptor = first_boundary_descriptor;
inline constexpr int proc_descriptor = first_boundary_descriptor + 1;

// The text of init's `started`.
//
// A signal can take back a refused call before the supervisor has seen it, but the kernel numbers
// each one. So a thread of init, the witness, waits in such a call for the whole job, and makes it
// again whenever it is answered. The gap before its new number counts what was missed.
struct ListenerState {
  std::uint64_t witness_call = 0;  // the number of the call that the witness waits in
  std::uint64_t witness_mark = 0;  // that call's fourth argument, which the job cannot know
  std::uint64_t latest_call = 0;   // the last number that has been seen
  std::uint64_t kernel_kills = 0;  // nonzero if the kernel carries out `kill` rules
};

// `policyc learn` wants the paths that a job tries, so the kernel is told to hand over the calls
// that take one. Such a call continues only if the bundle's own filter allows it. That verdict
// rests on registers alone, which the job cannot change while it waits. The path, which it can
// change, is only noted and decides nothing.
//
// This goes before the bundle's filter. `first_program` is the very string that init will pass to
// execve, since nobody could answer that call yet.
BpfProgram handing_over_paths(const char* first_program);
// None for a call that takes no path. The path is empty if it cannot be read, or is too long.
std::optional<PathTried> path_in(const seccomp_notif& notice, const SyscallData& call);

}  // namespace policyc::sandbox

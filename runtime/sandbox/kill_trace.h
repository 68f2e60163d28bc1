// At a `kill` rule the kernel kills only the calling process, and tells only its parent. So init
// traces every process of a job that has such a rule, to learn of it and end the others.
#pragma once

#include <sys/types.h>

#include <optional>

#include "runtime/rules/syscalls/bpf.h"

namespace policyc::sandbox {

// False if this host lets nobody trace.
bool start_kill_trace(pid_t first);

// For a thread that `waitpid` found stopped: if it is dying of SIGSYS, the call that it is in. The
// other threads of its process die of that too, in calls of their own.
std::optional<SyscallData> last_call_of(pid_t thread, int status);

}  // namespace policyc::sandbox

// The last steps: from init to the job's first instruction.
#pragma once

#include <sys/types.h>

#include "runtime/sandbox/linux/landlock.h"
#include "runtime/sandbox/process/listened_calls.h"

namespace policyc::sandbox {

// The job's first process, with nothing left to do but execute the program.
struct WaitingJob {
  pid_t process = 0;
  Fd listener{};
  ListenerState state{};
  std::uint64_t waiting_call = 0;
  Fd until_exec{};  // a pipe that the exec closes
};

// Descriptors 0 to 3 must be the job's already. `host_program` is negative for a program in the
// job. `children` becomes readable when a child ends. A process can call this only once.
Result<WaitingJob> prepare_job(const GuestTask& task, const Landlock& landlock, int host_program,
                               int children);
// Returns once the program runs.
Result<> release_job(const WaitingJob& job, int children);

}  // namespace policyc::sandbox

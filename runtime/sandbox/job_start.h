// The last steps: from init to the job's first instruction.
#pragma once

#include <sys/types.h>

#include "runtime/sandbox/boundary.h"
#include "runtime/sandbox/landlock.h"

namespace policyc {

struct StartedJob {
  pid_t process = 0;
  Fd listener;
};

// Might the filter let this call through, for some arguments?
bool may_allow(const BpfProgram& filter, long number);

// Descriptors 0 to 3 must be the job's already. `program` is the open entry program.
Result<StartedJob> start_job(const SandboxPlan& plan, const Landlock& landlock, int program);
// Does the filter allow or log exactly this call?
bool lets_through(const BpfProgram& filter, const SyscallData& call);

}  // namespace policyc

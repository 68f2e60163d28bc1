// Process 1 inside gVisor or a virtual machine. It starts the job as another user, and traces it to
// its end.
#pragma once

#include <functional>

#include "runtime/sandbox/guest/protocol.h"

namespace policyc::sandbox {

// How this kernel sets the job's user and the launcher's apart.
struct LaunchIdentities {
  std::function<Result<>()> become_jobs_user;  // it keeps its capabilities
  std::function<Result<>()> protect_launcher;
};

// The job's tree is complete at `job_tree`.
Result<> launch(const GuestChannel& outside, const LaunchIdentities& identities);

}  // namespace policyc::sandbox

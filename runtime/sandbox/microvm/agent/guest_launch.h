// Process 1 of the job's own namespaces in the guest: it mounts the job's tree, and then is the
// launcher.
#pragma once

#include "runtime/sandbox/microvm/agent/job_cgroup.h"
#include "runtime/sandbox/microvm/link/guest_setup.h"

namespace policyc::sandbox {

// Where the agent mounts the host's tree, with no restriction.
inline constexpr const char* served_tree = "/served";

Result<> launch_in_guest(const GuestChannel& agent, const GuestSetup& setup,
                         const JobCgroup& cgroup);

}  // namespace policyc::sandbox

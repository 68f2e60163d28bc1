// Process 1 of a sandbox. It builds the job's world, starts the job, reaps orphans, and by ending
// makes the kernel kill everything else in the pid namespace.
#pragma once

#include "runtime/sandbox/boundary.h"
#include "runtime/sandbox/cgroup.h"
#include "runtime/sandbox/gvisor/host_side.h"
#include "runtime/sandbox/identity.h"

namespace policyc::sandbox {

// Call in a fresh child with new user, mount and pid namespaces.
[[noreturn]] void run_init(const SandboxPlan& plan, const HostIdentity& identity,
                           const Cgroup& cgroup, const std::optional<GvisorHost>& gvisor,
                           int channel_socket);

}  // namespace policyc::sandbox

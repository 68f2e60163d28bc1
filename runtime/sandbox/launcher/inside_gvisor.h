// What the launcher does only inside gVisor.
#pragma once

#include <string>
#include <vector>

#include "runtime/sandbox/guest/protocol.h"

namespace policyc::sandbox {

// `own_mounts` are pairs: gVisor's /proc or device, and its path in the job.
Result<> launch_in_gvisor(const GuestChannel& outside, const std::vector<std::string>& own_mounts);

}  // namespace policyc::sandbox

// Process 1 inside gVisor. It starts the job as another user, and traces it to its end.
#pragma once

#include <string>
#include <vector>

#include "runtime/sandbox/guest/protocol.h"

namespace policyc::sandbox {

// `own_mounts` are pairs: gVisor's /proc or device, and its path in the job.
Result<> launch(const GuestChannel& outside, const std::vector<std::string>& own_mounts);

}  // namespace policyc::sandbox

// Process 1's part in ending a job, behind either boundary.
#pragma once

#include "runtime/sandbox/channel.h"

namespace policyc::sandbox {

// Carries out the `terminate` or `clear` that waits on the channel. `proc` is the sandbox's /proc,
// or negative if it has none.
Result<> obey_stop(const Channel& channel, int proc);

}  // namespace policyc::sandbox

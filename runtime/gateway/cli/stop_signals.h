// How `mcp` and `serve` learn that they should stop.
#pragma once

#include "runtime/base/file.h"

namespace policyc::gateway {

// Becomes readable on SIGTERM, SIGINT or SIGHUP. From now on, a write to a closed pipe only fails.
Result<Fd> watch_for_stop_signals();

}  // namespace policyc::gateway

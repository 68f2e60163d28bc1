// How `mcp` and `serve` learn that they should stop.
#pragma once

#include "runtime/support/file.h"

namespace policyc {

// Becomes readable on SIGTERM, SIGINT or SIGHUP. From now on, a write to a closed pipe only fails.
Result<Fd> watch_for_stop_signals();

}  // namespace policyc

// The Model Context Protocol on standard input and output.
#pragma once

#include "runtime/gateway/core/gateway.h"

namespace policyc::mcp {

// Serves until the input ends or `stop` is readable, and then shuts the gateway down.
Result<> serve(Gateway& gateway, const Caller& caller, int stop);

}  // namespace policyc::mcp

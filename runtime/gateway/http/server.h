// One thread does all the reading and writing, with a task for each connection. A call into the
// gateway may wait for a job, so it gets a thread of its own for as long as it lasts.
#pragma once

#include <vector>

#include "runtime/gateway/core/gateway.h"
#include "runtime/gateway/http/listener.h"

namespace policyc::gateway {

// Serves until `stop` is readable. Then it removes its socket files, shuts the gateway down, and
// answers the requests that are in progress. `monitor`, if any, may read every tenant's totals.
Result<> serve_http(Gateway& gateway, const Caller* monitor, std::vector<Listener> listeners,
                    Fd stop);

}  // namespace policyc::gateway

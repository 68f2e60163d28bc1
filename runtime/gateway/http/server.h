// One thread does all the reading and writing, with a task for each connection. A call into the
// gateway may wait for a job, so it gets a thread of its own for as long as it lasts.
#pragma once

#include <vector>

#include "runtime/gateway/core/gateway.h"
#include "runtime/gateway/http/listener.h"
#include "runtime/gateway/http/signals.h"

namespace policyc::gateway {

// Serves until `obey_signals` returns. Then it removes its socket files, shuts the gateway down,
// and answers the requests that are in progress. `monitor`, if any, may read every tenant's totals.
Result<> serve_http(Gateway& gateway, const std::optional<std::string>& monitor,
                    std::vector<Listener> listeners, int signals);

}  // namespace policyc::gateway

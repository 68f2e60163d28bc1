// What the operator's signals do to a gateway that serves.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/gateway/core/gateway.h"
#include "runtime/gateway/http/listener.h"

namespace policyc::gateway {

// For a task. `signals` does not block, and has a byte with the number of each signal that came.
//
// SIGHUP reloads. SIGTERM drains, and this returns once no job runs or `drain_for` has passed. It
// returns at once on a second SIGTERM, or on SIGINT.
void obey_signals(Gateway& gateway, const std::optional<std::string>& monitor,
                  std::vector<Listener>& listeners, int signals);

Result<> check_monitor(const GatewayConfig& config, const std::optional<std::string>& monitor);

}  // namespace policyc::gateway

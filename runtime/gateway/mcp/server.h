// The Model Context Protocol on standard input and output.
#pragma once

#include "runtime/gateway/core/config.h"
#include "runtime/gateway/remote/http_client.h"

namespace policyc::gateway::mcp {

// Serves until the input ends or `stop` is readable, and then shuts the gateway down.
Result<> serve(const GatewayConfig& config, const std::string& caller_name, int stop);
// The same, but a gateway elsewhere carries out the tool calls.
Result<> serve_for(const HttpClient& gateway, int stop);

}  // namespace policyc::gateway::mcp

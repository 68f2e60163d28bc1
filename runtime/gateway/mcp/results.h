// The gateway's replies as the results of tools.
#pragma once

#include "runtime/gateway/core/gateway.h"

namespace policyc::gateway::mcp {

Json::Object tool_result(Reply reply);

}  // namespace policyc::gateway::mcp

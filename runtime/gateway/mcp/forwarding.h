// A tool call that another gateway carries out, over HTTP.
#pragma once

#include <stop_token>

#include "runtime/gateway/mcp/calls.h"
#include "runtime/gateway/remote/http_client.h"

namespace policyc::gateway::mcp {

using SendRequest = std::function<Result<net::Head>(HttpRequest, const BodySink&)>;

// Gives the call's result. A gateway that refuses or cannot be reached is an error in that, for the
// model to read. `params` are those of a `tools/call` that `read_tool_call` accepts.
Json::Object forward_tool_call(const SendRequest& send, Json params, const Notify& notify);
Json::Object forward_tool_call(const HttpClient& gateway, Json params, const std::stop_token& stop,
                               const Notify& notify);

}  // namespace policyc::gateway::mcp

// MCP over Streamable HTTP. The server keeps no state between two POSTs, so it gives out no session
// id, and any number of clients can share it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime/gateway/mcp/calls.h"
#include "runtime/gateway/mcp/tool.h"
#include "runtime/gateway/remote/http_client.h"

namespace policyc::gateway::mcp {

struct Posted {
  std::string text;
  // The request's header fields.
  std::optional<std::string> version{};
  std::optional<std::string> method{};
  std::optional<std::string> name{};
  Notify notify{};  // empty unless the client takes a stream
  // Is asked before a call that may wait, and says whether there is room for one.
  std::function<bool()> may_wait{};
  // In a cluster, it sends a request to another member in the caller's name.
  std::function<Result<net::Head>(const cluster::Member&, Placement, HttpRequest, const BodySink&)>
      call_member{};
};

struct PostAnswer {
  unsigned status = 200;
  std::string text{};  // one line of JSON, or nothing
};

// `context.listener` is not used.
PostAnswer answer_post(const CallContext& context, Posted posted);

}  // namespace policyc::gateway::mcp

// The gateway as tools, and what a model is told about them.
#pragma once

#include <string_view>

#include "runtime/gateway/core/gateway.h"
#include "runtime/gateway/mcp/tool.h"

namespace policyc::gateway::mcp {

struct ToolCall {
  const Tool* tool = nullptr;
  Json::Object arguments;

  [[nodiscard]] bool may_wait() const;
};

std::string_view instructions();
Json tool_list();

// What fails here is the client's mistake. The model's come back from `run_tool`, for it to read.
Result<ToolCall> read_tool_call(Json params);
Json::Object tool_result(Reply reply);
Json::Object run_tool(const CallContext& context, ToolCall call);
// The same, before `tool_result`.
Reply reply_of_tool(const CallContext& context, ToolCall call);
// Empty if the request's `params` have none.
std::string traceparent_in(const Json& params);

}  // namespace policyc::gateway::mcp

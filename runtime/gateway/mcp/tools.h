// The gateway as tools, and what a model is told about them.
#pragma once

#include <stop_token>
#include <string_view>

#include "runtime/gateway/core/gateway.h"

namespace policyc::gateway::mcp {

struct Tool;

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
// `stop` ends a wait for a job, and not the job.
Json::Object run_tool(Gateway& gateway, const Caller& caller, ToolCall call,
                      const std::stop_token& stop, const OutputListener& listener);

}  // namespace policyc::gateway::mcp

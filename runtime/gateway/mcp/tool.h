// What a tool is, and what the tools for jobs and for sessions share.
#pragma once

#include <span>
#include <stop_token>

#include "runtime/gateway/core/gateway.h"

namespace policyc::gateway::mcp {

struct CallContext {
  Gateway& gateway;
  const Caller& caller;
  const std::stop_token& stop;
  const OutputListener& listener;  // empty unless the client asked for progress
};

struct Tool {
  std::string_view name;
  std::string_view title;
  std::string_view description;
  Json (*input_schema)();
  Json (*output_schema)();
  Result<Reply> (*run)(const CallContext&, Json::Object arguments);
  bool can_wait = false;
  bool is_read_only = false;
  bool is_destructive = false;
  bool is_open_world = false;
  bool is_idempotent = true;
};

std::span<const Tool> session_tools();

Json no_arguments();
Json with_property(Json schema, const std::string& name, Json property);
Json with_wait(Json schema);

Result<Duration> take_wait(Json::Object& arguments);
Result<> require_no_more(const Json::Object& arguments);
// An error has the kind `too_large`.
Result<> check_size(const CallContext& context, const Json& arguments);

}  // namespace policyc::gateway::mcp

// What a tool is, and what the tools for jobs and for sessions share.
#pragma once

#include <functional>
#include <span>

#include "runtime/gateway/core/gateway.h"

namespace policyc::gateway::mcp {

struct CallContext {
  Gateway& gateway;
  const Caller& caller;
  const std::function<bool()>& is_abandoned;  // ends a wait for a job, and not the job
  const OutputListener& listener;             // empty unless the client asked for progress
  Asking asking{};
};

struct Tool {
  std::string_view name;
  std::string_view title;
  std::string_view description;
  Json (*input_schema)();
  Json (*output_schema)();
  Result<Reply> (*run)(const CallContext&, Json::Object arguments);
  bool takes_proposal = false;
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

// People may take hours, so a call waits for them only if it names a time.
bool outwaits_people(const Json::Object& arguments);
Result<Duration> take_wait(Json::Object& arguments);
Result<> require_no_more(const Json::Object& arguments);
// An error has the kind `too_large`.
Result<> check_size(const CallContext& context, const Json& arguments);

}  // namespace policyc::gateway::mcp

// JSON Schemas of what callers send and get, for both the MCP tools and OpenAPI. None has a $ref.
#pragma once

#include <string>
#include "runtime/base/json.h"

namespace policyc::gateway {

Json proposal_schema();
Json job_schema();
Json policy_list_schema();
Json opening_schema();
Json session_schema();
Json session_list_schema();
Json step_schema();
Json step_answer_schema();
Json export_schema();
Json job_list_schema(const std::string& member);
Json approval_schema();
Json error_schema();

}  // namespace policyc::gateway

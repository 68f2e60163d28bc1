// The description that GET /openapi.json gives.
#pragma once

#include "runtime/base/json.h"

namespace policyc::gateway {

// OpenAPI 3.1, from the table of routes and the core's schemas. It holds nothing of a
// configuration.
Json openapi_description();

}  // namespace policyc::gateway

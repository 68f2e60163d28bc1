#pragma once

#include "runtime/format/json.h"

namespace policyc {

// OpenAPI 3.1, from the table of routes and the core's schemas. It holds nothing of a
// configuration.
Json openapi_description();

}  // namespace policyc

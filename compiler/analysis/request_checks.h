// What must hold of a policy's `network` and `fetch` blocks together.
#pragma once

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

// `assert never network` and `assert never request`.
Diagnostics check_request_assertions(const Policy& policy);
// No two blocks allow one request, so one budget and one credential apply to each.
Diagnostics check_request_overlaps(const Policy& policy);
// An error for each `host = "*"`. Whoever reads a ceiling drops them.
Diagnostics check_hosts_are_named(const Policy& policy);

}  // namespace policyc::compiler

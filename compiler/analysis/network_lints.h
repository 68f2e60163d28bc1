// What `network`, `fetch` and `secret` blocks need: reasons, sockets, and a use.
#pragma once

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

Diagnostics lint_network(const Policy& policy);

}  // namespace policyc::compiler

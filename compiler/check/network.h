// The merged `secret`, `network` and `fetch` blocks.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

// Adds them to `policy`, whose limits and inputs must be there already.
void assemble_network(Checker& checker, Draft& draft, Policy& policy);

}  // namespace policyc::compiler

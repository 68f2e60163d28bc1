// Everything that can be wrong with a well-typed policy.
#pragma once

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

// Proves the assertions, demands reasons for dangerous grants, and checks that the blocks agree.
Diagnostics analyse(const Policy& policy);

}  // namespace policyc::compiler

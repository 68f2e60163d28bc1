// Everything that can be wrong with a well-typed policy.
#pragma once

#include "compiler/analysis/setting_facts.h"
#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

// Proves the assertions, demands reasons for dangerous grants, and checks that the blocks agree.
Diagnostics analyse(const Policy& policy, JudgedAs role = JudgedAs::job);
// The one check that depends on the date.
Diagnostics check_endings(const Policy& policy, Timestamp now);

}  // namespace policyc::compiler

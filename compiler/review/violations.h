// Comparisons of two policies, as diagnostics about one of them. Spans point only into `policy` or
// `after`; the other side's lines are named in the text.
#pragma once

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

// An error for each thing that `policy` grants beyond `ceiling`, and for each of the ceiling's
// assertions that is false of it.
Diagnostics check_within(const Policy& policy, const Policy& ceiling);

// An error for each thing that `after` grants and `before` did not.
Diagnostics check_widenings(const Policy& before, const Policy& after);

}  // namespace policyc::compiler

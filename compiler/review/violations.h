// Comparisons of two policies, as diagnostics about one of them. Spans point only into `policy` or
// `after`; the other side's lines are named in the text.
#pragma once

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"
#include "compiler/review/change.h"

namespace policyc::compiler {

// An error for each thing that `policy` grants beyond `ceiling`, and for each of the ceiling's
// assertions that is false of it. `name` tells the ceiling from others.
Diagnostics check_within(const Policy& policy, const Policy& ceiling, const std::string& name = "");

// `policy` is the change's `after`, and `other_side` says where its `before` is, as in "before".
Diagnostic diagnostic_of(Code code, const Change& change, const Policy& policy,
                         std::string_view other_side, const std::string& hint);

}  // namespace policyc::compiler

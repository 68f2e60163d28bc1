// Questions about one call, as conditions on its arguments.
#pragma once

#include <functional>
#include <vector>

#include "compiler/model/call_rules.h"

namespace policyc::compiler {

// These fold away operands that always or never hold.
Condition all_of(std::vector<Condition> operands);
Condition any_of(std::vector<Condition> operands);
Condition negation(Condition operand);

// Some rule that `chosen` accepts matches the call.
Condition matched_by(const CallRules& rules, const std::function<bool(const SyscallRule&)>& chosen);
// A `deny` or a `kill` matches the call.
Condition refused_by_rule(const CallRules& rules);
// The call executes.
Condition permitted(const CallRules& rules, Action default_action);

}  // namespace policyc::compiler

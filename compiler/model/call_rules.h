// Syscall rules seen from the side of one call.
#pragma once

#include <map>
#include <vector>

#include "compiler/model/syscall_rules.h"

namespace policyc::compiler {

struct CallRule {
  const SyscallRule* rule;
  const Condition* condition;
};

// Strongest first, so the first whose condition holds is the one that decides.
using CallRules = std::vector<CallRule>;

// A call that no rule names is absent.
std::map<SyscallNumber, CallRules> rules_by_call(const SyscallRules& rules,
                                                 Architecture architecture);

}  // namespace policyc::compiler

#include "compiler/model/call_rules.h"

#include <algorithm>

#include "compiler/model/evaluate.h"

namespace policyc::compiler {

std::map<SyscallNumber, CallRules> rules_by_call(const SyscallRules& rules,
                                                 Architecture architecture) {
  std::map<SyscallNumber, CallRules> by_call;
  for (const SyscallRule& rule : rules.rules) {
    for (const CallMatch& match : rule.calls[architecture]) {
      by_call[match.number].push_back({&rule, &match.condition});
    }
  }
  for (auto& [number, call_rules] : by_call) {
    std::stable_sort(call_rules.begin(), call_rules.end(), [](CallRule left, CallRule right) {
      return strength_of(*left.rule) > strength_of(*right.rule);
    });
  }
  return by_call;
}

}  // namespace policyc::compiler

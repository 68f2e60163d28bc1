// Syscall rules, assertions and postconditions as text that depends on no order.
#pragma once

#include <string>
#include <vector>

#include "compiler/model/policy.h"

namespace policyc::compiler {

struct RuleText {
  std::string text;
  std::string architecture{};  // empty if it is the same wherever the call exists
};

// "socket if domain == AF_UNIX": one for each call, and for each item of a condition that is a
// list.
std::vector<RuleText> call_texts(const CallSet& calls);
// Without `assert`.
std::vector<RuleText> assertion_texts(const Assertions& assertions);
std::string term_text(const Term& term);

}  // namespace policyc::compiler

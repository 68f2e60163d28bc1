// The calls that a policy may permit only with a stated reason.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/model/syscall_rules.h"

namespace policyc::compiler {

struct DangerousCall {
  CallMatch call;
  std::string_view danger;  // completes "which …"
  std::string_view remedy;  // a rule or condition that takes away only the danger; may be empty
};

std::vector<DangerousCall> dangerous_calls(Architecture architecture);

}  // namespace policyc::compiler

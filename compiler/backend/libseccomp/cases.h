// One call's rules, in the only form that libseccomp is sure to keep.
#pragma once

#include <functional>
#include <vector>

#include "compiler/model/evaluate.h"

namespace policyc::compiler {

// The calls for which every `argument & mask` equals its `value`.
struct MaskedCase {
  SyscallArguments masks{};
  SyscallArguments values{};
  std::uint32_t result = 0;
  bool operator==(const MaskedCase&) const = default;
};

struct CaseResults {
  std::function<std::uint32_t(const SyscallRule&)> of_rule;
  std::uint32_t by_default = 0;
  std::uint32_t omitted = 0;  // the filter's own default, which needs no case
};

// No call is in two cases. Fails if there would be more than a filter can hold.
Result<std::vector<MaskedCase>> disjoint_cases(const CallRules& rules, const CaseResults& results);

}  // namespace policyc::compiler

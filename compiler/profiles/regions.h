// One call's rules as disjoint bit patterns: the only form that libseccomp never misreads.
#pragma once

#include <vector>

#include "compiler/model/evaluate.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

// The calls in which each argument's `mask` bits equal its `value`.
struct Region {
  SyscallArguments mask{};
  SyscallArguments value{};
  Action action{};
  bool operator==(const Region&) const = default;
};

// Covers exactly the calls that do not get `default_action`. Fails if that takes too many regions.
Result<std::vector<Region>> disjoint_regions(const CallRules& rules, Action default_action);

}  // namespace policyc::compiler

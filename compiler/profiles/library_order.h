// Asks libseccomp, which runc uses, what it makes of rules that overlap. It documents no order.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/model/syscall_rules.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

struct LibraryRule {
  std::uint32_t code = 0;           // a SECCOMP_RET_* value
  std::vector<ArgumentTest> tests;  // all must hold; at most one for each argument
};

// One way through a filter. Together they cover all arguments, and no two overlap.
struct FilterPath {
  Condition condition;
  std::uint32_t code = 0;
};

// The filter that libseccomp builds from one call's rules, added in order.
Result<std::vector<FilterPath>> libseccomp_paths(const std::vector<LibraryRule>& rules,
                                                 std::uint32_t default_code);

// On any architecture.
bool libseccomp_knows(const std::string& name);

}  // namespace policyc::compiler

// Assertions about paths and limits. Those about syscalls are in syscalls/.
#pragma once

#include "compiler/analysis/job_tree.h"

namespace policyc::compiler {

Diagnostics check_path_assertions(const Policy& policy, const Layout& layout, const JobTree& tree);
Diagnostics check_limit_assertions(const Policy& policy);

bool holds(const LimitAssertion& assertion, std::uint64_t value);

}  // namespace policyc::compiler

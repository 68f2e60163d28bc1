// Policies that are only compared, and so may grant what only a ceiling may.
#pragma once

#include "compiler/check/read_root.h"
#include "compiler/model/policy.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

// Both print the errors of a file that does not compile. Warnings are left to `check`.
Result<Policy> read_ceiling(const std::string& path, const RootChoice& root);
Result<Policy> read_side_of_diff(const std::string& path, const RootChoice& root);

}  // namespace policyc::compiler

// The policy files that a path stands for.
#pragma once

#include <string>
#include <vector>

#include "runtime/support/result.h"

namespace policyc {

// A file is itself. A folder is every *.policy beneath it, in order, and must have one. Dot-folders
// and links to folders are not entered.
Result<std::vector<std::string>> find_policies(const std::string& path);

}  // namespace policyc

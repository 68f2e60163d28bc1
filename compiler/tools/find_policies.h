// The policy files that a path stands for.
#pragma once

#include <string>
#include <vector>

#include "runtime/support/result.h"

namespace policyc {

// A file is itself. A folder is every *.policy beneath it, in order, and must have one. Dot-folders
// and links to folders are not entered. Where that would let a policy dodge a review, pass
// `skip_nothing`: then only .git is left out, and a link to a folder is an error.
Result<std::vector<std::string>> find_policies(const std::string& path, bool skip_nothing);

}  // namespace policyc

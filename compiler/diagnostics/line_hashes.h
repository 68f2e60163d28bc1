// The fingerprints by which GitHub's code scanning follows a finding from commit to commit.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace policyc::compiler {

// One for each line, and so never none. They are the ones that GitHub's upload action would
// compute, since it warns of any others.
std::vector<std::string> line_hashes(std::string_view text);

}  // namespace policyc::compiler

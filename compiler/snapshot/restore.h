// From a snapshot back to a policy, only to explain a mismatch. The text alone decides whether
// there is one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/review/diff.h"

namespace policyc::compiler {

struct MarkedLine {
  std::vector<std::string_view> marks;  // without their brackets
  std::string_view statement;
};

MarkedLine read_marked_line(std::string_view line);

// `lines` are all the file's, with its comments emptied. Nothing if they do not compile.
std::optional<PolicyDiff> diff_with_snapshot(const std::string& name,
                                             const std::vector<std::string_view>& lines,
                                             const Policy& policy);

}  // namespace policyc::compiler

// A diff for a terminal, a program or a pull request. In each, a policy's text stays text.
#pragma once

#include <string>

#include "compiler/review/diff.h"
#include "runtime/base/json.h"

namespace policyc::compiler {

std::string diff_as_text(const PolicyDiff& diff);
Json diff_as_json(const PolicyDiff& diff);
// Short enough for a comment on GitHub; it says how many changes it leaves out.
std::string diff_as_markdown(const PolicyDiff& diff);

}  // namespace policyc::compiler

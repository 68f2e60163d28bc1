// An imported rule's condition in the policy language, with named arguments and constants.
#pragma once

#include <string>
#include <vector>

#include "compiler/profiles/resolve.h"

namespace policyc::compiler {

// To be joined with `or`. None for a rule without a condition.
std::vector<std::string> alternative_texts(const ResolvedRule& rule, Architecture architecture);

}  // namespace policyc::compiler

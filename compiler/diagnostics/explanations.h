// The reason and the fix behind each code.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/diagnostics/diagnostic.h"

namespace policyc::compiler {

std::vector<Code> all_codes();
std::string_view explanation_of(Code code);

}  // namespace policyc::compiler

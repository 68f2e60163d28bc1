// The canonical layout of a policy file.
#pragma once

#include <string>
#include <string_view>

#include "runtime/base/result.h"

namespace policyc::compiler {

// `saved` may have a byte-order mark and CRLF; the result has neither. Fails on a syntax error, and
// rather than return a text whose syntax tree or comments differ from those of `saved`.
Result<std::string> format_policy_text(std::string_view saved);

}  // namespace policyc::compiler
